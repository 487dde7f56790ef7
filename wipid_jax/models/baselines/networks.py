"""The networks that the paper compares with (Tables 4 and 5), run along time.

The paper gives no sizes, so each is its family's smallest usual member.
Features are `[B, T, C]`.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from wipid_jax.models.classifier import Classifier
from wipid_jax.models.layers import SILENT, Conv, batch_norm, dense
from wipid_jax.models.wipid.blocks import PConv


def _normed(layer: nn.Module, x: jax.Array, train: bool, **options: Any) -> jax.Array:
  return batch_norm(layer(x), f"{layer.name}_norm", train=train, **options)


# jax2onnx converts neither Flax's pools nor `lax.pad` for a batch of any size.
def _max_pool(x: jax.Array) -> jax.Array:
  """The largest of three steps, at every second step."""
  x = jnp.concatenate([x[:, :1], x, x[:, -1:]], axis=1)
  return jnp.maximum(jnp.maximum(x[:, :-2:2], x[:, 1:-1:2]), x[:, 2::2])


def _average_pool(x: jax.Array) -> jax.Array:
  """The mean of each two steps. An odd last one is paired with zero."""
  if x.shape[1] % 2:
    x = jnp.concatenate([x, jnp.zeros_like(x[:, :1])], axis=1)
  return (x[:, ::2] + x[:, 1::2]) / 2


def _stem(x: jax.Array, train: bool) -> jax.Array:
  """How ResNet and DenseNet begin: 64 channels at a quarter of the length."""
  return _max_pool(nn.relu(_normed(Conv(64, 7, stride=2, name="stem"), x, train)))


class Transformer(Classifier):
  """Four pre-norm encoder layers, 128 wide, on a token for every four packets."""

  def embed(self, x: jax.Array, train: bool) -> jax.Array:
    x = Conv(128, 5, stride=4, name="tokens")(x)
    angles = np.arange(x.shape[1])[:, None] / 10_000 ** (np.arange(64) / 64)
    x += jnp.asarray(np.hstack([np.sin(angles), np.cos(angles)]), x.dtype)
    for layer in range(4):
      y = nn.LayerNorm(dtype=x.dtype, name=f"attention{layer}_norm")(x)
      x += nn.MultiHeadAttention(
        4, dtype=x.dtype, out_kernel_init=SILENT, name=f"attention{layer}"
      )(y)
      y = nn.LayerNorm(dtype=x.dtype, name=f"mlp{layer}_norm")(x)
      y = nn.gelu(dense(y, 512, f"mlp{layer}_in"))
      x += dense(y, 128, f"mlp{layer}_out", init=SILENT)
    return nn.LayerNorm(name="norm")(x).mean(axis=1)


class ResNet18(Classifier):
  """Four stages of two basic blocks."""

  def embed(self, x: jax.Array, train: bool) -> jax.Array:
    x = _stem(x, train)
    for block, width in enumerate((64, 64, 128, 128, 256, 256, 512, 512)):
      stride = 1 if width == x.shape[-1] else 2
      y = nn.relu(_normed(Conv(width, 3, stride, name=f"block{block}_in"), x, train))
      y = _normed(Conv(width, 3, name=f"block{block}_out"), y, train, init=SILENT)
      if stride == 2:
        x = _normed(Conv(width, 1, stride, name=f"block{block}_skip"), x, train)
      x = nn.relu(x + y)
    return x.mean(axis=1)


class FasterNet(Classifier):
  """FasterNet-T0: 40 to 320 channels, in stages of 1, 2, 8 and 2 blocks."""

  def embed(self, x: jax.Array, train: bool) -> jax.Array:
    for stage, depth in enumerate((1, 2, 8, 2)):
      width, stride = 40 << stage, 2 if stage else 4
      merge = nn.Conv(
        width, (stride,), stride, use_bias=False, dtype=x.dtype, name=f"merge{stage}"
      )
      x = _normed(merge, x, train)
      for block in range(depth):
        name = f"stage{stage}_block{block}"
        y = dense(PConv(name=f"{name}_pconv")(x), 2 * width, f"{name}_in", bias=False)
        y = nn.gelu(batch_norm(y, f"{name}_norm", train=train))
        x += dense(y, width, f"{name}_out", bias=False, init=SILENT)
    return nn.gelu(dense(x.mean(axis=1), 1280, "neck", bias=False))


class DenseNet(Classifier):
  """DenseNet-BC: three blocks of four layers that each add 32 channels."""

  def embed(self, x: jax.Array, train: bool) -> jax.Array:
    def activated(x: jax.Array, name: str) -> jax.Array:
      return nn.relu(batch_norm(x, f"{name}_norm", train=train))

    x = _stem(x, train)
    for block in range(3):
      if block:
        name = f"transition{block}"
        x = dense(activated(x, name), x.shape[-1] // 2, name, bias=False)
        x = _average_pool(x)
      for layer in range(4):
        name = f"block{block}_layer{layer}"
        y = dense(activated(x, f"{name}_in"), 128, f"{name}_in", bias=False)
        y = Conv(32, 3, name=f"{name}_out")(activated(y, f"{name}_out"))
        x = jnp.concatenate([x, y], axis=-1)
    return activated(x, "last").mean(axis=1)


class Cnn(Classifier):
  """Four k5 convolutions of 32 to 128 channels, each pooled: after NeuralWave."""

  def embed(self, x: jax.Array, train: bool) -> jax.Array:
    for layer, width in enumerate((32, 64, 96, 128)):
      x = _max_pool(nn.relu(_normed(Conv(width, 5, name=f"conv{layer}"), x, train)))
    return x.mean(axis=1)
