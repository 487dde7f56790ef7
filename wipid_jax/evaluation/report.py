"""One HTML file that holds an evaluation, with nothing loaded from elsewhere."""

import base64

import jinja2

from wipid_jax import storage
from wipid_jax.evaluation import plots, text
from wipid_jax.evaluation.evaluate import Evaluation


def write_report(evaluation: Evaluation, path: storage.PathLike) -> None:
  drawings: dict[str, tuple] = {}
  if history := evaluation.run.history():
    drawings["curves"] = plots.learning_curves, history
  if closed_set := evaluation.closed_set:
    drawings["confusion"] = (
      plots.confusion_matrix,
      closed_set.confusion,
      evaluation.people,
    )
    drawings["people"] = plots.per_person, closed_set
  if evaluation.trials and evaluation.trials.has_wrong_pairs:
    drawings["det"] = plots.det_curve, evaluation.trials
  templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."), autoescape=True
  )
  page = templates.get_template("report.html").render(
    evaluation=evaluation,
    name=evaluation.run.folder.resolve().name,
    text=text,
    images={
      name: "data:image/svg+xml;base64,"
      + base64.b64encode(plots.svg(*drawing)).decode()
      for name, drawing in drawings.items()
    },
  )
  with storage.atomic_file(path) as file:
    file.write(page.encode(errors="replace"))
