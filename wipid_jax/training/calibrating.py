"""A run's people and its calibration, from the training and validation parts.

Axes: N windows, M gallery entries, D embedding.
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wipid_jax import devices
from wipid_jax.config import FEWEST_TO_CROSS_FIT, STATISTICS
from wipid_jax.data import Span, Windows, seen
from wipid_jax.identity.calibration import (
  Calibration,
  limit_without_strangers,
  separation_of,
  typical,
  usual_limit,
)
from wipid_jax.identity.enrolment import Enrolment, Summary, distance, spread_of, unit
from wipid_jax.identity.gallery import Gallery
from wipid_jax.identity.stored import weights_hash
from wipid_jax.models import Variables
from wipid_jax.training.loop import Job

_FEWEST_TO_MEASURE_LEEWAY, _MOST_LEEWAY = 4, 1.5
_MOST_PROBES = 2048


class _Embedded:
  """The training and validation windows of `job`, as one model sees them."""

  def __init__(self, job: Job, variables: Variables) -> None:
    self.job, self.model = job, weights_hash(variables)
    variables = devices.replicate(variables)
    self.train, self.validation = (
      np.asarray(job.feeder.outputs(job.model, variables, part.start).embedding)
      for part in (job.train, job.validation)
    )

  def gallery(self) -> Gallery:
    """A centroid for each session of each person."""
    train = self.job.train
    sittings = np.unique(np.c_[train.person, train.session], axis=0)
    enrolments = tuple(self._enrolment(*sitting) for sitting in sittings)
    return Gallery(self.model, self.train.shape[1], enrolments)

  def _enrolment(self, person: int, session: int) -> Enrolment:
    job, dataset = self.job, self.job.feeder.dataset
    own, held_out = (
      (part.person == person) & (part.session == session)
      for part in (job.train, job.validation)
    )
    mean, summary = self.train[own].mean(axis=0), Summary(int(own.sum()))
    if held_out.any():
      spread = float(np.median(distance(self.validation[held_out], mean)))
      summary = Summary(summary.windows, spread, int(held_out.sum()))
    elif summary.windows > 1:  # The fit has drawn these together, which errs strict.
      spread = spread_of(self.train[own], job.train.recording[own])
      summary = Summary(summary.windows, spread, summary.windows)
    windows = job.train[own]
    segments = (dataset.segments[index] for index in windows.segment)
    spans = set(
      map(Span, windows.segment, windows.first, windows.last + dataset.window)
    )
    return dataclasses.replace(
      Enrolment.of_mean(dataset.people[person], mean, summary),
      files=tuple(dict.fromkeys(segment.recording for segment in segments)),
      hashes=seen.sample_hashes(dataset, spans),
    )

  def enrolled(self, people: np.ndarray) -> Gallery:
    """These people as a user would enrol them: from one session, by their captures."""
    gallery, train = Gallery(self.model, self.train.shape[1]), self.job.train
    for person in people:
      own = train.person == person
      own &= train.session == train.session[own][-1]
      recordings = np.unique(train.recording[own])
      captures = [("", self.train[own & (train.recording == r)]) for r in recordings]
      gallery = gallery.with_captures(str(person), captures)
    return gallery

  def drift(self, spread: float) -> float:
    """`spread`, as a multiple of that among the held-out windows of one recording."""
    recording = self.job.validation.recording
    within = [
      spread_of(self.validation[own], recording[own])
      for each in np.unique(recording)
      if (own := recording == each).sum() > 1
    ]
    return max(spread / typical(np.array(within)), 1.0) if within else 1.0

  def calibration(self, gallery: Gallery) -> Calibration:
    """What needs no strangers."""
    spreads = np.array([group.spread for group in gallery.groups])
    if np.isnan(spreads).all():
      return Calibration(0.0, 1.0)
    spread = typical(spreads[np.isfinite(spreads)])
    separation = separation_of(gallery, np.where(np.isnan(spreads), spread, spreads))
    return Calibration(spread, separation, self.drift(spread))


def calibrate(
  job: Job, variables: Variables, folder: Path, *, progress: bool
) -> tuple[Gallery, Calibration]:
  """The people and the calibration of the model that `job` gave.

  A network pushes the people it trains on apart, so they pass for one another less
  often than strangers pass for them. Cross-fitting leaves out each group of people
  in turn, and scores them. Its checkpoints go into `folder`.
  """
  embedded = _Embedded(job, variables)
  gallery = embedded.gallery()
  calibration, people = embedded.calibration(gallery), len(gallery.people)
  count = min(job.config.calibration.folds, people)
  if count == 1 or people < FEWEST_TO_CROSS_FIT:
    return gallery, _without_strangers(job, calibration)
  group = np.random.default_rng(job.seed).permutation(people) % count
  folds = (
    _as_strangers(
      job,
      group == fold,
      folder / str(fold),
      f"calibrating {fold + 1}/{count}" if progress else None,
    )
    for fold in range(count)
  )
  to_trained, to_enrolled = map(_joined, zip(*folds, strict=True))
  leeway = 1.0
  if to_enrolled.shape[1] >= _FEWEST_TO_MEASURE_LEEWAY:
    leeway = usual_limit(to_enrolled) / (usual_limit(to_trained) or np.inf)
  return gallery, dataclasses.replace(
    calibration, ratios=to_trained, strangers=people, leeway=min(leeway, _MOST_LEEWAY)
  )


def _joined(folds: Sequence[np.ndarray]) -> np.ndarray:
  """As one `[N, M]`, of a size to store."""
  columns = min(fold.shape[1] for fold in folds)
  ratios = np.concatenate([fold[:, :columns] for fold in folds], dtype=np.float32)
  return ratios[:: -(-len(ratios) // _MOST_PROBES)]


def _without_strangers(job: Job, calibration: Calibration) -> Calibration:
  """Goes by how far apart people lie in their statistics, which no network bends."""
  config = (
    job.config.updated({"model.statistics": 1.0})
    if job.model.openness == 1
    else STATISTICS
  )
  plain = dataclasses.replace(
    job, config=config.updated({"model.encoder": None}), warm_start=None
  )
  embedded = _Embedded(plain, plain.fit()[0])
  statistics = embedded.calibration(embedded.gallery())
  separation = min(statistics.separation, calibration.separation)
  limit = limit_without_strangers(separation, job.model.openness)
  if job.model.openness == 1 and calibration.spread:
    # A stranger may match in the network's part, so its share of the spread is no room.
    limit *= min(job.model.share * statistics.spread / calibration.spread, 1)
  return dataclasses.replace(calibration, separation=separation, limit=limit)


def _as_strangers(
  job: Job, held_out: np.ndarray, folder: Path, label: str | None
) -> tuple[np.ndarray, np.ndarray]:
  """Ratios `[N, M]` of the people in the mask `held_out`, in a model of the others.

  The first are to everyone as a run stores them, the second to one another, enrolled.
  """

  def others(part: Windows) -> Windows:
    return part[~held_out[part.person]]

  train, validation = others(job.train), others(job.validation)
  if job.model.network and job.config.train.keep == "last":
    validation = validation[:1]  # It decides nothing, and takes a tenth of the time.
  epoch_windows = int(job.config.train.epoch_windows * np.mean(~held_out))
  stand_in = dataclasses.replace(
    job,
    config=job.config.updated({"train.epoch_windows": epoch_windows}),
    train=train,
    validation=validation if len(validation) else train,
    warm_start=None,  # It may have met any of them.
  )
  embedded = _Embedded(job, stand_in.fit(folder, label)[0])
  stored, strangers = embedded.gallery(), np.flatnonzero(held_out)
  calibration = dataclasses.replace(
    embedded.calibration(stored), strangers=len(held_out)
  )
  probes = held_out[job.train.person]

  def ratios(gallery: Gallery, people: np.ndarray) -> np.ndarray:
    scales = calibration.scales(gallery)
    scales = np.where(scales > 0, scales, calibration.spread + 1e-9)
    distances = 1 - unit(embedded.train[probes]) @ unit(gallery.centroids).T
    nearest = -gallery.best_by_entry(-np.maximum(distances, 0) / scales)
    is_other = people != job.train.person[probes, None]
    return nearest[is_other].reshape(len(nearest), len(people) - 1)

  everyone = np.arange(len(held_out))
  return ratios(stored, everyone), ratios(embedded.enrolled(strangers), strangers)
