"""Scores a finished run on windows that it has never seen."""

import dataclasses
from typing import Any

import numpy as np

from wipid_jax import devices, metrics, storage
from wipid_jax.config import BASELINE, DEFAULT_FALSE_ACCEPT_RATE
from wipid_jax.data import Dataset, Windows, seen
from wipid_jax.errors import WipidError
from wipid_jax.evaluation.closed_set import ClosedSet, score_closed_set
from wipid_jax.evaluation.open_set import Trials
from wipid_jax.identity.gallery import Gallery
from wipid_jax.identity.identifier import Identifier, load
from wipid_jax.identity.matching import Matcher
from wipid_jax.identity.scoring import cosines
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
  """What a run scored, and what that shows.

  Attributes:
    split: The run's kind of split, or "other" for another dataset.
    notes: Sentences that a reader of the figures needs.
    outputs: Logits and embeddings of `windows`.
    closed_set: None if no window is of a person whom the model trained on.
    trials: The windows against the gallery; None if none is of a person in it.
    reidentification: `rank1`, `rank5` and `map`, where the data defines probes.
  """

  run: Run
  people: tuple[str, ...]
  split: str
  shows: str
  notes: tuple[str, ...]
  windows: Windows
  outputs: Outputs
  closed_set: ClosedSet | None
  trials: Trials | None
  reidentification: dict[str, float]

  @property
  def recordings(self) -> int:
    return len(np.unique(self.windows.recording))

  @property
  def predictions(self) -> list[str]:
    """Whom the logits name in each window."""
    return [self.people[index] for index in np.argmax(self.outputs.logits, axis=1)]

  def to_json(self) -> dict[str, Any]:
    """The figures, as `wipid evaluate --json` prints them."""
    figures: dict[str, Any] = {
      field.name: None for field in dataclasses.fields(ClosedSet)
    }
    if self.closed_set:
      figures = dataclasses.asdict(self.closed_set)
    del figures["confusion"]
    if self.trials:
      figures |= self.trials.figures()
      figures["stranger_windows"] = int(np.sum(self.trials.own < 0))
    about = {"split": self.split, "shows": self.shows, "notes": self.notes}
    sizes = {"windows": len(self.windows), "recordings": self.recordings}
    return about | sizes | self.reidentification | figures


def evaluate(
  workdir: storage.PathLike | Identifier,
  dataset: Dataset | None = None,
  gallery: Gallery | None = None,
  false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
) -> Evaluation:
  """Scores a run in jitted batches, over all devices.

  Args:
    workdir: A finished run, or the `Identifier` that `train` or `load` gave.
    dataset: By default the run's own, of which the test part counts. Of another,
      every window counts that holds no packet which training saw.
    gallery: By default the people of the run. Anyone else is a stranger.
    false_accept_rate: For the threshold.
  """
  identifier = workdir if isinstance(workdir, Identifier) else load(workdir)
  if identifier.workdir is None:
    raise WipidError("This Identifier is of no run. Use one from `train` or `load`.")
  run = Run.open(identifier.workdir)
  dataset = dataset or run.open_dataset()
  matcher = identifier.matcher(gallery, false_accept_rate)
  own_data = run.is_of(dataset)
  windows, notes = (
    _test_part(run, dataset) if own_data else _unseen(run, identifier, dataset)
  )
  if gallery:
    windows, more = _not_enrolled(gallery, dataset, windows)
    notes += more
  feeder = Feeder(dataset, identifier.needs)
  variables = devices.replicate(identifier.variables)
  outputs = feeder.outputs(identifier.model, variables, windows.start)
  closed_set = _closed_set(run, identifier, feeder, windows, outputs)
  trials = _trials(matcher, dataset, windows, outputs)
  if not (closed_set or trials):
    raise WipidError(
      f"Neither the model nor the gallery knows any of {name_some(dataset.people)}. "
      "Check the names, or enrol these people and give `gallery=`."
    )
  notes += _caveats(identifier, dataset, trials)
  notes += [matcher.caveat] if matcher.caveat else []
  return Evaluation(
    run=run,
    people=identifier.people,
    split=run.split.kind if own_data else "other",
    shows=run.split.shows if own_data else _OTHER_DATA,
    notes=tuple(notes),
    windows=windows,
    outputs=outputs,
    closed_set=closed_set,
    trials=trials,
    reidentification=_reidentification(run, dataset, windows, outputs)
    if own_data
    else {},
  )


