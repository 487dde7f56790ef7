"""What enrolling again on a new day buys, on data with three or more sessions each.

    python -m tools.new_day --data=DATA --workdir=DIR [--seeds=3]

The model is trained with `--split=session`. Each person's last session is the new
day: its first recordings may be enrolled, and those after the fifth are the probes.
"""

import functools
import re
from pathlib import Path

import numpy as np

import wipid_jax
from tools import experiments, trials
from wipid_jax.cli import runtime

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


def enrolled(gallery, captures, day, count=None):
  for name, own in captures.items():
    windows = np.concatenate(own[:count])
    gallery = gallery.with_windows(name, windows, time=trials.noon_of(day))
  return gallery


def outcomes(data, workdir, seed):
  """For each gallery and probe: whether nearest, right, wrong, unknown.

  Last comes whether the probe gets a name from the gallery without its person.
  """
  runtime.start()
  dataset = wipid_jax.Dataset.open(data)
  split = wipid_jax.make_split(dataset, "session")
  identifier = wipid_jax.train(
    dataset, Path(workdir, str(seed)), split=split, seed=seed
  )
  before, today = (
    recordings(identifier, dataset, s) for s in (split.validation, split.test)
  )
  old = enrolled(identifier.new_gallery(), before, 0)
  galleries = {"The session before": old}
  for count in COUNTS:
    galleries[f"{count} of today, new gallery"] = enrolled(
      identifier.new_gallery(), today, 1, count
    )
  galleries[f"{max(COUNTS)} of today, added to the old"] = enrolled(
    old, today, 1, max(COUNTS)
  )
  found = {label: [] for label in galleries}
  for label, gallery in galleries.items():
    matcher = identifier.matcher(gallery)
    for name, own in today.items():
      of_others = identifier.matcher(gallery.without(name))
      for probe in own[max(COUNTS) :]:
        answer, passes = matcher.answer(probe), bool(of_others.answer(probe).person)
        right, unknown = answer.person == name, answer.person is None
        found[label].append(
          (
            answer.nearest == name,
            right,
            not (right or unknown),
            unknown,
            passes,
          )
        )
  return found


def main():
  work = functools.partial(outcomes, experiments.DATA.value, experiments.WORKDIR.value)
  seeds = experiments.each(work, range(experiments.SEEDS.value))
  lines = [
    [label, *np.concatenate([seed[label] for seed in seeds]).mean(axis=0)]
    for label in seeds[0]
  ]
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
