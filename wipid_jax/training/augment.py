"""Random changes to a batch, on the device.

Axes: B batch, A antennas, S subcarriers, T packets, C channels.
"""

import jax
import jax.numpy as jnp

from wipid_jax.config import AugmentConfig
from wipid_jax.models import Recogniser, Variables, transform


def resample(key: jax.Array, windows: jax.Array) -> jax.Array:
  """Redraws the packets of `[B, A, S, T]` with replacement, in their order."""
  batch, _, _, length = windows.shape
  drawn = jnp.sort(jax.random.randint(key, (batch, length), 0, length))
  packets = windows.transpose(0, 3, 1, 2)[jnp.arange(batch)[:, None], drawn]
  return packets.transpose(0, 2, 3, 1)


def augmented_input(
  config: AugmentConfig,
  recogniser: Recogniser,
  fitted: Variables,
  key: jax.Array,
  windows: jax.Array,
) -> jax.Array:
  """The network's input for raw training windows `[B, A, S, T]`."""
  resample_key, offset_key = jax.random.split(key)
  if config.resample:
    windows = resample(resample_key, windows)
  x = recogniser.network_input(fitted, transform.prepare(recogniser.input, windows))
  if config.offset:
    x += config.offset * jax.random.normal(offset_key, x[..., :1].shape)
  return x
