"""The paper's network (Fig. 3)."""

import jax
import jax.numpy as jnp
from flax import linen as nn

from wipid_jax.base.errors import WipidError
from wipid_jax.batch import Outputs
from wipid_jax.config import ModelConfig
from wipid_jax.models.heads import head
from wipid_jax.models.layers import std_pool
from wipid_jax.models.profiles import channels_first, channels_last
from wipid_jax.models.variables import SOWN
from wipid_jax.models.wipid.autoencoder import Autoencoder
from wipid_jax.models.wipid.blocks import PWConv, Stage


class WiPID(nn.Module):
  """The paper's whole network, as a Linen module. The recipe `paper` trains it.

  Call it with `(windows, *, train)`, where the windows are amplitudes `[B, A, S, T]`
  that are scaled to between 0 and 1. It returns `Outputs`. With `train=True`, pass
  `mutable=["batch_stats"]` to `apply`.

  Attributes:
    num_people: The number of logits, K. With 0 there is no head.
    config: A `wipid_jax.config.ModelConfig`. By default it has the paper's sizes.
  """

  num_people: int
  config: ModelConfig = ModelConfig()

  @nn.compact
  def __call__(self, windows: jax.Array, *, train: bool) -> Outputs:
    self._require_scaled(windows)
    config, reconstruction = self.config, None
    x = channels_last(windows).astype(config.dtype)

    if config.autoencoder != "none":
      y = Autoencoder(config.autoencoder_widths, name="autoencoder")(x, train=train)
      reconstruction = channels_first(y.astype(jnp.float32), windows.shape[1])
      if config.autoencoder == "residual":
        gate = self.param("autoencoder_gate", nn.initializers.zeros, (x.shape[-1],))
        y = x + gate.astype(x.dtype) * y
      x = y

    x = PWConv(config.width, name="pwconv")(x, train=train)
    for index in range(config.stages):
      width = config.stage_widths[min(index, len(config.stage_widths) - 1)]
      parts = config.fusion_pool, config.pconv, config.mixconv, config.star
      x = Stage(width, *parts, name=f"stage{index + 1}")(x, train=train)

    embedding = self._pool(x.astype(jnp.float32), train)
    logits = head(embedding, config.head, self.num_people)
    return Outputs(logits, embedding, reconstruction)

  @nn.nowrap
  def _pool(self, x: jax.Array, train: bool) -> jax.Array:
    """`[B, T, C]` to `[B, D]`. A cosine head needs an embedding that is centred."""
    if self.config.head == "linear":
      return x.mean(axis=1)
    project = nn.Dense(self.config.embedding_width, use_bias=False, name="project")
    centre = nn.BatchNorm(
      not train, momentum=0.9, use_bias=False, use_scale=False, name="norm"
    )
    return centre(project(jnp.concatenate([x.mean(axis=1), std_pool(x)], axis=-1)))

  @nn.nowrap
  def _require_scaled(self, windows: jax.Array) -> None:
    if jnp.iscomplexobj(windows):
      raise WipidError("WiPID takes scaled amplitudes, so take `abs` of complex CSI.")
    # A `Model` shares its variables with its network, and has applied the scaling.
    is_in_a_model = self.scope is getattr(self.parent, "scope", None)
    if self.has_variable("scaling", "scale") and not is_in_a_model:
      raise WipidError(
        "These variables hold a run's `scaling`, which WiPID would ignore. Give them "
        "to `run.module`. Or give WiPID only their `params` and `batch_stats`, with "
        "`run.preprocess(windows)`."
      )


class WiPIDEncoder(nn.Module):
  """`WiPID` without its head: it maps `[B, T, C]` to an embedding `[B, D]`.

  It sows its `reconstruction` into the collection `outputs`.
  """

  config: ModelConfig = ModelConfig()

  @nn.compact
  def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
    network = WiPID(0, self.config)
    nn.share_scope(self, network)
    _, embedding, reconstruction = network(channels_first(x, 1), train=train)
    if reconstruction is not None:
      self.sow(SOWN, "reconstruction", channels_last(reconstruction))
    return embedding
