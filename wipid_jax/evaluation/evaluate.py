"""Scores a finished run, and says what the scores show."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from wipid_jax.base import storage
from wipid_jax.base.errors import WipidError
from wipid_jax.base.progress import announce
from wipid_jax.base.storage import Json
from wipid_jax.base.table import Cell, Findings, Shown, Table, signed_lead
from wipid_jax.base.wording import counted, name_some
from wipid_jax.config import DEFAULT_FALSE_ACCEPT_RATE
from wipid_jax.data import Dataset, sessions
from wipid_jax.evaluation import controls, metrics
from wipid_jax.evaluation.closed_set import ClosedSet, Sample, score_closed_set
from wipid_jax.evaluation.controls import Control
from wipid_jax.evaluation.open_set import Trials
from wipid_jax.evaluation.predictions import Predictions, find_entries, predict_test
from wipid_jax.evaluation.verdict import Verdict, judge
from wipid_jax.identity.gallery.enrolment import unit
from wipid_jax.identity.gallery.gallery import Gallery
from wipid_jax.identity.identifier import Identifier
from wipid_jax.identity.matching import Matcher
from wipid_jax.runs.trained import load

_CLOSED_SET = {
  "accuracy": "Accuracy",
  "precision": "Precision (macro)",
  "recall": "Recall (macro)",
  "f1": "F1 (macro)",
  "baseline_accuracy": "Linear baseline",
  "chance": "Chance",
}
REIDENTIFICATION = {"rank1": "Rank-1", "rank5": "Rank-5", "map": "mAP"}
_OPEN_SET = {
  "gallery_rank1": "Nearest is right",
  "equal_error_rate": "Equal error rate",
  "named_at_1_percent": "Named at 1% false accepts",
  "named_at_5_percent": "Named at 5% false accepts",
  "named_at_threshold": "Named at the threshold",
  "false_accept_rate": "False accepts at the threshold",
}
_UNCHECKED = (
  "Some of these weights were trained outside any run, so all this holds only if that "
  "training saw none of the test windows."
)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Shown, Predictions):
  """A run's predictions, and every figure that follows from them.

  Attributes:
    people: The model's people, in the order of its logits.
    matcher: The matcher of the gallery that the windows were scored against.
    closed_set: The accuracy and its relatives. None if no window is of a person whom
      the model trained on.
    trials: The windows' scores against the gallery. None if it holds none of them.
    controls: The controls that the data allows, by name.
    tests_gallery: Whether a gallery was given, or the data holds strangers.
  """

  people: tuple[str, ...]
  matcher: Matcher
  closed_set: ClosedSet | None
  trials: Trials | None
  controls: dict[str, Control]
  tests_gallery: bool

  @property
  def is_own_data(self) -> bool:
    return self.run.is_of(self.dataset)

  @property
  def split(self) -> str:
    """The run's kind of split, or "other" for another dataset."""
    return self.run.split.kind if self.is_own_data else "other"

  @property
  def shows(self) -> str:
    if self.is_own_data:
      return self.run.split.with_sessions(self.sample.sessions).shows
    return sessions.SHOWS[self.sample.sessions]

  @property
  def recordings(self) -> int:
    return len(np.unique(self.windows.recording))

  @property
  def predictions(self) -> list[str]:
    """The person with the largest logit, for each window."""
    return [self.people[index] for index in np.argmax(self.outputs.logits, axis=1)]

  @functools.cached_property
  def verdict(self) -> Verdict:
    verdict = self._judge()
    if self.run.is_unchecked:
      return verdict._replace(sentence=f"{verdict.sentence} {_UNCHECKED}")
    return verdict

  def _judge(self) -> Verdict:
    if self.closed_set:
      return judge(self.named, self.sample, self.controls)
    assert self.trials
    enrolled = self.trials.own >= 0
    windows = dataclasses.replace(self.windows, person=self.trials.own)[enrolled]
    sample = Sample.from_windows(self.dataset, windows, "unknown")
    return judge(self.trials.scores.argmax(axis=1)[enrolled], sample, self.controls)

  @property
  def notes(self) -> list[str]:
    """Sentences that a reader of the figures needs."""
    dataset, trials = self.dataset, self.trials
    notes = [*self.left_out, *data_notes(dataset)]
    if new := {dataset.people[i] for i in self.windows.person[~self.is_known]}:
      notes.append(
        f"Accuracy leaves out those whom the model did not train on: {name_some(new)}."
      )
    if scores := self.closed_set:
      notes += interval_notes(self.sample, scores)
      if scores.accuracy < scores.baseline_accuracy:
        is_sure = (scores.intervals["lead"] or (0, 0))[1] < 0
        notes.append(
          f"The model lost to the linear baseline, by {scores.accuracy:.3f} against "
          f"{scores.baseline_accuracy:.3f}{'' if is_sure else ', which may be luck'}."
        )
    nobody = "The gallery holds none of this data's people, so it has no figures."
    if self.tests_gallery:
      notes += filter(
        None, (trials.caveat() if trials else nobody, self.matcher.caveat)
      )
    return notes

  @property
  def headline(self) -> str:
    windows = counted(len(self.windows), "window")
    return f"Split: {self.split}, {windows} of {counted(self.recordings, 'recording')}"

  @property
  def findings(self) -> Findings:
    """What `wipid evaluate` prints."""
    paragraphs = self.verdict.sentence, f"{self.headline}\n{self.shows}"
    return Findings(paragraphs, _tabulate(self), self.notes)

  def to_json(self) -> Json:
    """The figures, as `wipid evaluate --json` prints them."""
    figures: Json = {f.name: None for f in dataclasses.fields(ClosedSet)}
    if self.closed_set:
      figures = dataclasses.asdict(self.closed_set)
      figures["confusion"] = self.closed_set.confusion.tolist()
    if self.trials:
      figures |= self.trials.figures()
      figures["stranger_windows"] = int(np.sum(self.trials.own < 0))
    about = {
      "verdict": self.verdict.sentence,
      "split": self.split,
      "shows": self.shows,
      "sessions": self.sample.sessions,
      "notes": self.notes,
      "people": self.people,
      "windows": len(self.windows),
      "recordings": self.recordings,
      "controls": {name: control.figure for name, control in self.controls.items()},
    }
    return about | score_reidentification(self) | figures


