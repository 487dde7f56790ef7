"""The multi-scale feature extractor (Sections 4.3, 4.4). Features are `[B, T, C]`."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from wipid_jax.models import products
from wipid_jax.models.layers import (
  SILENT,
  Conv,
  DepthwiseKernel,
  batch_norm,
  count_channels,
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
    count_channels(x, self)
    return batch_norm(dense(x, self.features, "dense", bias=False), "norm", train=train)


class PConv(nn.Module):
  """Eq. 5: a k3 convolution of the first quarter of the channels; the rest pass."""

  @nn.compact
  def __call__(self, x: jax.Array) -> jax.Array:
    quarter = max(count_channels(x, self) // 4, 1)
    convolved = Conv(quarter, 3, name="conv")(x[..., :quarter])
    return jnp.concatenate([convolved, x[..., quarter:]], axis=-1)


class MixConv(nn.Module):
  """Eq. 6: depthwise convolutions, one size for each group of channels.

  Attributes:
    sizes: The odd kernel size of each group. Where the channels do not divide evenly,
      the first groups have one more.
  """

  sizes: tuple[int, ...] = (3, 5, 7, 9)

  @nn.compact
  def __call__(self, x: jax.Array) -> jax.Array:
    channels = count_channels(x, self)
    sizes = self.sizes[:channels]
    groups = np.array_split(np.arange(channels), len(sizes))
    # Padded to one size, the kernels make one convolution, which compiles faster.
    kernels = []
    for size, group in zip(sizes, groups, strict=True):
      kernel = DepthwiseKernel(size, name=f"k{size}")(len(group))
      padding = (max(sizes) - size) // 2
      kernels.append(jnp.pad(kernel, ((padding, padding), (0, 0), (0, 0))))
    return products.depthwise(x, jnp.concatenate(kernels, axis=-1).astype(x.dtype))


class Star(nn.Module):
  """The star operation: the product of two wider projections, projected back.

  Attributes:
    expansion: How many times wider than the input they are.
  """

  expansion: int = 2

  @nn.compact
  def __call__(self, x: jax.Array) -> jax.Array:
    channels = count_channels(x, self)
    gate = nn.relu6(dense(x, self.expansion * channels, "gate"))
    value = dense(x, self.expansion * channels, "value")
    return dense(gate * value, channels, "out", init=SILENT)


def eca_kernel_size(channels: int, gamma: int = 2, b: int = 1) -> int:
  """Eq. 10: `(log2(C) + b) / gamma`, rounded up to an odd number."""
  return math.ceil((math.log2(channels) + b) / gamma) | 1


class StdPoolECA(nn.Module):
  """Eq. 8: efficient channel attention, on each channel's deviation over time.

  A convolution across the channels scores each of them. Given one input, it gates the
  channels by the sigmoid of their scores. Given several branches of one shape, it
  scores their sum (Eq. 7) once for each, and adds them up by the scores' softmax.

  Attributes:
    pool: How a channel is summed up over time: std, mean or max.
  """

  pool: str = "std"

  @nn.compact
  def __call__(self, x: jax.Array, *others: jax.Array) -> jax.Array:
    size, branches = eca_kernel_size(count_channels(x, self)), (x, *others)
    summary = POOLS[self.pool](sum(others, x))
    scores = Conv(len(branches), size, name="eca")(summary[..., None])
    weights = nn.softmax(scores) if others else nn.sigmoid(scores)
    first, *rest = (weights[:, None, :, n] * each for n, each in enumerate(branches))
    return sum(rest, first)


class Fusion(nn.Module):
  """Eqs. 7 and 8: `StdPoolECA` weighs two branches of one shape, channel by channel.

  Attributes:
    pool: As in `StdPoolECA`, or none for the plain mean of the branches.
  """

  pool: str = "std"

  @nn.compact
  def __call__(self, local: jax.Array, global_: jax.Array) -> jax.Array:
    count_channels(local, self)
    if self.pool == "none":
      return (local + global_) / 2
    attention = StdPoolECA(self.pool)
    nn.share_scope(self, attention)
    return attention(local, global_)


class Downsample(nn.Module):
  """Eq. 9: halves the length and widens to `features` channels."""

  features: int

  @nn.compact
  def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
    count_channels(x, self)
    x = Conv(self.features, 3, stride=2, name="conv")(x)
    return batch_norm(x, "norm", train=train)


class Stage(nn.Module):
  """One of the N iterations: a local and a global branch, fused and downsampled.

  It maps `[B, T, C]` to `[B, ceil(T / 2), features]`.

  Attributes:
    pool: As in `Fusion`.
    pconv: Whether the local branch has its convolution.
    mixconv: Whether the global branch has its convolution.
    star: Whether each branch has its star operation.
  """

  features: int
  pool: str = "std"
  pconv: bool = True
  mixconv: bool = True
  star: bool = True

  @nn.compact
  def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
    count_channels(x, self)

    def branch(convolved: jax.Array, name: str) -> jax.Array:
      if not self.star:
        return x + batch_norm(convolved, f"{name}_norm", train=train, init=SILENT)
      normed = batch_norm(convolved, f"{name}_norm", train=train)
      return x + Star(name=f"{name}_star")(normed)

    local = branch(PConv(name="pconv")(x) if self.pconv else x, "local")
    global_ = branch(MixConv(name="mixconv")(x) if self.mixconv else x, "global")
    fused = Fusion(self.pool, name="fusion")(local, global_)
    return Downsample(self.features, name="downsample")(fused, train=train)
