"""The parts of a model that are fitted in closed form, on the training part.

Axes: N windows, C channels, F features, K people.
"""

import dataclasses
from typing import Any

import jax
import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.batch import Batch
from wipid_jax.config import InputConfig
from wipid_jax.data import Windows
from wipid_jax.data.windows import find_starts
from wipid_jax.models import Model, Variables, discriminants
from wipid_jax.models.closed_form import ClosedForm
from wipid_jax.models.frontends import FrontEnd
from wipid_jax.models.model import NAMING
from wipid_jax.training.feed import Feeder

# Whitening leaves directions with under this share of the average variance small.
_WHITENING_FLOOR = 0.1
_SHARE_IN_DEFAULT = 0.75
# Of the whole dataset, so that folds share a compilation.
_PACKETS_FOR_COVARIANCE = 100_000


def fit_closed_form(
  model: Model, config: InputConfig, feeder: Feeder, train: Windows, validation: Windows
) -> Variables:
  """The `scaling` and `statistics` that the model needs, as float32 arrays."""
  fitted = {}
  if model.network:
    fitted["scaling"] = _fit_scaling(model.frontend, config, feeder, train)
  if model.closed_form:
    arrays = _fit_path(model.closed_form, feeder, train, validation)
    fitted["statistics"] = {"closed_form": arrays}
  return fitted


def fit_naming(
  model: Model, feeder: Feeder, train: Windows, validation: Windows
) -> Variables:
  """The statistics that turn strangers away, unless the embedding rests on them."""
  if model.closed_form == NAMING and model.share >= _SHARE_IN_DEFAULT:
    return {}
  return {"naming": {"whitened": _fit_path(NAMING, feeder, train, validation)}}


def _fit_path(
  part: ClosedForm, feeder: Feeder, train: Windows, validation: Windows
) -> Variables:
  def labelled(windows: Windows) -> discriminants.Labelled:
    dense = _overlapping(windows, feeder.dataset.window, part.overlap)
    features = _finite(feeder.map(_features, dense.start, part))
    return discriminants.Labelled(features, dense.person, dense.session, len(windows))

  known = labelled(train)
  held_out = labelled(validation) if len(validation) else known
  return _as_float32(part.fit(known, held_out, len(feeder.dataset.people)))


def _as_float32(fitted: Variables) -> Variables:
  return {name: np.asarray(array, np.float32) for name, array in fitted.items()}


def _finite(values: np.ndarray) -> np.ndarray:
  if not np.isfinite(values).all():
    raise WipidError(
      "The front end gives NaN or infinity for some training windows. Guard its "
      "logarithms and divisions: amplitudes and times can be zero."
    )
  return values.astype(np.float64)


def _overlapping(windows: Windows, length: int, count: int) -> Windows:
  """`count` windows for each, evenly spaced, as far as their ranges allow."""
  windows = windows[np.repeat(np.arange(len(windows)), count)]
  shift = np.resize(find_starts(2 * length - 1, length, count), len(windows))
  start = np.minimum(windows.start + shift, windows.last)
  _, distinct = np.unique(start, return_index=True)
  return dataclasses.replace(windows, start=start)[distinct]


def _features(part: ClosedForm, _: None, batch: Batch) -> jax.Array:
  return part.features(batch)


def _extremes(part: tuple[FrontEnd, int], _: None, batch: Batch) -> Any:
  """Each window's lowest and highest value by channel, and so many of its steps."""
  frontend, samples = part
  x = frontend(batch).astype(np.float32)
  return x.min(axis=1), x.max(axis=1), x[:, :: max(x.shape[1] // samples, 1)]


def stand_in_scaling(config: InputConfig, channels: int) -> Variables:
  """In the shapes that a fit gives, to trace a model without one."""
  columns = {"whiten": [channels], "pca": [min(config.components, channels)]}
  scale = np.ones([channels, *columns.get(config.scaling, [])], np.float32)
  return {"offset": np.zeros(channels, np.float32), "scale": scale}


def _fit_scaling(
  frontend: FrontEnd, config: InputConfig, feeder: Feeder, train: Windows
) -> Variables:
  """`offset` and `scale` for `frontends.project`."""
  samples = -(-_PACKETS_FOR_COVARIANCE // len(feeder.dataset.windows()))
  found = feeder.map(_extremes, train.start, (frontend, samples))
  low, high, packets = map(_finite, found)
  packets = packets.reshape(-1, packets.shape[-1])
  if config.scaling == "minmax":
    offset = low.min(axis=0)
    scale = 1 / discriminants.nonzero(high.max(axis=0) - offset)
  else:
    offset = packets.mean(axis=0)
    scale = _standardising(config, packets - offset)
  return _as_float32({"offset": offset, "scale": scale})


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
