"""Refuses what the step would get wrong in silence, or fail on with a raw error."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import flax
import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from wipid_jax.base.errors import WipidError
from wipid_jax.base.wording import name_some
from wipid_jax.batch import Array, Input, Labels
from wipid_jax.models.variables import Variables, by_name
from wipid_jax.training.freezing import is_within

_GIVE_ALL = "Give all of them, as in `state.variables | {'params': params}`."


def check_module(module: Any) -> None:
  if not isinstance(module, nn.Module):
    raise WipidError(
      f"The model {module!r:.60} is no instance of a Linen module. For an NNX class, "
      "give `flax.nnx.bridge.to_linen(Mine, *arguments)`."
    )
  try:
    hash(module)
  except TypeError:
    raise WipidError(
      "A jitted module needs tuples for its fields, not lists."
    ) from None


def check_layers(variables: Variables, frozen: Sequence[str]) -> None:
  if "params" not in variables:
    raise WipidError("This model has no network to train. Use a recipe like default.")
  for layer in frozen:
    if not any(is_within(path, [layer]) for path in by_name(variables["params"])):
      raise WipidError(
        f"There is no layer {layer} to freeze. The network has "
        f"{name_some(variables['params'], 12)}."
      )


def check_labels(labels: Any) -> None:
  for leaf in jax.tree.leaves(labels):
    if not isinstance(leaf, jax.Array) and np.asarray(leaf).dtype.kind in "USO":
      raise WipidError(
        "The labels must be numbers, not names. Number the people from 0, as in "
        "`people, person = np.unique(names, return_inverse=True)`."
      )


def check_windows(shape: tuple[int, ...], windows: Input) -> None:
  """They may have another length, but A and S cannot be told apart once flattened."""
  found = jax.tree.leaves(windows)[0].shape
  if len(shape) == 3 and found[1:3] != shape[:2]:
    raise WipidError(
      f"The state was made for windows [batch, {', '.join(map(str, shape))}], but "
      f"these are {list(found)}. Order their axes as antennas, subcarriers and packets."
    )


def check_step(variables: Variables, shape: tuple[int, ...], windows: Input) -> None:
  check_windows(shape, windows)
  if "params" not in variables:
    raise WipidError(f"The state's variables hold no `params`. {_GIVE_ALL}")
  if jax.sharding.get_abstract_mesh().manual_axes:
    raise WipidError(
      "Under `pmap` or `shard_map`, each device would take a step of its own. Call "
      "`train_step` directly, on a batch that `jax.device_put` has sharded: it then "
      "averages over the devices itself."
    )


@contextlib.contextmanager
def explaining_lacks() -> Iterator[None]:
  try:
    yield
  except flax.errors.ScopeCollectionNotFound as error:
    raise WipidError(f"The variables lack a collection. {_GIVE_ALL}") from error


def call_loss(
  loss: Callable, outputs: Any, labels: Any
) -> tuple[Array, dict[str, Array]]:
  """Its value and its metrics."""
  wanted = "A loss maps `(outputs, labels)` to one number, or to one and a dict"
  try:
    found = loss(outputs, labels)
  except WipidError:
    raise
  except Exception as error:  # It is the user's own code, and may raise anything.
    fields = labels._asdict() if isinstance(labels, Labels) else {}
    empty = " and ".join(name for name, value in fields.items() if value is None)
    hint = empty and f" These labels have no {empty}: fill each field that it reads."
    raise WipidError(f"{wanted}, but this one raises {error!r}.{hint}") from error
  is_pair = isinstance(found, tuple) and len(found) == 2 and isinstance(found[1], dict)
  value, metrics = found if is_pair else (found, {})
  if getattr(value, "shape", None) != () or jnp.asarray(value).dtype.kind != "f":
    got = getattr(value, "aval", type(value).__name__)
    raise WipidError(f"{wanted}, but this one gives {got}. Return the batch's mean.")
  for name in metrics:
    if name in ("loss", "epoch", "seconds") or name.startswith("validation_"):
      raise WipidError(f"The history has its own {name!r}. Name the metric otherwise.")
  return value, metrics
