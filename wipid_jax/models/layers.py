"""The layers that every network here is built from.

Each has the parameters and values of the stock Flax layer, and computes in the
dtype of its input. Features are `[B, T, C]`: batch, packets, channels.
"""

import jax
import jax.numpy as jnp
from flax import linen as nn
from flax.typing import Initializer

from wipid_jax.base.errors import WipidError
from wipid_jax.models import products

_LECUN = nn.initializers.lecun_normal()
# The last layer of a residual branch starts at zero, so that a deep network starts as a
# shallow one. Otherwise it learns slowly at the paper's rate, and overfits.
SILENT = nn.initializers.zeros


class Conv(nn.Module):
  """Bias-free convolution over time, padded `size // 2` on both sides."""

  features: int
  size: int
  stride: int = 1

  @nn.compact
  def __call__(self, x: jax.Array) -> jax.Array:
    kernel = self.param("kernel", _LECUN, (self.size, x.shape[-1], self.features))
    return products.conv(x, kernel.astype(x.dtype), self.stride)


class ConvTranspose(nn.Module):
  """Bias-free transposed convolution that doubles the length."""

  features: int
  size: int

  @nn.compact
  def __call__(self, x: jax.Array) -> jax.Array:
    kernel = self.param("kernel", _LECUN, (self.size, x.shape[-1], self.features))
    return products.conv_transpose(x, kernel.astype(x.dtype))


class DepthwiseKernel(nn.Module):
  """The kernel `[size, 1, C]` of a convolution that keeps the channels apart."""

  size: int

  @nn.compact
  def __call__(self, channels: int) -> jax.Array:
    return self.param("kernel", _LECUN, (self.size, 1, channels))


def dense(
  x: jax.Array,
  features: int,
  name: str,
  *,
  bias: bool = True,
  init: Initializer = _LECUN,
) -> jax.Array:
  """A pointwise layer inside the calling module."""
  layer = nn.Dense(features, bias, x.dtype, kernel_init=init, name=name)
  # With two leading axes, XLA transposes whole arrays for the kernel's gradient.
  return layer(x.reshape(-1, x.shape[-1])).reshape(*x.shape[:-1], features)


def batch_norm(
  x: jax.Array, name: str, *, train: bool, init: Initializer = nn.initializers.ones
) -> jax.Array:
  """A BatchNorm inside the calling module. Its statistics stay in float32."""
  return nn.BatchNorm(
    not train, momentum=0.9, dtype=x.dtype, scale_init=init, name=name
  )(x)


def count_channels(x: jax.Array, block: nn.Module) -> int:
  """The C of features `[B, T, C]`. Any other shape is explained."""
  if x.ndim != 3 or 0 in x.shape[1:]:
    raise WipidError(
      f"{type(block).__name__} takes features [batch, packets, channels], but got "
      f"{list(x.shape)}. `wipid_jax.models.channels_last` makes them from windows "
      "[batch, antennas, subcarriers, packets]."
    )
  return x.shape[2]


def std_pool(x: jax.Array, epsilon: float = 1e-5) -> jax.Array:
  """Each channel's deviation over time, `[B, C]`.

  `epsilon` keeps the gradient finite on a flat channel.
  """
  return jnp.sqrt(jnp.var(x, axis=1) + epsilon)


def unit(x: jax.Array) -> jax.Array:
  """Scales the last axis to length one. Zero stays zero, with a finite gradient."""
  return x * jax.lax.rsqrt(jnp.sum(x * x, axis=-1, keepdims=True) + 1e-12)
