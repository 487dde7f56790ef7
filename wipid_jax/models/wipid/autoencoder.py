"""The convolutional autoencoder of the paper's Table 1. Features are `[B, T, C]`."""

import jax
from flax import linen as nn

from wipid_jax.models.layers import SILENT, Conv, ConvTranspose, batch_norm, dense


class ResidualBlock(nn.Module):
  """Two k3 convolutions with BatchNorm, added to the input."""

  @nn.compact
  def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
    channels = x.shape[-1]
    y = nn.relu(batch_norm(Conv(channels, 3, name="conv1")(x), "norm1", train=train))
    y = batch_norm(
      Conv(channels, 3, name="conv2")(y), "norm2", train=train, init=SILENT
    )
    return nn.relu(x + y)


class ChannelAttention(nn.Module):
  """Squeeze-and-excitation: gates each channel by the window's channel means."""

  reduction: int = 16

  @nn.compact
  def __call__(self, x: jax.Array) -> jax.Array:
    channels = x.shape[-1]
    hidden = dense(x.mean(axis=1), max(channels // self.reduction, 1), "squeeze")
    return x * nn.sigmoid(dense(nn.relu(hidden), channels, "excite"))[:, None]


class Autoencoder(nn.Module):
  """Encodes to a quarter of the length, and decodes back to the input's shape."""

  widths: tuple[int, ...] = (128, 256)

  @nn.compact
  def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
    _, length, channels = x.shape
    outer, inner = self.widths

    def activated(layer: nn.Module, x: jax.Array) -> jax.Array:
      return nn.relu(batch_norm(layer(x), f"{layer.name}_norm", train=train))

    x = activated(Conv(outer, 7, stride=2, name="encode1"), x)
    x = activated(Conv(inner, 5, stride=2, name="encode2"), x)
    x = ResidualBlock(name="block1")(x, train=train)
    x = ChannelAttention(name="attention")(x)
    x = ResidualBlock(name="block2")(x, train=train)
    x = activated(ConvTranspose(outer, 5, name="decode1"), x)
    x = activated(ConvTranspose(channels, 7, name="decode2"), x)
    return x[:, :length]
