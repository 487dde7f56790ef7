"""An encoder and a head, with the interface of `WiPID`.

Axes: B batch, A antennas, S subcarriers, T steps, C channels, D embedding.
"""

import jax
import jax.numpy as jnp
from flax import linen as nn
from flax import traverse_util

from wipid_jax.base.errors import WipidError
from wipid_jax.batch import Outputs
from wipid_jax.config import ModelConfig
from wipid_jax.models.heads import head
from wipid_jax.models.profiles import channels_first, channels_last
from wipid_jax.models.variables import FITTED, SOWN


class Classifier(nn.Module):
  """Maps scaled windows `[B, A, S, T]` to `Outputs`.

  Its encoder is the user's own `config.encoder`, unless a subclass has another `embed`.
  """

  num_people: int
  config: ModelConfig

  @nn.compact
  def __call__(self, windows: jax.Array, *, train: bool) -> Outputs:
    x = channels_last(windows).astype(self.config.dtype)
    embedding = self.embed(x, train).astype(jnp.float32)
    sown = traverse_util.flatten_dict(self.variables.get(SOWN, {}))
    rebuilt = [value[-1] for path, value in sown.items() if "reconstruction" in path]
    return Outputs(
      head(embedding, self.config.head, self.num_people),
      embedding,
      channels_first(rebuilt[0], windows.shape[1]) if rebuilt else None,
    )

  def embed(self, x: jax.Array, train: bool) -> jax.Array:
    """`[B, T, C]` to `[B, D]`. An encoder that does otherwise is explained."""
    assert self.config.encoder
    encoder = self.config.encoder.value.clone(parent=self, name="encoder")
    wanted = f"An encoder maps `(x, *, train)` with x {list(x.shape)} to [batch, D]"
    try:
      embedding = encoder(x.astype(jnp.float32), train=train)
    except Exception as error:  # It is the user's own code, and may raise anything.
      raise WipidError(f"{wanted}, but this one raises {error!r}.") from error
    shape = getattr(embedding, "shape", None)
    if shape is None or len(shape) != 2 or shape[0] != x.shape[0]:
      got = f"a {type(embedding).__name__}" if shape is None else list(shape)
      raise WipidError(f"{wanted}, but this one gives {got}. Return one row a window.")
    if taken := [name for name in FITTED if encoder.variables.get(name)]:
      raise WipidError(f"The encoder's collection {taken[0]} is taken. Rename it.")
    return embedding
