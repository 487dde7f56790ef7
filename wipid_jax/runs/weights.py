"""A model's variables as a `.npz`, and the hash that ties galleries to them."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from flax import traverse_util

from wipid_jax.base import storage
from wipid_jax.models.variables import Variables, by_name


def _flat(variables: Variables) -> dict[str, np.ndarray]:
  flat = by_name(variables)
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
