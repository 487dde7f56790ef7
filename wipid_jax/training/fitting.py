"""The parts of a model that are fitted in closed form, on the training part.

Axes: N windows, C channels, F features, K people.
"""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np

from wipid_jax.config import InputConfig
from wipid_jax.data import Windows
from wipid_jax.feed import Feed, Feeder, gathered
from wipid_jax.models import Recogniser, Variables, transform
from wipid_jax.training import discriminants

# Whitening leaves directions with under this share of the average variance small.
_WHITENING_FLOOR = 0.1
_PACKETS_FOR_COVARIANCE = 50_000


def fit_closed_form(
  recogniser: Recogniser, feeder: Feeder, train: Windows, validation: Windows
) -> Variables:
  """The `scaling` and `statistics` that the recogniser needs, as float32 arrays."""
  fitted = {}
  if recogniser.has_network:
    fitted["scaling"] = _fit_scaling(recogniser.input, feeder, train)
  if recogniser.statistics_share:

    def labelled(windows: Windows) -> discriminants.Labelled:
      features = feeder.map(_statistics, recogniser, start=windows.start)
      return features.astype(np.float64), windows.person

    people = recogniser.num_people
    if recogniser.model.name == "lda":
      fitted["statistics"] = discriminants.fit_lda(*labelled(train), people)
    elif recogniser.model.name in ("svm", "wipin"):
      fitted["statistics"] = discriminants.fit_svm(
        labelled(train), labelled(validation), people
      )
    else:
      dense = _overlapping(train, feeder.dataset.window)
      fitted["statistics"] = discriminants.fit_whitening(
        *labelled(dense), dense.session, people, len(train)
      )
  return jax.tree.map(lambda array: np.asarray(array, np.float32), fitted)


def _overlapping(windows: Windows, length: int) -> Windows:
  """Four windows for each, a quarter apart, as far as their ranges allow."""
  windows = windows[np.repeat(np.arange(len(windows)), 4)]
  start = np.minimum(
    windows.start + np.arange(len(windows)) % 4 * length // 4, windows.last
  )
  _, distinct = np.unique(start, return_index=True)
  return dataclasses.replace(windows, start=start)[distinct]


@functools.partial(jax.jit, static_argnums=0)
def _statistics(recogniser: Recogniser, feed: Feed, staged: jax.Array) -> jax.Array:
  return gathered(recogniser.statistics(feed.windows(staged)))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _summary(config: InputConfig, samples: int, feed: Feed, staged: jax.Array) -> Any:
  """Each window's lowest and highest value by channel, and a few packets."""
  x = transform.prepare(config, feed.windows(staged))
  sample = x[:, :: max(x.shape[1] // samples, 1)]
  return gathered((x.min(axis=1), x.max(axis=1), sample))


def _fit_scaling(config: InputConfig, feeder: Feeder, train: Windows) -> Variables:
  """`offset` and `scale` for `transform.project`."""
  samples = -(-_PACKETS_FOR_COVARIANCE // len(train))
  low, high, packets = feeder.map(_summary, config, samples, start=train.start)
  packets = packets.reshape(-1, packets.shape[-1]).astype(np.float64)
  if config.scaling == "minmax":
    offset = low.min(axis=0)
    scale = 1 / discriminants.nonzero(high.max(axis=0) - offset)
  else:
    offset = packets.mean(axis=0)
    scale = _standardising(config, packets - offset)
  return {"offset": offset, "scale": scale}


def _standardising(config: InputConfig, centred: np.ndarray) -> np.ndarray:
  """A vector `[C]` or a matrix that gives packets a mean variance of one."""
  scale = 1 / discriminants.nonzero(centred.std(axis=0))
  if config.scaling == "standard":
    return scale
  correlation = (centred * scale).T @ (centred * scale) / len(centred)
  if config.scaling == "pca":
    rotation = np.linalg.eigh(correlation).eigenvectors[:, ::-1][:, : config.components]
  else:
    floor = _WHITENING_FLOOR * np.eye(len(scale))
    rotation = discriminants.matrix_power(correlation + floor, -0.5)
  matrix = scale[:, None] * rotation
  return matrix / ((centred @ matrix).std() or 1)
