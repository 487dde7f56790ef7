"""A run's whole model, as one Linen module on raw windows.

    front end -> scaling -> network, with a closed-form path beside it or in its place

Axes: B batch, A antennas, S subcarriers, T packets, C channels, K people, D embedding.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn

from wipid_jax.base.errors import WipidError
from wipid_jax.batch import Batch, Input, Labels, Outputs
from wipid_jax.config import STATISTICS
from wipid_jax.models import frontends
from wipid_jax.models.closed_form import ClosedForm, Whitened
from wipid_jax.models.layers import unit
from wipid_jax.models.profiles import channels_first
from wipid_jax.models.variables import ERRORS, Variables

# The statistics of `default`, on which the rule for "unknown" was chosen. They get
# nearly all of a cosine, since other embeddings draw a stranger towards someone known.
NAMING = Whitened(frontends.Shipped(frontends.amplitude, STATISTICS.input))
NAMING_SHARE = 0.99

for _kind in (Batch, Labels, Outputs):
  jax.export.register_namedtuple_serialization(
    _kind, serialized_name=f"wipid_jax.{_kind.__name__}"
  )


def _as_batch(windows: Input) -> Batch:
  return windows if isinstance(windows, Batch) else Batch(windows)


class Model(nn.Module):
  """Maps raw windows `[B, A, S, T]`, or a `Batch`, to `Outputs`. It is `run.module`.

  Call it with `(windows, *, train)`. In training, a network changes `batch_stats`.

  Attributes:
    frontend: The network's, from a `Batch` to `[B, T', C]`.
    network: `WiPID` or another classifier. Its layers lie at the top of the variables.
    closed_form: The path whose variables are `statistics`.
    share: That path's part of the logits and the embedding, beside a network.
    reconstruction_weight: That of an autoencoder's error in the loss.
    trains_alone: Whether training mode gives the network's outputs alone. The
      statistics fit the training data so well that they would leave it nothing to
      learn.
    adds_naming: Whether the embedding is a gallery's, which ends with the statistics
      of the collection `naming`.
    offset: The deviation of a random constant that training adds to each channel.
    as_batch: Checks and completes the windows.
    start: Gives the variables that `init` starts from. It draws only the others.
  """

  frontend: frontends.FrontEnd
  network: nn.Module | None = None
  closed_form: ClosedForm | None = None
  share: float = 0.0
  reconstruction_weight: float = 1.0
  trains_alone: bool = False
  adds_naming: bool = False
  offset: float = 0.0
  as_batch: Callable[[Input], Batch] = _as_batch
  start: Callable[[], Variables] | None = None

  def setup(self) -> None:
    if self.start and self.is_initializing():
      for collection, layers in jax.tree.map(jnp.asarray, self.start()).items():
        for name, values in layers.items():
          self.put_variable(collection, name, values)
    if self.network:
      nn.share_scope(self, self.network)

  def __call__(self, windows: Input, *, train: bool) -> Outputs:
    batch = self.as_batch(windows)
    if train and self.trains_alone:
      return self.network_outputs(batch, train=train)
    # Each fitted part has a layer's name, since NNX merges the collections.
    if not self.closed_form:
      outputs = self.network_outputs(batch, train=train)
    else:
      outputs = self.closed_form.apply(self._fitted("statistics")["closed_form"], batch)
      if self.network:
        outputs = _blend(self.network_outputs(batch, train=train), outputs, self.share)
    if not self.adds_naming:
      return outputs
    naming = NAMING.apply(self._fitted("naming")["whitened"], batch).embedding
    return outputs._replace(embedding=_extend(outputs.embedding, naming))

  def preprocess(self, windows: Input) -> jax.Array:
    """Raw windows after the front end and the scaling, as the network takes them.

    Args:
      windows: `[B, A, S, T]`, or a `Batch`.

    Returns:
      `[B, A, S, T']`, or `[B, 1, C, T']` if the front end gives other channels.
    """
    batch = self.as_batch(windows)
    x = self.frontend(batch).astype(jnp.float32)
    x = frontends.project(self._fitted("scaling"), x)
    _, antennas, subcarriers, _ = batch.amplitude.shape
    return channels_first(x, antennas if x.shape[2] == antennas * subcarriers else 1)

  def network_outputs(self, windows: Input, *, train: bool) -> Outputs:
    """The network's own outputs, without any statistics.

    Args:
      windows: `[B, A, S, T]`, or a `Batch`.
      train: Whether BatchNorm uses and updates the batch's statistics.
    """
    x = self.preprocess(windows)
    assert self.network
    if train and self.offset:
      x += self.offset * jax.random.normal(self.make_rng("dropout"), x[..., :1].shape)
    outputs = self.network(x, train=train)
    if train and outputs.reconstruction is not None and not self.is_initializing():
      error = jnp.mean((outputs.reconstruction - x) ** 2)
      self.sow(ERRORS, "error", self.reconstruction_weight * error)
    return outputs

  @nn.nowrap
  def _fitted(self, collection: str) -> Any:
    if collection not in self.variables:
      raise WipidError(
        f"The variables hold no `{collection}`. Give all of a run's, as in "
        "`run.variables | {'params': params}`. A closed-form recipe has no scaling."
      )
    return self.variables[collection]


def _blend(learned: Outputs, direct: Outputs, share: float) -> Outputs:
  """With these weights, a cosine of embeddings is the same blend as the logits."""
  parts = (
    (1 - share) ** 0.5 * unit(learned.embedding),
    share**0.5 * unit(direct.embedding),
  )
  return learned._replace(
    logits=(1 - share) * learned.logits + share * direct.logits,
    embedding=jnp.concatenate(parts, axis=-1),
  )


def _extend(own: jax.Array, naming: jax.Array) -> jax.Array:
  """`own` as it is, and then `naming` at the length that gives it its share."""
  squared = jnp.sum(own * own, axis=-1, keepdims=True) + 1e-12
  length = jnp.sqrt(squared * NAMING_SHARE / (1 - NAMING_SHARE))
  return jnp.concatenate([own, length * unit(naming)], axis=-1)


def for_gallery(model: Model, variables: Variables) -> Model:
  """The same model, with the embedding that galleries compare."""
  return model.clone(adds_naming="naming" in variables)


@functools.partial(jax.jit, static_argnums=0)
def compute_outputs(model: Model, variables: Variables, batch: Batch) -> Outputs:
  """Logits `[B, K]` and embeddings `[B, D]`: what every batched evaluation runs."""
  return model.bind(variables)(batch, train=False)._replace(reconstruction=None)