def _tabulate(evaluation: Evaluation) -> list[Table]:
  """Those that have any figure."""
  figures, tables = evaluation.to_json(), []
  if scores := evaluation.closed_set:
    own, others = scores.intervals, scores.intervals_for_other_people
    rows: list[list[Cell]] = [
      [label, figures[key], own.get(key), others.get(key)]
      for key, label in _CLOSED_SET.items()
    ]
    lead = scores.accuracy - scores.baseline_accuracy
    rows.insert(
      -1, ["Lead over the baseline", *signed_lead(lead, own["lead"], others["lead"])]
    )
    header = ("Figure", "Value", *name_intervals(evaluation.sample))
    tables.append(Table("figures", "Naming the people trained on", header, rows))
  tables.append(controls.tabulate_controls(evaluation.controls))
  open_set = _OPEN_SET if evaluation.tests_gallery else {}
  for name, title, labels in (
    ("reidentification", "Re-identification", REIDENTIFICATION),
    ("gallery", "Gallery and strangers, one window at a time", open_set),
  ):
    rows = [
      [labels[key], figures[key]] for key in labels if figures.get(key) is not None
    ]
    tables.append(Table(name, title, ("Figure", "Value"), rows))
  return [table for table in tables if table.rows]


def name_intervals(sample: Sample) -> tuple[str, str]:
  """The headings of a figure's two intervals."""
  return f"95% for new {sample.unit}s", "95% for other people"


def interval_notes(sample: Sample, *scores: ClosedSet) -> Iterator[str]:
  own = [each.intervals["accuracy"] for each in scores]
  if None in own:
    yield f"There is no interval, which takes three or more test {sample.unit}s."
  elif sample.sessions == "new" and len(np.unique(sample.session)) < 3:
    yield (
      "The test has fewer than three days or rooms. Its intervals therefore leave out "
      "how much a whole day or room can be better or worse than another."
    )
  if (0, 1) in own + [each.intervals_for_other_people["accuracy"] for each in scores]:
    yield (
      f"An interval of 0 to 1 means that the test has too few {sample.unit}s, days or "
      "people to rule out any value."
    )


