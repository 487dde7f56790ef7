"""Galleries and embeddings whose cosines are known."""

import numpy as np

from wipid_jax import Gallery
from wipid_jax.identity.calibration import Calibration
from wipid_jax.identity.enrolment import Enrolment, Summary
from wipid_jax.identity.matching import Matcher


def gallery_of(names, centroids, spread=0.4):
  summaries = [Summary(9, spread, 9)] * len(names)
  enrolments = map(Enrolment.of_mean, names, np.asarray(centroids, float), summaries)
  return Gallery("", len(centroids[0]), tuple(enrolments))


def at_distance(distance):
  """An embedding so far from the first axis."""
  return np.array([1 - distance, 0, 0, np.sqrt(1 - (1 - distance) ** 2)])


def matcher(centroids=None, **options):
  """Of `a`, `b` and the empty room along three axes, with a threshold of 0.6."""
  centroids = np.eye(4)[:3] if centroids is None else centroids
  calibration = Calibration(0.4, separation=1.0, limit=1.0)
  return Matcher(gallery_of(("a", None, "b"), centroids), calibration, **options)
