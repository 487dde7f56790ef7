"""The paper's network (Fig. 3)."""

import jax
import jax.numpy as jnp
from flax import linen as nn

from wipid_jax.config import ModelConfig
from wipid_jax.models.autoencoder import Autoencoder
from wipid_jax.models.blocks import PWConv, Stage
from wipid_jax.models.layers import channels_last, std_pool, unit
from wipid_jax.models.outputs import Outputs

# Cosines span too little for a softmax to be sure of anything.
COSINE_SCALE = 16.0


class WiPID(nn.Module):
  """Maps scaled amplitudes `[B, A, S, T]` to logits, embedding and reconstruction."""

  num_people: int
  config: ModelConfig = ModelConfig()

  @nn.compact
  def __call__(self, windows: jax.Array, *, train: bool) -> Outputs:
    config = self.config
    x = channels_last(windows).astype(config.dtype)
    reconstruction = None
    if config.autoencoder != "none":
      y = Autoencoder(config.autoencoder_widths, name="autoencoder")(x, train=train)
      if config.autoencoder == "residual":
        gate = self.param("autoencoder_gate", nn.initializers.zeros, (x.shape[-1],))
        y = x + gate.astype(x.dtype) * y
      x = y
      reconstruction = x.swapaxes(1, 2).reshape(windows.shape).astype(jnp.float32)

    x = PWConv(config.width, name="pwconv")(x, train=train)
    for index in range(config.stages):
      width = config.stage_widths[min(index, len(config.stage_widths) - 1)]
      x = Stage(width, config.fusion_pool, name=f"stage{index + 1}")(x, train=train)

    x = x.astype(jnp.float32)
    if config.head == "cosine":
      head = CosineHead(self.num_people, config.embedding_width, name="head")
      return Outputs(*head(x, train=train), reconstruction)
    embedding = x.mean(axis=1)
    logits = nn.Dense(self.num_people, name="head")(embedding)
    return Outputs(logits, embedding, reconstruction)


class CosineHead(nn.Module):
  """Logits `[B, K]` that are cosines, so that training shapes what a gallery compares.

  The embedding `[B, width]`, returned second, projects the mean and the deviation
  over time of features `[B, T, C]`.
  """

  num_people: int
  width: int

  @nn.compact
  def __call__(self, x: jax.Array, *, train: bool) -> tuple[jax.Array, jax.Array]:
    pooled = jnp.concatenate([x.mean(axis=1), std_pool(x)], axis=-1)
    embedding = nn.BatchNorm(
      not train, momentum=0.9, use_bias=False, use_scale=False, name="norm"
    )(nn.Dense(self.width, use_bias=False, name="project")(pooled))
    shape = (self.num_people, self.width)
    people = self.param("people", nn.initializers.normal(0.05), shape)
    return COSINE_SCALE * unit(embedding) @ unit(people).T, embedding
