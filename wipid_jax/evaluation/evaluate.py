"""Scores a finished run on windows that it has never seen."""

import contextlib
import dataclasses
import functools
from typing import Any

import numpy as np

from wipid_jax import devices, metrics, storage
from wipid_jax.config import BASELINE, DEFAULT_FALSE_ACCEPT_RATE
from wipid_jax.data import Dataset, Windows, seen
from wipid_jax.errors import WipidError
from wipid_jax.evaluation import controls
from wipid_jax.evaluation.closed_set import ClosedSet, Sample, score_closed_set
from wipid_jax.evaluation.controls import Control, Embedded, Features
from wipid_jax.evaluation.open_set import Trials
from wipid_jax.evaluation.verdict import Verdict, judge
from wipid_jax.identity.enrolment import unit
from wipid_jax.identity.gallery import Gallery
from wipid_jax.identity.identifier import Identifier, load
from wipid_jax.identity.matching import Matcher
from wipid_jax.identity.stored import load_weights
from wipid_jax.models import Model, Outputs
from wipid_jax.training import run as runs
from wipid_jax.training.feed import Feeder
from wipid_jax.training.run import Run
from wipid_jax.wording import counted, name_some

_OTHER_DATA = (
  "Tested on another dataset, without the packets that training saw: "
  "this shows another day or room only if that dataset was recorded so."
)
_OLD_GALLERY = (
  "The gallery does not record all the captures that it was made from. "
  "If any are among these windows, its figures are too good."
)


