"""One HTML file that loads nothing, with its figures and tables beside it as files."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup, escape

from wipid_jax.base import storage
from wipid_jax.base.storage import Json
from wipid_jax.base.table import Table
from wipid_jax.base.wording import as_csv, as_flags, counted
from wipid_jax.config import Config
from wipid_jax.config.recipes import describe_recipe
from wipid_jax.evaluation import closed_set
from wipid_jax.evaluation.closed_set import ClosedSet
from wipid_jax.evaluation.comparison import Comparison
from wipid_jax.evaluation.controls import Embedded
from wipid_jax.evaluation.evaluate import Evaluation
from wipid_jax.evaluation.report import plots
from wipid_jax.evaluation.verdict import Verdict
from wipid_jax.models.building import build_model

# The tables and drawings that a report has only for some data.
_PART = re.compile(
  r"(figures|reidentification|gallery|controls|(by_)?people|leads|sweep|curves|det"
  r"|confusion|per_person|map_by_(person|session))\.(csv|tex|svg)"
)


class Drawing(NamedTuple):
  name: str
  caption: str
  svg: bytes

  @property
  def source(self) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()

  @property
  def is_wide(self) -> bool:
    """Whether its labels would be too small to read, were it fitted to the page."""
    return float(re.findall(rb'width="([\d.]+)pt"', self.svg)[0]) > 500


def write_report(
  evaluation: Evaluation, path: storage.PathLike, gallery: str | None = None
) -> None:
  """`gallery` is what to call the gallery, if it is not the run's own."""
  run, scores = evaluation.run, evaluation.closed_set
  trials = evaluation.trials if evaluation.tests_gallery else None
  drawings = list(_drawings(scores, evaluation.people, evaluation.embedded))
  if history := evaluation.history:
    kept = history.best if run.config.train.keep == "best" else history[-1]
    caption = f"Learning curves. The model has the weights of epoch {kept['epoch']}."
    curves = plots.svg(plots.learning_curves, history, 1 / len(evaluation.people))
    drawings.insert(0, Drawing("curves", caption, curves))
  rates = plots.measured_rates(trials) if trials and trials.has_wrong_pairs else None
  if rates is not None and rates.size:
    caption = "Errors over all pairs of a window and a gallery entry."
    drawings.append(Drawing("det", caption, plots.svg(plots.det_curve, rates)))
  people = counted(len(evaluation.matcher.gallery.people), "person", "people")
  about = {
    "Recipe": describe_recipe(run.config, len(evaluation.people)),
    "Dataset": f"{evaluation.dataset.name} ({evaluation.dataset.fingerprint[:8]})",
    "Test": f"{evaluation.headline}. {evaluation.shows}",
  }
  if trials:
    about["Gallery"] = f"{gallery or 'The people trained on'}: {people}"
    about["False-accept rate asked for"] = f"{evaluation.matcher.false_accept_rate:g}"
  settings = {"seed": run.seed, "split seed": run.split.seed}
  settings |= _select_settings(run.config)
  rows = [[key, str(value)] for key, value in settings.items()]
  name = run.folder.resolve().name if run.folder else run.name
  verdict, notes = evaluation.verdict, evaluation.notes
  page = _Page(name, verdict, about, notes, scores, evaluation.people)
  last = Table("settings", "Settings", ("Setting", "Value"), rows)
  page.write(storage.as_path(path), evaluation.findings.tables, drawings, last)


def _select_settings(config: Config) -> Json:
  """Those that its model uses."""
  model, settings = build_model(config, 1), config.flat()
  if not model.network:
    used = ["input.frontend", "input.normalise_gain", "model.statistics"]
    if not config.model.statistics:
      used[2:] = "input.smoothing", "input.lowpass", "input.max_length", "model.name"
    return {key: settings[key] for key in used}
  unused: tuple[str, ...] = ()
  if config.model.encoder or config.model.name != "wipid":
    unused = ("model.autoencoder", "model.width", "model.stage", "model.embedding")
    unused += ("model.pconv", "model.mixconv", "model.star", "model.fusion")
  elif config.model.autoencoder == "none":
    unused = ("model.autoencoder_widths", "train.reconstruction_weight")
  return {
    k: v for k, v in settings.items() if v is not None and not k.startswith(unused)
  }


