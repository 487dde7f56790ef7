"""Statistics of how a window changes, without its static channel.

Lengths are shares of the window. For 10 s, the spectrum has segments of 3.3 s, and the
lags reach 1.2 s and 2.5 s. Axes: B batch, A antennas, S subcarriers, T packets,
C channels, F features.
"""

import jax
import jax.numpy as jnp
import numpy as np

from wipid_jax.batch import Batch
from wipid_jax.models.frontends import exact_dot, packet_times

_BANDS, _LAGS = 16, 12
_LONGEST_LAG, _LONGEST_RHYTHM = 0.12, 0.25
_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
_TINY = 1e-10


def motion(batch: Batch) -> jax.Array:
  """A spectrum, an autocorrelation, and the rhythm of the fast changes.

  Args:
    batch: Windows `[B, A, S, T]` with their times, which need not be even.

  Returns:
    One step of features, `[B, 1, F]`. Each is a mean over the channels.
  """
  x = _relative_change(batch)
  fast = x[..., 2:] - 2 * x[..., 1:-1] + x[..., :-2]
  energy = jnp.log(jnp.mean(fast**2, axis=1, keepdims=True) + _TINY)
  energy -= energy.mean(axis=2, keepdims=True)
  features = [
    _spectrum(x),
    _autocorrelation(x, _LONGEST_LAG),
    _autocorrelation(energy, _LONGEST_RHYTHM),
    jnp.quantile(energy[:, 0], np.array(_QUANTILES), axis=1).T,
  ]
  return jnp.concatenate(features, axis=1)[:, None]


def _relative_change(batch: Batch) -> jax.Array:
  """`[B, C, T]` at even times: without each antenna's gain and each channel's level."""
  count, _, _, length = batch.amplitude.shape
  x = _over_its_mean(jnp.asarray(batch.amplitude, jnp.float32), axis=2)
  time = packet_times(batch)
  even = time[:, -1:] * np.linspace(0, 1, length, dtype=np.float32)
  place = jax.vmap(jnp.interp, (0, 0, None))(even, time, np.arange(length, dtype="f"))
  before = jnp.minimum(place.astype(jnp.int32), length - 2)[:, None]
  x, share = x.reshape(count, -1, length), place[:, None] - before
  earlier, later = (jnp.take_along_axis(x, before + n, axis=2) for n in (0, 1))
  x = _over_its_mean(earlier + share * (later - earlier), axis=2)
  return x - x.mean(axis=2, keepdims=True)


def _over_its_mean(x: jax.Array, axis: int) -> jax.Array:
  level = jnp.abs(x).mean(axis=axis, keepdims=True)
  return x / jnp.where(level > 0, level, 1)


def _spectrum(x: jax.Array) -> jax.Array:
  """Welch's, in logarithmic bands less their mean; and then that mean."""
  length = x.shape[2] // 3
  starts = np.linspace(0, x.shape[2] - length, 5).astype(int)
  segments = jnp.stack([x[..., start : start + length] for start in starts], axis=2)
  segments -= segments.mean(axis=3, keepdims=True)
  bins = jnp.fft.rfft(segments * np.hamming(length).astype("f"))[..., 1:]
  power = jnp.mean(bins.real**2 + bins.imag**2, axis=(1, 2))
  numbers = np.arange(1, power.shape[1] + 1)
  band = np.digitize(numbers, np.geomspace(1, len(numbers) + 1, _BANDS + 1))
  member = band[:, None] == np.unique(band)
  bands = jnp.log(exact_dot(power, (member / member.sum(axis=0)).astype("f")) + _TINY)
  level = bands.mean(axis=1, keepdims=True)
  return jnp.concatenate([bands - level, level], axis=1)


def _autocorrelation(x: jax.Array, longest: float) -> jax.Array:
  """Of `[B, C, T]` with no mean, at lags up to the share `longest` of T."""
  lags = np.unique(np.linspace(1, max(longest * x.shape[2], 1), _LAGS).astype(int))
  # By the Wiener-Khinchin theorem. The padding keeps the end from meeting the start.
  length = x.shape[2]
  bins = jnp.fft.rfft(x, 2 * length)
  power = jnp.mean(bins.real**2 + bins.imag**2, axis=1)
  sums = jnp.fft.irfft(power)
  return sums[:, lags] / (length - lags) / (sums[:, :1] / length + _TINY)
