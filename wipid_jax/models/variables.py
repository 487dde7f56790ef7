"""The collections of a model's variables, and the names of the arrays in them."""

import re
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from flax import linen as nn

from wipid_jax.base.errors import WipidError
from wipid_jax.base.wording import name_some

Variables = dict[str, Any]
# Arrays by their paths, such as `params/pwconv/dense/kernel`.
Named = dict[str, Any]

# These collections are fitted in closed form, and no step changes them.
FITTED = ("scaling", "statistics", "naming")
# An encoder may `sow` its version of its input here, as `reconstruction`.
SOWN = "outputs"
# A model sows its autoencoder's weighted error here, and the step adds it to the loss.
ERRORS = "reconstruction_errors"


def name_path(path: jax.tree_util.KeyPath) -> str:
  return jax.tree_util.keystr(path, simple=True, separator="/")


def by_name(tree: Any) -> Named:
  return {name_path(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def overlay(tree: Any, values: Named) -> Any:
  """`tree` with those of its arrays replaced that `values` names."""
  return jax.tree.map_with_path(lambda at, own: values.get(name_path(at), own), tree)


def require_places(values: Named, tree: Any, source: str) -> None:
  """Refuses values that `tree` lacks, or has in another shape."""
  own = by_name(tree)
  if unknown := values.keys() - own.keys():
    known = name_some({"/".join(name.split("/")[:2]) for name in own}, 12)
    raise WipidError(
      f"{source} holds {name_some(unknown, 2)}, for which this training has no place. "
      f"It has {known}. Check the nesting, and `config=`."
    )
  for name, value in values.items():
    if np.shape(value) != own[name].shape:
      raise WipidError(
        f"In {source}, {name} is {list(np.shape(value))}, but this network has "
        f"{list(own[name].shape)}. Leave that layer out, or check `config=`."
      )


def drop_sown(variables: Mapping[str, Any]) -> Variables:
  """What a module sows is a tuple, and no state to carry from step to step."""
  plain = nn.meta.unbox(dict(variables))
  return {name: tree for name, tree in plain.items() if not _holds_tuples(tree)}


def _holds_tuples(tree: Any) -> bool:
  leaves = jax.tree.leaves(tree, is_leaf=lambda node: isinstance(node, tuple))
  return bool(leaves) and all(isinstance(leaf, tuple) for leaf in leaves)


def make_rngs(key: jax.Array) -> dict[str, jax.Array]:
  """Linen draws from `params` for any stream that it is not given."""
  return {"dropout": key, "params": jax.random.fold_in(key, 1)}


def move_old_layers(name: str) -> str:
  """Where an array of an earlier format lies now."""
  name = re.sub(r"^statistics/(?=\w+$)", "statistics/closed_form/", name)
  return re.sub(r"head/(?=project/|norm/)", "", name)