def _test_part(run: Run, dataset: Dataset) -> tuple[Windows, list[str]]:
  if not run.split.test:
    raise WipidError(
      f"{run.folder} was trained with `split='none'`, so it has no test part. "
      "Give `dataset=` with other recordings."
    )
  return dataset.windows(run.split.test), []


def _unseen(
  run: Run, identifier: Identifier, dataset: Dataset
) -> tuple[Windows, list[str]]:
  name = dataset.name
  identifier.check_shape(dataset.input_shape, name)
  identifier.profile.check(dataset.profile(), name)
  windows = dataset.windows()
  known = seen.holds_seen(dataset, windows.start, run.seen())
  if known.all():
    raise WipidError(f"Training saw every window of {name}. Give other recordings.")
  note = f"Left out: {counted(int(known.sum()), 'window')} that training saw."
  return windows[~known], [note] if known.any() else []


def _not_enrolled(
  gallery: Gallery, dataset: Dataset, windows: Windows
) -> tuple[Windows, list[str]]:
  hashes = [each.hashes for each in gallery.enrolments]
  known = seen.holds_sample(dataset, windows.start, np.concatenate(hashes))
  if known.all():
    raise WipidError("The gallery was made from all these windows. Give others.")
  notes = [] if all(map(len, hashes)) else [_OLD_GALLERY]
  if known.any():
    notes.append(f"Left out: {counted(int(known.sum()), 'window')} that were enrolled.")
  return windows[~known], notes


def _entries(gallery: Gallery, dataset: Dataset, windows: Windows) -> np.ndarray:
  """Each window's entry of the gallery, or -1."""
  found = [gallery.find(name) for name in dataset.people]
  return np.array([-1 if entry is None else entry for entry in found])[windows.person]


def _closed_set(
  run: Run, identifier: Identifier, feeder: Feeder, windows: Windows, outputs: Outputs
) -> ClosedSet | None:
  truth = _entries(identifier.gallery, feeder.dataset, windows)
  known = truth >= 0
  if not known.any():
    return None
  baseline = feeder.outputs(
    Model.of(BASELINE, len(identifier.people)),
    devices.replicate(load_weights(run.model_folder / runs.BASELINE)),
    windows.start,
  )
  ours, theirs = (np.argmax(out.logits[known], axis=1) for out in (outputs, baseline))
  return score_closed_set(
    identifier.people, truth[known], ours, theirs, windows.recording[known]
  )


def _trials(
  matcher: Matcher, dataset: Dataset, windows: Windows, outputs: Outputs
) -> Trials | None:
  gallery, cosines = matcher.gallery, matcher.cosines(outputs.embedding)
  own, scores = _entries(gallery, dataset, windows), gallery.best_by_entry(cosines)
  if (room := gallery.find(None)) is not None:
    own, scores = own - (own > room), np.delete(scores, room, axis=1)
  trials = Trials(
    scores, matcher.reach(cosines), own, windows.person, windows.recording
  )
  return trials if trials.same.any() else None


def _reidentification(
  run: Run, dataset: Dataset, windows: Windows, outputs: Outputs
) -> dict[str, float]:
  if not (run.split.probes and run.split.gallery):
    return {}
  probes, gallery = (
    np.isin(windows.start, dataset.windows(spans).start)
    for spans in (run.split.probes, run.split.gallery)
  )
  scores = np.asarray(cosines(outputs.embedding[probes], outputs.embedding[gallery]))
  same = windows.person[probes, None] == windows.person[gallery]
  return {
    name: float(hit.mean()) for name, hit in metrics.retrieval(scores, same).items()
  }


def _caveats(
  identifier: Identifier, dataset: Dataset, trials: Trials | None
) -> list[str]:
  notes = list(dataset.confounds)
  if dataset.simulated:
    notes.append("The data is simulated: these figures say nothing about real people.")
  if new := [name for name in dataset.people if identifier.gallery.find(name) is None]:
    notes.append(
      f"Accuracy leaves out those whom the model did not train on: {name_some(new)}."
    )
  if not trials:
    notes.append("The gallery holds none of this data's people, so it has no figures.")
  if trials and (caveat := trials.caveat()):
    notes.append(caveat)
  return notes