def write_comparison(comparison: Comparison, folder: storage.PathLike) -> None:
  """Writes the table in three forms, each window's results, and the report."""
  folder, best, dataset = storage.as_path(folder), comparison.best, comparison.dataset
  first = comparison.findings.tables
  table = first[0]
  _write(folder / "table.md", table.as_markdown())
  _write(folder / "table.tex", table.as_latex())
  _write(folder / "table.csv", table.as_csv())
  _write(folder / "windows.csv", as_csv(_windows(comparison)))
  arrays = {
    f"recipe{number}_seed{seed}_fold{fold}": embeddings
    for number, result in enumerate(comparison.results)
    for seed, folds in enumerate(result.embeddings)
    for fold, embeddings in enumerate(folds)
  }
  storage.write_arrays(folder / "embeddings.npz", (), arrays)
  drawings = [
    Drawing("accuracies", "Each recipe.", plots.svg(plots.accuracies, comparison)),
    *_drawings(best.closed_set, dataset.people, best.embedded),
  ]
  if best.by_people:
    caption = "The mean over the groups of each size, and each group."
    drawn = plots.svg(plots.accuracy_by_people, comparison)
    drawings.insert(1, Drawing("by_people", caption, drawn))
  about = {
    "Dataset": f"{dataset.name} ({dataset.fingerprint[:8]})",
    "Test": f"{comparison.headline}. {comparison.shows}",
    "Shown here": f"The verdict, controls and people are those of {best.recipe}.",
  }
  sentence = f"{best.recipe}: {best.verdict.sentence} {comparison.outcome}"
  verdict = best.verdict._replace(sentence=sentence)
  name, notes = folder.resolve().name, comparison.notes
  page = _Page(name, verdict, about, notes, best.closed_set, dataset.people)
  page.write(folder / "report.html", first, drawings)


def _windows(comparison: Comparison) -> Iterator[Sequence[object]]:
  """In the order of the embeddings."""
  dataset, windows = comparison.dataset, comparison.windows
  place_names = "fold", "session", "recording", "packet", "seconds"
  yield "recipe", "seed", *place_names, "person", "predicted"
  starts = {(s.person, s.session, s.recording): s.start for s in dataset.segments[::-1]}
  for result in comparison.results:
    for seed, named in enumerate(result.named):
      for row, start in enumerate(windows.start):
        own = dataset.segments[windows.segment[row]]
        packet = start - starts[own.person, own.session, own.recording]
        place = own.session, own.recording, packet, round(dataset.time[start], 3)
        answer = own.person, dataset.people[named[row]]
        yield result.recipe, seed, comparison.fold[row], *place, *answer


def _drawings(
  scores: ClosedSet | None, people: Sequence[str], embedded: Embedded
) -> Iterator[Drawing]:
  rows, places = plots.flatten(embedded.embeddings)
  names = np.array(embedded.dataset.people)[embedded.windows.person]
  for by, groups in {"person": names, "session": embedded.dates}.items():
    if len(set(groups[rows])) > 1:
      caption = f"Some held-out windows under one model, by {by} (t-SNE)."
      drawn = plots.svg(plots.embedding_map, places, groups[rows], f"By {by}")
      yield Drawing(f"map_by_{by}", caption, drawn)
  if scores:
    drawn = plots.svg(plots.confusion_matrix, scores.confusion, people)
    yield Drawing("confusion", "Who was named as whom.", drawn)
    yield Drawing("per_person", "Each person.", plots.svg(plots.per_person, scores))


class _Page(NamedTuple):
  name: str
  verdict: Verdict
  about: Mapping[str, str]
  notes: Sequence[str]
  scores: ClosedSet | None
  people: Sequence[str]

  def write(
    self, path: Path, first: Sequence[Table], drawings: list[Drawing], *last: Table
  ) -> None:
    """Tables stand `first` and `last` on the page, around the drawings."""
    files = path.with_name(f"{path.stem}_files")
    storage.require_unreserved(files)
    files.mkdir(0o700, parents=True, exist_ok=True)
    for stale in files.iterdir():  # An earlier report there may have had other parts.
      if _PART.fullmatch(stale.name):
        stale.unlink()
    if self.scores:
      last = closed_set.tabulate_people(self.scores), *last
      confusion = closed_set.tabulate_confusion(self.scores, self.people)
      _write(files / "confusion.csv", confusion.as_csv())
    for table in (*first, *last):
      _write(files / f"{table.name}.csv", table.as_csv())
      _write(files / f"{table.name}.tex", table.as_latex())
    for drawing in drawings:
      _write(files / f"{drawing.name}.svg", drawing.svg.decode())
    templates = jinja2.Environment(
      loader=jinja2.PackageLoader(__package__, "."), autoescape=True
    )
    templates.filters["prose"] = _as_prose
    html = templates.get_template("report.html").render(
      page=self, first=first, drawings=drawings, last=last, files=files.name
    )
    _write(path, html)


def _as_prose(text: str) -> Markup:
  """With what stands between backticks as code."""
  return Markup(re.sub("`([^`]*)`", r"<code>\1</code>", str(escape(as_flags(text)))))


def _write(path: Path, text: str) -> None:
  # Excel needs the byte-order mark to read names in any script.
  encoding = "utf-8-sig" if path.suffix == ".csv" else "utf-8"
  with storage.atomic_file(path) as file:
    file.write(text.encode(encoding, "replace"))
