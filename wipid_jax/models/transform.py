"""Raw amplitudes to a network's input. It is part of the model, and runs under jit.

Axes: B batch, A antennas, S subcarriers, T packets, C = A * S channels.
"""

import jax
import jax.numpy as jnp
import numpy as np

from wipid_jax.config import InputConfig
from wipid_jax.models.layers import channels_last

Arrays = dict[str, jax.Array]


def exact_dot(a: jax.Array, b: jax.Array) -> jax.Array:
  """In full float32: whitening magnifies what an accelerator would round away."""
  return jnp.matmul(a, b, precision="highest")


def normalise_gain(x: jax.Array) -> jax.Array:
  """Divides each packet of `[B, T, C]` by its mean, undoing the radio's gain steps."""
  gain = jnp.abs(x).mean(axis=-1, keepdims=True)
  return x / jnp.where(gain > 0, gain, 1)


def moving_average(x: jax.Array, width: int) -> jax.Array:
  """Smooths `[B, T, C]` over time, repeating the first and the last packet."""
  length = x.shape[1]
  x = jnp.pad(x, ((0, 0), (width // 2, (width - 1) // 2), (0, 0)), mode="edge")
  return (
    sum((x[:, shift : shift + length] for shift in range(1, width)), x[:, :length])
    / width
  )


def butterworth(x: jax.Array, cutoff: float) -> jax.Array:
  """A fifth-order low-pass of `[B, T, C]`, run forwards and backwards."""
  from scipy import signal  # Slow to import, and only two baselines filter.

  length = x.shape[1]
  sections = signal.butter(5, cutoff, output="sos")
  # The filter is linear, so what it does to the identity is its matrix.
  matrix = signal.sosfiltfilt(sections, np.eye(length), 0, padlen=min(18, length - 1))
  return exact_dot(jnp.asarray(matrix, x.dtype), x)


def shorten(x: jax.Array, max_length: int) -> jax.Array:
  """Averages equal runs of packets of `[B, T, C]` into at most `max_length` steps."""
  batch, length, channels = x.shape
  run = -(-length // max_length)
  steps = length // run
  return x[:, : steps * run].reshape(batch, steps, run, channels).mean(axis=2)


def prepare(config: InputConfig, windows: jax.Array) -> jax.Array:
  """The steps that need no fitting: `[B, A, S, T]` to `[B, T', C]`."""
  x = channels_last(windows).astype(jnp.float32)
  if config.normalise_gain:
    x = normalise_gain(x)
  if config.smoothing > 1:
    x = moving_average(x, config.smoothing)
  if config.lowpass:
    x = butterworth(x, config.lowpass)
  return shorten(x, config.max_length) if config.max_length else x


def project(fitted: Arrays, x: jax.Array) -> jax.Array:
  """Subtracts `offset` from the last axis and applies `scale`, a vector or a matrix."""
  x, scale = x - fitted["offset"], fitted["scale"]
  return x * scale if scale.ndim == 1 else exact_dot(x, scale)
