"""The multi-scale feature extractor (Sections 4.3, 4.4). Features are `[B, T, C]`."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import linen as nn

from wipid_jax.models.layers import (
  SILENT,
  Conv,
  DepthwiseConv,
  batch_norm,
  dense,
  std_pool,
)

POOLS: dict[str, Callable[[jax.Array], jax.Array]] = {
  "std": std_pool,
  "mean": lambda x: x.mean(axis=1),
  "max": lambda x: x.max(axis=1),
}


class PWConv(nn.Module):
  """Eq. 4: a pointwise projection to `features` channels, then BatchNorm."""

  features: int = 128

  @nn.compact
  def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
    return batch_norm(dense(x, self.features, "dense", bias=False), "norm", train=train)


class PConv(nn.Module):
  """Eq. 5: a k3 convolution of the first quarter of the channels; the rest pass."""

  @nn.compact
  def __call__(self, x: jax.Array) -> jax.Array:
    quarter = x.shape[-1] // 4
    convolved = Conv(quarter, 3, name="conv")(x[..., :quarter])
    return jnp.concatenate([convolved, x[..., quarter:]], axis=-1)


class MixConv(nn.Module):
  """Eq. 6: depthwise convolutions, one size for each equal group of channels."""

  sizes: tuple[int, ...] = (3, 5, 7, 9)

  @nn.compact
  def __call__(self, x: jax.Array) -> jax.Array:
    groups = jnp.split(x, len(self.sizes), axis=-1)
    mixed = [
      DepthwiseConv(size, name=f"k{size}")(group)
      for size, group in zip(self.sizes, groups, strict=True)
    ]
    return jnp.concatenate(mixed, axis=-1)


class Star(nn.Module):
  """The star operation: the product of two wider projections, projected back."""

  expansion: int = 2

  @nn.compact
  def __call__(self, x: jax.Array) -> jax.Array:
    channels = x.shape[-1]
    gate = nn.relu6(dense(x, self.expansion * channels, "gate"))
    value = dense(x, self.expansion * channels, "value")
    return dense(gate * value, channels, "out", init=SILENT)


def eca_kernel_size(channels: int, gamma: int = 2, b: int = 1) -> int:
  """Eq. 10: `(log2(C) + b) / gamma`, rounded up to an odd number."""
  return math.ceil((math.log2(channels) + b) / gamma) | 1


class Fusion(nn.Module):
  """Eqs. 7-8: StdPool-ECA weighs the two branches, channel by channel."""

  pool: str = "std"

  @nn.compact
  def __call__(self, local: jax.Array, global_: jax.Array) -> jax.Array:
    summary = POOLS[self.pool](local + global_)
    size = eca_kernel_size(summary.shape[-1])
    weights = nn.softmax(Conv(2, size, name="eca")(summary[..., None]))  # [B, C, 2]
    return weights[:, None, :, 0] * local + weights[:, None, :, 1] * global_


class Downsample(nn.Module):
  """Eq. 9: halves the length and widens to `features` channels."""

  features: int

  @nn.compact
  def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
    x = Conv(self.features, 3, stride=2, name="conv")(x)
    return batch_norm(x, "norm", train=train)


class Stage(nn.Module):
  """One of the N iterations: a local and a global branch, fused and downsampled."""

  features: int
  pool: str = "std"

  @nn.compact
  def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
    local = batch_norm(PConv(name="pconv")(x), "local_norm", train=train)
    local = x + Star(name="local_star")(local)
    global_ = batch_norm(MixConv(name="mixconv")(x), "global_norm", train=train)
    global_ = x + Star(name="global_star")(global_)
    fused = Fusion(self.pool, name="fusion")(local, global_)
    return Downsample(self.features, name="downsample")(fused, train=train)
