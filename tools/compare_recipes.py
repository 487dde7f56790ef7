"""Scores recipes, or variations of one, on a dataset.

    python -m tools.compare_recipes --data=DATA --workdir=DIR --seeds=3 \\
        --recipe=lda --recipe=default --recipe=default:model.statistics=1

Each is compared with `--against`, by default the best classical model among them.
"""

import ast

from absl import flags

from tools import experiments
from wipid_jax.evaluation.text import REIDENTIFICATION

RECIPES = flags.DEFINE_multi_string(
  "recipe",
  ["lda", "svm", "wipin", "default", "default:model.statistics=1", "small"],
  "NAME[:KEY=VALUE...]; give the flag once for each.",
)
AGAINST = flags.DEFINE_string("against", None, "One of the recipes.")


def parse(text):
  name, *changes = text.split(":")
  pairs = (change.split("=") for change in changes)
  words = {"true": True, "false": False}
  settings = {
    key: words.get(value, value) if value.isalpha() else ast.literal_eval(value)
    for key, value in pairs
  }
  return experiments.recipe(name, **settings)


def main():
  configs = {text: parse(text) for text in RECIPES.value}
  found = experiments.run_all(list(configs.values()))
  rows = {text: found[config] for text, config in configs.items()}
  classical = [text for text in rows if text in ("lda", "svm", "wipin")] or list(rows)
  against = AGAINST.value or max(
    classical, key=lambda text: rows[text].mean("accuracy")
  )
  measured = rows[against].results[0]
  extras = {key: label for key, label in REIDENTIFICATION.items() if key in measured}
  lines = [
    [
      f"`{text}`",
      row.validation_accuracy(configs[text].train.keep),
      row.mean("accuracy"),
      row.lead_over(rows[against]),
      *map(row.mean, extras),
    ]
    for text, row in rows.items()
  ]
  header = ["Recipe", "Validation", "Test accuracy", f"Against `{against}`"]
  table = experiments.table([*header, *extras.values()], lines)
  experiments.publish("recipes.md", f"{experiments.describe(rows[against])}\n\n{table}")


if __name__ == "__main__":
  experiments.run_tool(main)
