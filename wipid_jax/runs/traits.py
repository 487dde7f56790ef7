"""What the controls see of some windows. A run keeps those of its training part.

Axes: N windows, C channels, F features.
"""

import jax
import jax.numpy as jnp
import numpy as np

from wipid_jax.batch import Batch, Needs
from wipid_jax.data import Dataset, Segment, Windows
from wipid_jax.models.frontends import amplitude
from wipid_jax.models.motion import motion
from wipid_jax.models.profiles import normalise_gain
from wipid_jax.runs.model_folder import Traits
from wipid_jax.training.feed import Feeder

_MOST_WINDOWS = 3000  # For each part that a control is fitted to or measured on.


def choose_some(windows: Windows) -> np.ndarray:
  """Indices of a few thousand at most, evenly spread, with some of everyone's."""
  _, firsts = np.unique(windows.person, return_index=True)
  evenly = np.arange(0, len(windows), len(windows) // _MOST_WINDOWS + 1)
  return np.union1d(firsts, evenly)


def measure_traits(dataset: Dataset, windows: Windows) -> Traits:
  """`person` `[N]`, and `mean_profile`, `motion` and `setup`, each `[N, F]`."""
  feeder = Feeder(dataset, Needs(time=True), resident=False)
  profile, moving, gain = feeder.map(_measure, windows.start)
  loggers = np.array([_describe_logger(segment) for segment in dataset.segments])
  return {
    "person": windows.person,
    "mean_profile": profile,
    "motion": moving,
    "setup": np.c_[loggers[windows.segment], gain],
  }


def _measure(_: None, __: None, batch: Batch) -> tuple[jax.Array, ...]:
  x = amplitude(batch)
  profile, gain = normalise_gain(x).mean(axis=1), jnp.abs(x).mean(axis=(1, 2))
  return profile, motion(batch)[:, 0], gain


def _describe_logger(segment: Segment) -> list[float]:
  settings = segment.rate_hz, segment.bandwidth, segment.streams, *segment.antennas
  return [value or 0 for value in settings]


def summarise_training(dataset: Dataset, train: Windows) -> Traits:
  return measure_traits(dataset, train[choose_some(train)])
