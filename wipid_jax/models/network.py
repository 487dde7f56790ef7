"""A front end, an encoder and a head, as one function of a `Batch`.

Axes: B batch, T steps, C channels, D embedding, K people.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from flax import traverse_util

from wipid_jax.base.errors import WipidError
from wipid_jax.batch import Batch, Labels, Outputs
from wipid_jax.config import InputConfig
from wipid_jax.models.frontends import FrontEnd, project
from wipid_jax.models.heads import Head

# The network's `params` and its other collections, and what is fitted in closed form.
Variables = dict[str, Any]
FITTED = ("scaling", "statistics")
# An encoder may `sow` its version of its input here, as `reconstruction`.
SOWN = "outputs"


for _kind in (Batch, Labels, Outputs):
  jax.export.register_namedtuple_serialization(
    _kind, serialized_name=f"wipid_jax.{_kind.__name__}"
  )


def select_weights(variables: Variables) -> Variables:
  """The collections that training changes."""
  return {name: tree for name, tree in variables.items() if name not in FITTED}


def drop_sown(variables: Mapping[str, Any]) -> Variables:
  """What a module sows is a tuple, and no state to carry from step to step."""
  plain = nn.meta.unbox(dict(variables))
  return {name: tree for name, tree in plain.items() if not _holds_tuples(tree)}


def make_rngs(key: jax.Array) -> dict[str, jax.Array]:
  """Linen draws from `params` for any stream that it is not given."""
  return {"dropout": key, "params": jax.random.fold_in(key, 1)}


class OwnEncoder(nn.Module):
  """A user's module, under a name that none of ours can clash with."""

  part: Any  # A `config.Own`, which Linen would not adopt as a submodule.

  @nn.compact
  def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
    return self.part.value.clone(parent=self, name="encoder")(x, train=train)


@dataclasses.dataclass(frozen=True)
class Network:
  """Holds settings only. The head's parameters lie beside the encoder's, as `head`.

  One that is pretrained has no head, and so no logits.
  """

  frontend: FrontEnd
  encoder: nn.Module
  head: Head | None

  def input(self, variables: Variables, batch: Batch) -> jax.Array:
    """The front end's output under the fitted `scaling`, `[B, T, C]`."""
    return project(variables["scaling"], self.frontend(batch).astype(jnp.float32))

  def stand_in_scaling(self, config: InputConfig, batch: Batch) -> Variables:
    """Variables in the shapes that a fit gives, to trace `input` without a fit."""
    channels = jax.eval_shape(self.frontend, batch).shape[2]
    columns = {"whiten": [channels], "pca": [min(config.components, channels)]}
    scale = np.ones([channels, *columns.get(config.scaling, [])], np.float32)
    return {"scaling": {"offset": np.zeros(channels, np.float32), "scale": scale}}

  def init(self, key: jax.Array, x: jax.Array) -> Variables:
    """Fresh weights for inputs like `x`, `[B, T, C]`."""
    embedding, found = self.encoder.init_with_output(key, x, train=False)
    weights = drop_sown(found)
    if not self.head:
      return weights
    head = self.head.init(jax.random.fold_in(key, 1), embedding)
    return weights | {"params": {**weights.get("params", {}), "head": head["params"]}}

  def forward(
    self, weights: Variables, x: jax.Array, key: jax.Array | None = None
  ) -> tuple[Outputs, Variables]:
    """Outputs for `[B, T, C]`. With a `key` it trains, and gives what changed too."""
    train = key is not None
    changing = [name for name in weights if name != "params"] if train else []
    rngs = {} if key is None else make_rngs(key)
    embedding, changed = self.encoder.apply(
      weights, x, train=train, rngs=rngs, mutable=[*changing, SOWN]
    )
    changed, embedding = dict(changed), jnp.asarray(embedding, jnp.float32)
    sown = traverse_util.flatten_dict(changed.pop(SOWN, {}))
    found = (value[0] for path, value in sown.items() if path[-1] == "reconstruction")
    logits: Any = embedding[:, :0]
    if self.head:
      logits = self.head.apply({"params": weights["params"]["head"]}, embedding)
    return Outputs(logits, embedding, next(found, None)), changed

  def apply(
    self, variables: Variables, batch: Batch, key: jax.Array | None = None
  ) -> tuple[Outputs, Variables]:
    """As `forward`, for windows."""
    x = self.input(variables, batch)
    outputs, changed = self.forward(select_weights(variables), x, key)
    return self.in_shape_of(batch, outputs), changed

  def in_shape_of(self, batch: Batch, outputs: Outputs) -> Outputs:
    """With any reconstruction `[B, T, C]` laid out as windows are."""
    if outputs.reconstruction is None:
      return outputs
    count, length, channels = outputs.reconstruction.shape
    _, antennas, subcarriers, _ = batch.amplitude.shape
    rows = antennas if channels == antennas * subcarriers else 1
    shape = (count, rows, channels // rows, length)
    windows = outputs.reconstruction.swapaxes(1, 2).reshape(shape)
    return outputs._replace(reconstruction=windows)

  def check_encoder(self, x: jax.ShapeDtypeStruct) -> None:
    """Explains an encoder that cannot take `x` `[B, T, C]`, without running it."""
    wanted = (
      f"An encoder maps `(x, *, train)` with x {list(x.shape)} to [{x.shape[0]}, D]"
    )

    def start(x: jax.Array) -> Any:
      return self.encoder.init_with_output(jax.random.key(0), x, train=False)

    try:
      embedding, found = jax.eval_shape(start, x)
    except Exception as error:  # It is the user's own code, and may raise anything.
      raise WipidError(f"{wanted}, but this one raises {error!r}.") from error
    shape = getattr(embedding, "shape", None)
    if shape is None or len(shape) != 2 or shape[0] != x.shape[0]:
      got = f"a {type(embedding).__name__}" if shape is None else list(shape)
      raise WipidError(f"{wanted}, but this one gives {got}. Return one row a window.")
    if taken := set(FITTED) & set(found):
      raise WipidError(f"The encoder's collection {taken.pop()} is taken. Rename it.")


def _holds_tuples(tree: Any) -> bool:
  leaves = jax.tree.leaves(tree, is_leaf=lambda node: isinstance(node, tuple))
  return bool(leaves) and all(isinstance(leaf, tuple) for leaf in leaves)
