"""Train and score recipes on the same folds. The same command resumes it.

Usage: wipid compare --data=DATA --workdir=OUT --recipe=NAME|FILE... [--folds=session|N]
                     [--sweep=KEY=V1,V2] [--people=2,5,10]

OUT gets the table as Markdown, LaTeX and CSV, each window's result, and a report.
"""

import json
import re
import sys
from pathlib import Path

from wipid_jax.base.errors import WipidError
from wipid_jax.cli import common, runtime
from wipid_jax.cli.flags import Flags
from wipid_jax.config.recipes import parse_setting
from wipid_jax.data import SPLIT_KINDS, Dataset


def define(values: Flags) -> None:
  values.add_text("data", "The dataset that `wipid convert` wrote.", required=True)
  values.add_text("workdir", "A folder for the runs and the results.", required=True)
  about = "A recipe or a config file, with any changes, as in small:train.epochs=5."
  about += " Repeat the flag for each. Leads are measured against the first."
  values.add_repeated("recipe", about, ["lda", "default"])
  about = "With session, each session is tested in turn. With a number, so many shares"
  about += (
    " of the recordings are. By default it is the data's own split, session or 5."
  )
  values.add_text("folds", about)
  about = "Test on one split of this kind, in place of folds."
  values.add_choice("split", about, SPLIT_KINDS)
  about = "How many times each network is trained on each fold."
  values.add_integer("seeds", about, 1)
  about = "A setting and the values to try, as in train.margin=0,0.25. Repeat the flag"
  about += " for each setting. Each fold tests the best on its validation data."
  values.add_repeated("sweep", about)
  about = "Also train and test on random groups of people of these sizes, as in 2,5,10."
  values.add_text("people", about)
  values.add_integer("groups", "How many groups to draw of each size.", 3)
  values.add_switch("json", "Print a line of JSON for each recipe.")


def _parse_sweep(texts: list[str]) -> dict[str, list[object]]:
  sweep = {}
  for text in texts:
    key, _, values = text.removeprefix("config.").partition("=")
    if not values:
      raise WipidError(f"--sweep is {text}. Write it as --sweep=train.margin=0,0.25.")
    parts = re.findall(r"\([^)]*\)|[^,\s]+", values)  # A list stands in brackets.
    sweep[key] = [parse_setting(key, part) for part in parts]
  return sweep


def run(values: Flags, paths: tuple[str, ...] = ()) -> None:
  sizes = values.people.split(",") if values.people else []
  if not all(size.strip().isdecimal() for size in sizes):
    raise WipidError(f"--people is {values.people}. Give sizes, as in --people=2,5,10.")
  sweep = _parse_sweep(values.sweep or [])
  dataset = Dataset.open(values.data)
  runtime.start()
  from wipid_jax.evaluation.compare import compare

  recipes = [*(values.recipe if values["recipe"].present or not paths else ()), *paths]
  comparison = compare(
    dataset,
    values.workdir,
    recipes,
    folds=int(values.folds) if (values.folds or "").isdecimal() else values.folds,
    split=values.split,
    seeds=values.seeds,
    sweep=sweep,
    people=list(map(int, sizes)),
    groups=values.groups,
    write=True,
    progress=True,
  )
  if values.json:
    print("\n".join(map(json.dumps, comparison.to_json())))
  else:
    common.print_findings(comparison.findings)
  print(f"Report: {Path(values.workdir, 'report.html')}", file=sys.stderr)