@dataclasses.dataclass(frozen=True, eq=False)
class Evaluation:
  """What a run scored, and what that shows. Figures are computed when first asked for.

  Attributes:
    windows: Those of the dataset that were scored.
    outputs: Their logits and embeddings.
    left_out: A sentence for each reason why others were not.
  """

  identifier: Identifier
  run: Run
  feeder: Feeder
  matcher: Matcher
  windows: Windows
  outputs: Outputs
  left_out: tuple[str, ...]

  @property
  def dataset(self) -> Dataset:
    return self.feeder.dataset

  @property
  def people(self) -> tuple[str, ...]:
    return self.identifier.people

  @property
  def is_own_data(self) -> bool:
    return self.run.is_of(self.dataset)

  @property
  def split(self) -> str:
    """The run's kind of split, or "other" for another dataset."""
    return self.run.split.kind if self.is_own_data else "other"

  @property
  def shows(self) -> str:
    return self.run.split.shows if self.is_own_data else _OTHER_DATA

  @property
  def recordings(self) -> int:
    return len(np.unique(self.windows.recording))

  @property
  def predictions(self) -> list[str]:
    """Whom the logits name in each window."""
    return [self.people[index] for index in np.argmax(self.outputs.logits, axis=1)]

  @functools.cached_property
  def _training_data(self) -> Dataset | None:
    with contextlib.suppress(WipidError):
      return self.dataset if self.is_own_data else self.run.open_dataset()
    return None

  @functools.cached_property
  def _truth(self) -> np.ndarray:
    return _entries(self.identifier.gallery, self.dataset, self.windows)

  @functools.cached_property
  def sample(self) -> Sample:
    """The windows of people whom the model trained on, who are indices of `people`."""
    known, split = self._truth >= 0, self.run.split
    windows = dataclasses.replace(self.windows, person=self._truth)[known]
    tested = {self.dataset.segments[index].session for index in windows.segment}
    is_new = False
    if trained := self._training_data:
      spans = (*split.train, *split.validation)
      fitted = {trained.segments[span.segment].session for span in spans}
      is_new = "" not in tested | fitted and not tested & fitted
    return Sample.of(windows, new_sessions=is_new)

  @property
  def named(self) -> np.ndarray:
    """Whom the logits name in the windows of `sample`."""
    return np.argmax(self.outputs.logits, axis=1)[self._truth >= 0]

  @functools.cached_property
  def named_by_baseline(self) -> np.ndarray:
    weights = load_weights(self.run.model_folder / runs.BASELINE)
    model, start = (
      Model.of(BASELINE, len(self.people)),
      self.windows.start[self._truth >= 0],
    )
    return np.argmax(
      self.feeder.outputs(model, devices.replicate(weights), start).logits, axis=1
    )

  @functools.cached_property
  def closed_set(self) -> ClosedSet | None:
    """None if no window is of a person whom the model trained on."""
    if not len(self.sample.person):
      return None
    return score_closed_set(
      self.people, self.sample, self.named, self.named_by_baseline
    )

  @functools.cached_property
  def trials(self) -> Trials | None:
    """The windows against the gallery; None if none is of a person in it."""
    matcher, gallery, windows = self.matcher, self.matcher.gallery, self.windows
    cosines = matcher.cosines(self.outputs.embedding)
    own, scores = (
      _entries(gallery, self.dataset, windows),
      gallery.best_by_entry(cosines),
    )
    if (room := gallery.find(None)) is not None:
      own, scores = own - (own > room), np.delete(scores, room, axis=1)
    trials = Trials(
      scores, matcher.reach(cosines), own, windows.person, windows.recording
    )
    return trials if trials.same.any() else None

  @property
  def reidentification(self) -> dict[str, float]:
    """`rank1`, `rank5` and `map`, where the data defines probes."""
    split, person = self.run.split, self.windows.person
    if not (self.is_own_data and split.probes and split.gallery):
      return {}
    probes, gallery = (
      np.isin(self.windows.start, self.dataset.windows(spans).start)
      for spans in (split.probes, split.gallery)
    )
    directions = unit(np.asarray(self.outputs.embedding))
    same = person[probes, None] == person[gallery]
    hits = metrics.retrieval(directions[probes] @ directions[gallery].T, same)
    return {name: float(hit.mean()) for name, hit in hits.items()}

  @functools.cached_property
  def embedded(self) -> Embedded:
    """The scored windows, and any of validation. The fit has shaped the others."""
    parts = (
      [self.dataset.windows(self.run.split.validation)] if self.is_own_data else []
    )
    windows = controls.thinned(Windows.joined([*parts, self.windows]))
    identifier = self.identifier
    variables = devices.replicate(identifier.variables)
    outputs = self.feeder.outputs(identifier.model, variables, windows.start)
    return Embedded(self.dataset, windows, np.asarray(outputs.embedding))

  @functools.cached_property
  def controls(self) -> dict[str, Control]:
    """Those that the data allows."""
    features, found = Features(self.dataset), {}
    if self.closed_set and (trained := self._training_data):
      known = features if trained is self.dataset else Features(trained)
      train, test = (
        trained.windows(self.run.split.train),
        self.windows[self._truth >= 0],
      )
      for name, named in controls.predictions(known, train, features, test).items():
        found[name] = controls.scored(named, self.sample, len(self.people))
    found |= controls.of_data(features, new_sessions=self.sample.new_sessions)
    return found | self.embedded.controls()

  @functools.cached_property
  def verdict(self) -> Verdict:
    if self.closed_set:
      hit = self.named == self.sample.person
      return judge(hit, self.sample, len(self.people), self.controls)
    assert self.trials
    enrolled = self.trials.own >= 0
    hit = (self.trials.scores.argmax(axis=1) == self.trials.own)[enrolled]
    sample = Sample.of(self.windows[enrolled], new_sessions=False)
    return judge(hit, sample, self.trials.scores.shape[1], self.controls)

  @property
  def notes(self) -> list[str]:
    """Sentences that a reader of the figures needs."""
    dataset, trials = self.dataset, self.trials
    notes = [*self.left_out, *data_notes(dataset)]
    if new := {dataset.people[i] for i in self.windows.person[self._truth < 0]}:
      notes.append(
        f"Accuracy leaves out those whom the model did not train on: {name_some(new)}."
      )
    if self.closed_set and not self.closed_set.intervals["accuracy"]:
      notes.append(NO_INTERVAL)
    nobody = "The gallery holds none of this data's people, so it has no figures."
    return [
      *notes,
      *filter(None, (trials.caveat() if trials else nobody, self.matcher.caveat)),
    ]

  def to_json(self) -> dict[str, Any]:
    """The figures, as `wipid evaluate --json` prints them."""
    figures: dict[str, Any] = {f.name: None for f in dataclasses.fields(ClosedSet)}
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
      "notes": self.notes,
      "people": self.people,
      "windows": len(self.windows),
      "recordings": self.recordings,
      "controls": {name: control.figure for name, control in self.controls.items()},
    }
    return about | self.reidentification | figures


