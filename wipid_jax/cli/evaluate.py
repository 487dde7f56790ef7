"""Score a run on windows that it has never seen, and write a report.

Usage: wipid evaluate --workdir=RUN [--data=DATA] [--gallery=G] [--json]
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from wipid_jax import storage
from wipid_jax.cli import common, runtime
from wipid_jax.data import Dataset


def define(values: flags.FlagValues) -> None:
  common.define_matching(values)
  for name, about in {
    "data": "The run's dataset if it has moved, or another dataset to test on.",
    "report": "A new HTML file to write. By default report.html in the run's folder, "
    "or report-*.html there for another dataset or a gallery.",
  }.items():
    flags.DEFINE_string(name, None, about, flag_values=values)
  flags.DEFINE_bool("json", False, "Print the figures as JSON.", flag_values=values)
  runtime.define(values)


def run(values: flags.FlagValues, paths: Sequence[str]) -> None:
  if values.report:
    storage.require_vacant(values.report)
  identifier = common.load_run(values)
  from wipid_jax import devices
  from wipid_jax.evaluation import report, text
  from wipid_jax.evaluation.evaluate import evaluate

  dataset = Dataset.open(values.data) if values.data else None
  gallery = identifier.open_gallery(values.gallery) if values.gallery else None
  evaluation = evaluate(identifier, dataset, gallery, values.false_accept_rate)
  if not devices.is_lead():
    return
  print(json.dumps(evaluation.to_json()) if values.json else text.as_text(evaluation))
  others = [values.data if evaluation.split == "other" else None, values.gallery]
  name = "-".join(["report", *(Path(path).resolve().stem for path in others if path)])
  path = values.report or Path(values.workdir) / f"{name}.html"
  report.write_report(evaluation, path)
  print(f"Report: {path}", file=sys.stderr)
