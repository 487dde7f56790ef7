"""Runs a model on windows that it has never seen. Scoring needs no device after this.

Axes: N windows, M of them whose people the model trained on.
"""

import dataclasses

import numpy as np

from wipid_jax.base import devices
from wipid_jax.base.errors import WipidError
from wipid_jax.base.wording import counted
from wipid_jax.batch import Outputs
from wipid_jax.config import BASELINE
from wipid_jax.data import Dataset, Windows, seen
from wipid_jax.data.sessions import Sessions, list_sittings, relate_sessions
from wipid_jax.evaluation import controls
from wipid_jax.evaluation.closed_set import Sample
from wipid_jax.evaluation.controls import Embedded
from wipid_jax.identity.gallery.gallery import Gallery
from wipid_jax.identity.identifier import Identifier
from wipid_jax.models.building import build_model
from wipid_jax.models.model import compute_outputs
from wipid_jax.runs.folder import Run
from wipid_jax.runs.model_folder import Traits
from wipid_jax.runs.trained import RunIdentifier
from wipid_jax.runs.traits import choose_some, measure_traits, summarise_training
from wipid_jax.training.feed import Feeder
from wipid_jax.training.history import History

_OLD_GALLERY = (
  "The gallery does not record all the captures that it was made from. "
  "If any are among these windows, its figures are too good."
)


@dataclasses.dataclass(frozen=True, eq=False)
class Predictions:
  """What a run made of a dataset's test windows. It is plain data.

  Attributes:
    windows: Those of `dataset` that were scored.
    outputs: Their logits and embeddings.
    gallery_embeddings: Their embeddings as `Identifier.embed` gives them.
    is_known: Whether the model trained on each one's person, `[N]`.
    sample: The M known ones. Their people are indices into the model's.
    named: Whom the logits name in those, `[M]`.
    named_by_baseline: The same for the linear baseline.
    named_by_controls: The same for each control that is fitted.
    embedded: Some of the scored windows, and of any for validation.
    left_out: A sentence for each reason why other windows were not scored.
  """

  run: Run
  history: History
  dataset: Dataset
  windows: Windows
  outputs: Outputs
  gallery_embeddings: np.ndarray
  is_known: np.ndarray
  sample: Sample
  named: np.ndarray
  named_by_baseline: np.ndarray
  named_by_controls: dict[str, np.ndarray]
  embedded: Embedded
  left_out: tuple[str, ...]


def predict_test(
  identifier: Identifier, dataset: Dataset | None, gallery: Gallery | None = None
) -> Predictions:
  """By default on the run's own data. Windows that `gallery` holds are left out."""
  if not isinstance(identifier, RunIdentifier):
    raise WipidError("This Identifier is of no run. Use one from `train` or `load`.")
  record = identifier.record
  run = record.run
  dataset = dataset or run.open_dataset()
  offered = _offered(run, identifier, dataset)
  windows, left_out = _unseen(record.seen, offered, dataset, gallery)
  validation = dataset.windows(run.split.validation if run.is_of(dataset) else ())
  held_out = Windows.join([validation, windows])  # The fit has shaped all others.

  feeder = Feeder(dataset, identifier.needs)
  variables = devices.replicate(identifier.variables)
  model, start = identifier.gallery_model, held_out.start
  logits, embeddings, _ = feeder.map(compute_outputs, start, model, variables)
  own_embeddings = embeddings[:, : identifier.calibration.own_width]
  outputs = Outputs(logits[len(validation) :], own_embeddings[len(validation) :])

  linear = build_model(BASELINE, len(identifier.people))
  fitted = devices.replicate(record.baseline)
  baseline = feeder.map(compute_outputs, windows.start, linear, fitted)

  truth = find_entries(identifier.gallery, dataset, windows)
  is_known = truth >= 0
  known = dataclasses.replace(windows, person=truth)[is_known]
  traits = record.traits or _find_traits(run, dataset)
  by_controls = {}
  if traits and is_known.any():
    by_controls = controls.name_by_controls(traits, measure_traits(dataset, known))
  sessions = _relate_sessions(identifier, traits, dataset, known)
  some = choose_some(held_out)
  return Predictions(
    run=run,
    history=record.history,
    dataset=dataset,
    windows=windows,
    outputs=outputs,
    gallery_embeddings=embeddings[len(validation) :],
    is_known=is_known,
    sample=Sample.from_windows(dataset, known, sessions),
    named=outputs.logits.argmax(axis=1)[is_known],
    named_by_baseline=baseline.logits.argmax(axis=1)[is_known],
    named_by_controls=by_controls,
    embedded=Embedded(dataset, held_out[some], own_embeddings[some]),
    left_out=left_out,
  )


def _find_traits(run: Run, dataset: Dataset) -> Traits:
  """For a run of an earlier format, from its data if that can still be found."""
  try:
    own = dataset if run.is_of(dataset) else run.open_dataset()
  except WipidError:
    return {}
  sittings = list_sittings(own.segments, (*run.split.train, *run.split.validation))
  return summarise_training(own, own.windows(run.split.train)) | {"sittings": sittings}


def _relate_sessions(
  identifier: RunIdentifier, traits: Traits, dataset: Dataset, known: Windows
) -> Sessions:
  run = identifier.record.run
  is_own_data = run.is_of(dataset)
  if is_own_data and run.split.kind == "time":
    return "same"
  segments = (dataset.segments[index] for index in known.segment)
  people = (identifier.people[index] for index in known.person)
  tested = {(p, s.session, s.minute) for p, s in zip(people, segments, strict=True)}
  fitted = traits.get("sittings", np.zeros(0))
  return relate_sessions(np.array([*tested]), fitted, is_own_data=is_own_data)


def _offered(run: Run, identifier: Identifier, dataset: Dataset) -> Windows:
  if not dataset.is_labelled:
    raise WipidError(f"{dataset.name} has no labels to score. Use `wipid embed`.")
  if not run.is_of(dataset):
    identifier.requirements.check_shape(dataset.input_shape, dataset.name)
    dataset.check_fits(identifier.profile)
    is_timed = identifier.needs.time and identifier.profile.lowest_rate_hz
    if is_timed and not any(segment.rate_hz for segment in dataset.segments):
      raise WipidError(
        f"{dataset.name} has no clock, but the model reads the packets' times. "
        "Convert captures that hold them."
      )
    return dataset.windows()
  if not run.split.test:
    raise WipidError(
      f"{run.name} was trained with `split='none'`, so it has no test part. "
      "Give `dataset=` with other recordings."
    )
  return dataset.windows(run.split.test)


def _unseen(
  hashes: np.ndarray, windows: Windows, dataset: Dataset, gallery: Gallery | None
) -> tuple[Windows, tuple[str, ...]]:
  known, notes = {"training saw": hashes}, []
  if gallery:
    enrolled = [each.hashes for each in gallery.enrolments]
    known["were enrolled"] = np.concatenate(enrolled)
    notes += [] if all(map(len, enrolled)) else [_OLD_GALLERY]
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


def find_entries(gallery: Gallery, dataset: Dataset, windows: Windows) -> np.ndarray:
  """Each window's entry of the gallery, or -1."""
  found = [gallery.find(name) for name in dataset.people]
  return np.array([-1 if entry is None else entry for entry in found])[windows.person]
