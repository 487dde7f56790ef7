"""Strangers and own people named by a gallery that needs no run.

    python -m tools.households --data=PUBLIC --workdir=DIR

The households, their captures and the probes are those of `tools.strangers`, which
gives the trained run's figures.
"""

import collections
import dataclasses

import numpy as np

import wipid_jax
from tools import experiments, strangers
from wipid_jax.cli import runtime
from wipid_jax.identity import standalone


def measure(dataset, case):
  """As `strangers.shares`, with each person enrolled from what a run would fit on."""
  split = strangers.split_of(dataset, case)
  given, gallery = split.kind == "given", standalone.new_gallery()
  spans = split.train if given else sorted(split.train + split.validation)
  for person in case.trained:
    recordings = collections.defaultdict(list)
    for segment, start, stop in spans:
      if (own := dataset.segments[segment]).person == person:
        recordings[own.session, own.recording].append(dataset.amplitude[start:stop])
    # Each session stands for a day of enrolment.
    for day, session in enumerate(sorted({session for session, _ in recordings})):
      captures = [
        wipid_jax.Capture.from_array(np.concatenate(parts))
        for (own, _), parts in recordings.items()
        if own == session
      ]
      gallery = standalone.enrolled(gallery, person, captures, window=dataset.window)
      *earlier, last = gallery.enrolments
      last = dataclasses.replace(last, time=86400.0 * (day + 1))
      gallery = dataclasses.replace(gallery, enrolments=(*earlier, last))
  identifier = standalone.fitted(gallery)
  visits = strangers.visits_of(identifier, dataset, split, case)
  return strangers.shares(identifier.matcher(None, strangers.RATE.value), visits)


def main():
  runtime.start()
  rows = collections.defaultdict(list)
  for source in strangers.SOURCES:
    dataset = strangers.open_source(
      experiments.DATA.value, experiments.WORKDIR.value, source
    )
    draws = strangers.DRAWS.value
    cases = (
      strangers.household_cases(source, dataset, draws)
      if source in strangers.HOUSEHOLDS
      else strangers.wiper_cases(dataset, draws)
    )
    for case in cases:
      if (row := next(iter(case.galleries))).startswith("Households"):
        rows[row].append(measure(dataset, case))
  means = {row: np.mean(found, axis=0) for row, found in rows.items()}
  lines = [
    [row, f"{a:.1%}", f"{b:.2f}", f"{c:.1%}"] for row, (a, b, c) in means.items()
  ]
  header = [
    "Protocol",
    "Strangers named",
    "Own people named",
    "Strangers' visits named",
  ]
  experiments.publish("households.md", experiments.table(header, lines))


if __name__ == "__main__":
  experiments.run_tool(main)
