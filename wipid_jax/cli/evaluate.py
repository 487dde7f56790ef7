"""Score a run on windows that it has never seen, and write a report.

Usage: wipid evaluate --workdir=RUN [--data=DATA] [--gallery=G] [--json]
"""

import json
import sys
import zlib
from typing import TYPE_CHECKING

from wipid_jax.base import storage
from wipid_jax.base.storage import as_path
from wipid_jax.cli import common, runtime
from wipid_jax.cli.flags import Flags
from wipid_jax.data import Dataset

if TYPE_CHECKING:
  from wipid_jax.evaluation.evaluate import Evaluation


def define(values: Flags) -> None:
  common.define_matching(values)
  about = "Another dataset to test on, or the new place of the run's own dataset."
  values.add_text("data", about)
  about = "A new HTML file for the report. By default it is in the run's folder."
  values.add_text("report", about)
  values.add_switch("json", "Print the figures as JSON.")
  runtime.define(values)


def run(values: Flags) -> None:
  if values.report:
    storage.require_vacant(values.report)
  identifier = common.load_run(values)
  from wipid_jax.base import devices
  from wipid_jax.base.progress import announce
  from wipid_jax.evaluation.evaluate import evaluate
  from wipid_jax.evaluation.report import page

  dataset = Dataset.open(values.data) if values.data else None
  gallery = identifier.open_gallery(values.gallery) if values.gallery else None
  evaluation = evaluate(
    identifier, dataset, gallery, values.false_accept_rate, progress=True
  )
  if not devices.is_lead():
    return
  if values.json:
    print(json.dumps(evaluation.to_json()))
  else:
    common.print_findings(evaluation.findings)
  announce("Drawing the report", progress=True)
  path = values.report or as_path(values.workdir) / _report_name(values, evaluation)
  page.write_report(evaluation, path, values.gallery)
  print(f"Report: {path}", file=sys.stderr)


def _report_name(values: Flags, evaluation: "Evaluation") -> str:
  """Each dataset, gallery and rate has its own, so that none writes over another's."""
  paths = [None if evaluation.is_own_data else values.data, values.gallery]
  words = [as_path(path).resolve().stem[:40] for path in paths if path]
  if words or not values["false_accept_rate"].using_default_value:
    centroids = evaluation.matcher.gallery.centroids.tobytes()
    decisive = f"{evaluation.dataset.fingerprint}{values.false_accept_rate}".encode()
    words.append(f"{zlib.crc32(decisive + centroids):08x}")
  return "-".join(["report", *words]) + ".html"