NO_INTERVAL = (
  "The accuracy has no interval. That takes three or more people and, for a test on "
  "new sessions, three or more test sessions."
)


def data_notes(dataset: Dataset) -> list[str]:
  simulated = "The data is simulated: these figures say nothing about real people."
  return [*dataset.confounds, *[simulated] * dataset.simulated]


def evaluate(
  workdir: storage.PathLike | Identifier,
  dataset: Dataset | None = None,
  gallery: Gallery | None = None,
  false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
) -> Evaluation:
  """Scores a run in jitted batches, over all devices.

  No window counts that holds a packet which training saw, or which was enrolled.

  Args:
    workdir: A finished run, or the `Identifier` that `train` or `load` gave.
    dataset: By default the run's own, of which the test part counts.
    gallery: By default the people of the run. Anyone else is a stranger.
    false_accept_rate: For the threshold.
  """
  identifier = workdir if isinstance(workdir, Identifier) else load(workdir)
  if identifier.workdir is None:
    raise WipidError("This Identifier is of no run. Use one from `train` or `load`.")
  run = Run.open(identifier.workdir)
  dataset = dataset or run.open_dataset()
  matcher = identifier.matcher(gallery, false_accept_rate)
  windows, notes = _unseen(run, _offered(run, identifier, dataset), dataset, gallery)
  feeder = Feeder(dataset, identifier.needs)
  variables = devices.replicate(identifier.variables)
  outputs = feeder.outputs(identifier.model, variables, windows.start)
  evaluation = Evaluation(identifier, run, feeder, matcher, windows, outputs, notes)
  if not (len(evaluation.sample.person) or evaluation.trials):
    raise WipidError(
      f"Neither the model nor the gallery knows any of {name_some(dataset.people)}. "
      "Check the names, or enrol these people and give `gallery=`."
    )
  return evaluation


def _offered(run: Run, identifier: Identifier, dataset: Dataset) -> Windows:
  if not run.is_of(dataset):
    identifier.check_shape(dataset.input_shape, dataset.name)
    identifier.profile.check(theirs := dataset.profile(), dataset.name)
    is_timed = identifier.needs.time and identifier.profile.lowest_rate_hz
    if is_timed and not theirs.lowest_rate_hz:
      raise WipidError(
        f"{dataset.name} has no clock, but the model reads the packets' times. "
        "Convert captures that hold them."
      )
    return dataset.windows()
  if not run.split.test:
    raise WipidError(
      f"{run.folder} was trained with `split='none'`, so it has no test part. "
      "Give `dataset=` with other recordings."
    )
  return dataset.windows(run.split.test)


def _unseen(
  run: Run, windows: Windows, dataset: Dataset, gallery: Gallery | None
) -> tuple[Windows, tuple[str, ...]]:
  known, notes = {"training saw": run.seen()}, []
  if gallery:
    hashes = [each.hashes for each in gallery.enrolments]
    known["were enrolled"] = np.concatenate(hashes)
    notes += [] if all(map(len, hashes)) else [_OLD_GALLERY]
  for reason, sample in known.items():
    met = seen.holds_seen(dataset, windows.start, sample)
    if met.all():
      raise WipidError(
        f"Every window to test of {dataset.name} holds packets that {reason}. "
        "Give other recordings."
      )
    if met.any():
      notes.append(f"Left out: {counted(int(met.sum()), 'window')} that {reason}.")
    windows = windows[~met]
  return windows, tuple(notes)


def _entries(gallery: Gallery, dataset: Dataset, windows: Windows) -> np.ndarray:
  """Each window's entry of the gallery, or -1."""
  found = [gallery.find(name) for name in dataset.people]
  return np.array([-1 if entry is None else entry for entry in found])[windows.person]