def data_notes(dataset: Dataset) -> list[str]:
  notes = list(dataset.confounds)
  if dataset.recordings_unknown:
    notes.append(
      "The data names no recordings, so windows of one capture may lie in both the "
      "training and the test part. Give `recording` to `Dataset.from_arrays`."
    )
  if dataset.simulated:
    notes.append("The data is simulated: these figures say nothing about real people.")
  return notes


def evaluate(
  workdir: storage.PathLike | Identifier,
  dataset: Dataset | None = None,
  gallery: Gallery | None = None,
  false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
  *,
  progress: bool = False,
) -> Evaluation:
  """Scores a run in jitted batches, over all devices.

  No window counts that holds a packet which training saw, or which was enrolled.

  Args:
    workdir: A finished run, or the `Identifier` that `train` or `load` gave.
    dataset: By default the run's own, of which the test part counts.
    gallery: By default the people of the run. Anyone else is a stranger.
    false_accept_rate: For the threshold.
    progress: Whether to tell each stage on standard error.

  Returns:
    Each window's outputs, and the figures. Its `to_json` gives them as a dict.
  """
  identifier = workdir if isinstance(workdir, Identifier) else load(workdir)
  matcher, people = identifier.matcher(gallery, false_accept_rate), identifier.people
  announce("Running the model on the test windows", progress)
  found = predict_test(identifier, dataset, gallery)
  closed_set, trials = None, _score_against_gallery(found, matcher)
  if found.is_known.any():
    closed_set = score_closed_set(
      people, found.sample, found.named, found.named_by_baseline
    )
  elif not trials:
    raise WipidError(
      "Neither the model nor the gallery knows any of "
      f"{name_some(found.dataset.people)}. Check the names, or enrol these people and "
      "give `gallery=`."
    )
  announce("Measuring the controls", progress)
  of_data = controls.measure_data(found.dataset, found.sample.sessions)
  return Evaluation(
    **vars(found),
    people=people,
    matcher=matcher,
    closed_set=closed_set,
    trials=trials,
    controls=score_fitted_controls([found]) | of_data | found.embedded.controls(),
    tests_gallery=bool(gallery) or not found.is_known.all(),
  )


def _score_against_gallery(found: Predictions, matcher: Matcher) -> Trials | None:
  gallery, windows = matcher.gallery, found.windows
  cosines = matcher.cosines(found.gallery_embeddings)
  own = find_entries(gallery, found.dataset, windows)
  scores, room = gallery.best_by_entry(cosines), gallery.find(None)
  if room is not None:
    own = own - (own > room)
    scores = np.delete(scores, room, axis=1)
  trials = Trials(
    scores, matcher.reach(cosines), own, windows.person, windows.recording
  )
  return trials if trials.same.any() else None


def score_reidentification(found: Predictions) -> dict[str, float]:
  """`rank1`, `rank5` and `map`, where the data defines probes."""
  split, person = found.run.split, found.windows.person
  if not (found.run.is_of(found.dataset) and split.probes and split.gallery):
    return {}
  probes, gallery = (
    np.isin(found.windows.start, found.dataset.windows(spans).start)
    for spans in (split.probes, split.gallery)
  )
  directions = unit(found.outputs.embedding)
  same = person[probes, None] == person[gallery]
  hits = metrics.retrieval(directions[probes] @ directions[gallery].T, same)
  return {name: float(hit.mean()) for name, hit in hits.items()}


def join_samples(folds: Sequence[Predictions]) -> Sample:
  """The known windows of several folds of one dataset, in their order."""
  person, session, recording = (
    np.concatenate([getattr(fold.sample, name) for fold in folds])
    for name in ("person", "session", "recording")
  )
  kinds = {fold.sample.sessions for fold in folds}
  return Sample(
    person, session, recording, kinds.pop() if len(kinds) == 1 else "unknown"
  )


def score_fitted_controls(folds: Sequence[Predictions]) -> dict[str, Control]:
  """For one or more folds of one dataset."""
  sample, found = join_samples(folds), {}
  for name in folds[0].named_by_controls:
    named = np.concatenate([fold.named_by_controls[name] for fold in folds])
    found[name] = controls.score_control(named, sample)
  return found
