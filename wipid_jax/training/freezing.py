"""Holds named layers still. A layer's name is its path below a collection."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
from flax import linen as nn

from wipid_jax.models.variables import Variables, name_path


def is_within(path: str, layers: Sequence[str]) -> bool:
  return any(f"{path}/".startswith(f"{layer}/") for layer in layers)


def keep(old: Any, new: Any, layers: Sequence[str]) -> Any:
  """The collection `new`, with the values that these layers have in `old`."""
  return jax.tree.map_with_path(
    lambda at, kept, other: kept if is_within(name_path(at), layers) else other,
    old,
    new,
  )


def keep_collections(
  old: Variables, new: Variables, layers: Sequence[str]
) -> Variables:
  """As `keep`, for each collection."""
  return {name: keep(old[name], new[name], layers) for name in old}


def holding_batch_norms(layers: Sequence[str]) -> contextlib.AbstractContextManager:
  """Their BatchNorms use the running statistics, as they will in evaluation.

  With each batch's own, the later layers would learn from values that they never meet
  again.
  """

  def intercept(call: Callable, arguments: tuple, options: dict, context: Any) -> Any:
    layer = context.module
    is_norm = isinstance(layer, nn.BatchNorm) and context.method_name == "__call__"
    if not (is_norm and is_within("/".join(layer.path), layers)):
      return call(*arguments, **options)
    # Linen refuses a mode that is given both as a field and as an argument.
    object.__setattr__(layer, "use_running_average", None)
    return call(*arguments[:1], **options | {"use_running_average": True})

  return nn.intercept_methods(intercept) if layers else contextlib.nullcontext()
