"""Front ends after the gait systems of Table 4. Each removes the static channel.

Axes: B batch, T packets, C channels.
"""

import jax
import jax.numpy as jnp
import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.batch import Batch
from wipid_jax.models.frontends import amplitude, exact_dot, packet_times
from wipid_jax.models.profiles import normalise_gain

_STEP_BAND_HZ, _STRETCHES = (0.3, 2.0), 12
_BODY_HZ, _WAVEFORMS, _MOST_COEFFICIENTS = 10.0, 4, 80
_COMPONENTS, _HANN_PACKETS = 3, 9
_TINY = 1e-12


def moving_part(batch: Batch) -> jax.Array:
  """Gain-normalised amplitudes `[B, T, C]`, less each channel's mean."""
  x = normalise_gain(amplitude(batch))
  return x - x.mean(axis=1, keepdims=True)


def band_pass(x: jax.Array, seconds: jax.Array, low: float, high: float) -> jax.Array:
  """Filters `[B, T, C]` as Butterworth filters of order 2 do, run both ways.

  The packets count as evenly spread over `seconds` `[B]`, from the first to the last.
  """
  from scipy import fft

  length = x.shape[1]
  cosines = fft.dct(np.eye(length, dtype=np.float32), norm="ortho", axis=0)
  hz = np.arange(length) * (length - 1) / (2 * length) / seconds[:, None]
  gain = 1 / (1 + (hz / high) ** 4) * hz**4 / (hz**4 + low**4 + _TINY)
  return exact_dot(
    jnp.asarray(cosines.T), gain[..., None] * exact_dot(jnp.asarray(cosines), x)
  )


def principal_axes(x: jax.Array, count: int) -> jax.Array:
  """Each window's strongest directions in `[B, T, C]`, as columns `[B, C, count]`.

  Their sign gives each component a positive skew. Gradients treat them as fixed.
  """
  x = jax.lax.stop_gradient(x)
  _, vectors = jnp.linalg.eigh(exact_dot(x.swapaxes(1, 2), x))
  axes = vectors[..., ::-1][..., :count]
  skew = jnp.sum(exact_dot(x, axes) ** 3, axis=1, keepdims=True)
  return jnp.where(skew < 0, -axes, axes)


def steps(batch: Batch) -> jax.Array:
  """After WiWho: statistics of the 0.3-2 Hz band in 12 stretches, `[B, 12, 4]`.

  They are its power, its slope's power and its range, as logarithms, and its kurtosis.
  """
  x = band_pass(moving_part(batch), packet_times(batch)[:, -1], *_STEP_BAND_HZ)
  length = x.shape[1]
  starts = np.linspace(0, length - length // 4, _STRETCHES).astype(int)

  def statistics(part: jax.Array) -> jax.Array:
    power, slope = (
      jnp.mean(v**2, (1, 2)) + _TINY for v in (part, jnp.diff(part, axis=1))
    )
    reach = jnp.mean(part.max(axis=1) - part.min(axis=1), axis=1) + _TINY
    kurtosis = jnp.mean(part**4, (1, 2)) / power**2
    return jnp.stack([*map(jnp.log, (power, slope, reach)), kurtosis], axis=1)

  return jnp.stack([statistics(x[:, at : at + length // 4]) for at in starts], axis=1)


def wavelets(batch: Batch) -> jax.Array:
  """After FreeSense: four principal components under 10 Hz, `[B, T', 4]`.

  Each is its Daubechies D4 approximation, at the first level where T' is 80 or less.
  """
  try:
    import pywt
  except ImportError:
    raise WipidError(
      "This recipe needs an extra. In the checkout: pip install '.[gait]'"
    ) from None
  x = band_pass(moving_part(batch), packet_times(batch)[:, -1], 0, _BODY_HZ)
  # The transform is linear, so what it does to the identity is its matrix.
  matrix = np.eye(x.shape[1], dtype=np.float32)
  while len(matrix) > _MOST_COEFFICIENTS:
    matrix, _ = pywt.dwt(matrix, "db2", axis=0)
  return exact_dot(jnp.asarray(matrix), exact_dot(x, principal_axes(x, _WAVEFORMS)))


def denoised(batch: Batch) -> jax.Array:
  """After NeuralWave: `[B, T, C]`, from three principal components, smoothed."""
  x = moving_part(batch)
  axes, length = principal_axes(x, _COMPONENTS), x.shape[1]
  hann = np.hanning(_HANN_PACKETS + 2)[1:-1]
  matrix = sum(
    weight * np.eye(length, k=shift - _HANN_PACKETS // 2)
    for shift, weight in enumerate(hann / hann.sum())
  )
  smooth = exact_dot(jnp.asarray(matrix, x.dtype), exact_dot(x, axes))
  return exact_dot(smooth, axes.swapaxes(1, 2))
