"""Finds the scores that strangers get, from the training and validation parts."""

import dataclasses
from pathlib import Path

import numpy as np

from wipid_jax import devices
from wipid_jax.data import Windows
from wipid_jax.identity.calibration import Calibration, impostor_scores
from wipid_jax.identity.gallery import Gallery
from wipid_jax.models import Variables
from wipid_jax.training.loop import Job

# With fewer, a model of some of them is too unlike the model of all.
_FEWEST_TO_CROSS_FIT = 6


def embed(job: Job, variables: Variables, windows: Windows) -> np.ndarray:
  """`[N, D]`."""
  variables = devices.replicate(variables)
  outputs = job.feeder.outputs(job.recogniser, variables, windows.start)
  return np.asarray(outputs.embedding)


def calibrate(
  job: Job, variables: Variables, gallery: Gallery, folder: Path, *, progress: bool
) -> Calibration:
  """Impostor scores for the model that `job` gave, whose people are `gallery`.

  A network pushes the people it trains on apart, so they pass for one another less
  often than strangers pass for them. Cross-fitting leaves out each group of people
  in turn, and scores them. Its checkpoints go into `folder`.
  """
  people = len(gallery.people)
  count = min(job.config.calibration.folds, people)
  if count > 1 and people >= _FEWEST_TO_CROSS_FIT:
    group = np.random.default_rng(job.seed).permutation(people) % count
    folds = [
      _as_strangers(
        job,
        group == fold,
        folder / str(fold),
        f"calibrating {fold + 1}/{count}" if progress else None,
      )
      for fold in range(count)
    ]
    # A warm start may have met any of them.
    return Calibration.join(folds, people, unseen=job.warm_start is None)
  probes = job.validation
  scores = impostor_scores(
    embed(job, variables, probes), probes.person, probes.recording, gallery.centroids
  )
  return Calibration(scores, len(np.unique(probes.person)), unseen=False)


def _as_strangers(
  job: Job, held_out: np.ndarray, folder: Path, label: str | None
) -> dict[int, np.ndarray]:
  """Scores of the people in the mask `held_out`, under a model of the others."""
  train, validation = (
    part[~held_out[part.person]] for part in (job.train, job.validation)
  )
  epoch_windows = int(job.config.train.epoch_windows * np.mean(~held_out))
  stand_in = dataclasses.replace(
    job,
    config=job.config.updated({"train.epoch_windows": epoch_windows}),
    train=train,
    validation=validation if len(validation) else train,
  )
  variables, _ = stand_in.fit(folder, label)
  embeddings = embed(job, variables, job.train)
  people = job.feeder.dataset.people
  centroids = Gallery.of("", people, embeddings, job.train.person).centroids
  own = held_out[job.train.person]
  probes = job.train[own]
  return impostor_scores(embeddings[own], probes.person, probes.recording, centroids)
