"""What enrolling again on a new day buys, on data with three or more sessions each.

    python -m tools.new_day --data=DATA --workdir=DIR [--seeds=3]

The model is trained with `--split=session`. Each person's last session is the new
day: its first recordings may be enrolled, and those after the fifth are the probes.
"""

import re

import numpy as np

import wipid_jax
from tools import experiments
from wipid_jax import metrics
from wipid_jax.evaluation import text

COUNTS = (1, 3, 5)


def recordings(identifier, dataset, spans):
  """Each person's recordings as embeddings, ordered by the last number in the name."""

  def time(span):
    return [
      int(n) for n in re.findall(r"\d+", dataset.segments[span.segment].recording)
    ][-1:]

  found = {name: [] for name in dataset.people}
  for span in sorted(spans, key=time):
    person = dataset.segments[span.segment].person
    found[person].append(identifier.embed(dataset.batch([span])))
  return found


def enrolled(gallery, captures, count=None):
  for name, own in captures.items():
    gallery = gallery.with_captures(name, [("", each) for each in own[:count]])
  return gallery


def outcomes(run, dataset):
  """For each gallery and probe: person, and whether nearest, right, wrong, unknown.

  Last comes whether the probe gets a name from the gallery without its person.
  """
  identifier, split = wipid_jax.load(run), wipid_jax.make_split(dataset, "session")
  before, today = (
    recordings(identifier, dataset, s) for s in (split.validation, split.test)
  )
  old = enrolled(identifier.new_gallery(), before)
  galleries = {"The session before": old}
  for count in COUNTS:
    galleries[f"{count} of today, new gallery"] = enrolled(
      identifier.new_gallery(), today, count
    )
  galleries[f"{max(COUNTS)} of today, added to the old"] = enrolled(
    old, today, max(COUNTS)
  )
  found = {label: [] for label in galleries}
  for label, gallery in galleries.items():
    matcher = identifier.matcher(gallery)
    for index, (name, own) in enumerate(today.items()):
      of_others = identifier.matcher(gallery.without(name))
      for probe in own[max(COUNTS) :]:
        answer, passes = matcher.answer(probe), bool(of_others.answer(probe).person)
        right, unknown = answer.person == name, answer.person is None
        found[label].append(
          (
            index,
            answer.nearest == name,
            right,
            not (right or unknown),
            unknown,
            passes,
          )
        )
  return found


def main():
  dataset = wipid_jax.Dataset.open(experiments.DATA.value)
  where = experiments.DATA.value, experiments.WORKDIR.value, "session"
  trials = [
    experiments.Trial(*where, experiments.recipe("default"), seed)
    for seed in range(experiments.SEEDS.value)
  ]
  seeds = [
    outcomes(r["run"], dataset)
    for r in experiments.each(experiments.Trial.result, trials)
  ]
  lines = []
  for label in seeds[0]:
    person, *columns = np.concatenate([seed[label] for seed in seeds]).T
    cells = (
      f"{c.mean():.3f} ({text.span(metrics.mean_interval(c, person))})" for c in columns
    )
    lines.append([label, *cells])
  header = [
    "Gallery",
    "Nearest is right",
    "Named rightly",
    "Wrong name",
    "Unknown",
    "Strangers named",
  ]
  experiments.publish("new_day.md", experiments.table(header, lines))


if __name__ == "__main__":
  experiments.run_tool(main)
