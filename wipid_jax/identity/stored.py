"""A run's `model` folder: where it lies, and its weights."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from flax import traverse_util

from wipid_jax import storage
from wipid_jax.models import Variables

VERSION = 3  # Of a run.
MANIFEST, MODEL = "run.json", "model"
# Format 1 kept WiPID's last two layers inside the cosine head.
_ONCE_IN_THE_HEAD = ("project", "norm")


def _flat(variables: Variables) -> dict[str, np.ndarray]:
  flat = traverse_util.flatten_dict(variables, sep="/")
  return {name: np.asarray(flat[name]) for name in sorted(flat)}


def weights_hash(variables: Variables) -> str:
  digest = hashlib.sha256()
  for name, array in _flat(variables).items():
    digest.update(f"{name}{array.shape}".encode() + array.tobytes())
  return digest.hexdigest()


def save_weights(path: Path, variables: Variables) -> None:
  arrays: dict[str, Any] = _flat(variables)
  np.savez(path, **arrays)


def load_weights(path: Path) -> Variables:
  with storage.opened_arrays(path) as arrays:
    return traverse_util.unflatten_dict(dict(arrays), sep="/")


def from_version_1(tree: Variables) -> Variables:
  """Any tree that holds a network's layers, with those layers where they are now."""

  def moved(path: tuple[str, ...]) -> tuple[str, ...]:
    following = (*path[1:], "")
    return tuple(
      key
      for key, after in zip(path, following, strict=True)
      if not (key == "head" and after in _ONCE_IN_THE_HEAD)
    )

  flat = traverse_util.flatten_dict(tree)
  return traverse_util.unflatten_dict({moved(path): flat[path] for path in flat})
