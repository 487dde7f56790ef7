"""A window's mean profile, in NumPy or under `jax.jit`.

This file imports no JAX, so that a gallery without a run starts quickly.
Axes: B batch, A antennas, S subcarriers, T packets, C channels.
"""

from wipid_jax.base.errors import WipidError
from wipid_jax.batch import Array

TINY = 1e-9  # Under a root or a divisor, it keeps gradients finite on flat input.


def channels_last(windows: Array) -> Array:
  """Turns windows into features.

  Args:
    windows: `[B, A, S, T]`.

  Returns:
    `[B, T, A * S]`.
  """
  if windows.ndim != 4:
    raise WipidError(
      "Expected windows [batch, antennas, subcarriers, packets], but got "
      f"{list(windows.shape)}. Give an axis of length one for any that is missing."
    )
  batch, antennas, subcarriers, length = windows.shape
  return windows.reshape(batch, antennas * subcarriers, length).swapaxes(1, 2)


def channels_first(x: Array, antennas: int) -> Array:
  """The inverse of `channels_last`: `[B, T, A * S]` to `[B, A, S, T]`."""
  batch, length, channels = x.shape
  return x.swapaxes(1, 2).reshape(batch, antennas, channels // antennas, length)


def normalise_gain(x: Array) -> Array:
  """Divides each packet of `[B, T, C]` by its mean, undoing the radio's gain steps."""
  gain = abs(x).mean(axis=-1, keepdims=True)
  return x / x.__array_namespace__().where(gain > 0, gain, 1)


def weigh_packets(x: Array) -> Array:
  """`[B, T, C]` to weights `[B, 1, T]` that are lower for packets far from the mean.

  A Student-t fit by three rounds of reweighting: real logs hold stray packets, and
  a few of them would otherwise decide a window's statistics.
  """
  # Weighted sums over time are matrix products: written as `sum(weight * x)`, XLA's
  # CPU fusions in jax 0.10 give wrong values for batches of long windows.
  weight = x.__array_namespace__().full_like(x[:, None, :, 0], 1 / x.shape[1])
  x = x - weight @ x  # So that the sum below loses no digits.
  squares = (x * x).mean(axis=2)[:, None]
  for _ in range(3):
    mean = weight @ x
    across = (mean * mean).sum(axis=2, keepdims=True) - 2 * mean @ x.swapaxes(1, 2)
    distance = abs(squares + across / x.shape[2])
    typical = (weight * distance).sum(axis=2, keepdims=True)
    weight = 1 / (distance / (typical + TINY) + 0.5)
    weight /= weight.sum(axis=2, keepdims=True)
  return weight


def average_profile(windows: Array) -> Array:
  """Amplitudes `[B, A, S, T]` to their weighted mean without the gain, `[B, C]`."""
  x = normalise_gain(channels_last(windows).astype("float32"))
  return (weigh_packets(x) @ x)[:, 0]
