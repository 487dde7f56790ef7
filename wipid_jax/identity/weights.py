"""A model's variables as one `.npz` file, and their hash."""

import hashlib
from pathlib import Path

import numpy as np
from flax import traverse_util

from wipid_jax import storage
from wipid_jax.models import Variables


def _flat(variables: Variables) -> dict[str, np.ndarray]:
  flat = traverse_util.flatten_dict(variables, sep="/")
  return {name: np.asarray(flat[name]) for name in sorted(flat)}


def weights_hash(variables: Variables) -> str:
  digest = hashlib.sha256()
  for name, array in _flat(variables).items():
    digest.update(f"{name}{array.shape}".encode() + array.tobytes())
  return digest.hexdigest()


def save_weights(path: Path, variables: Variables) -> None:
  np.savez(path, allow_pickle=False, **_flat(variables))


def load_weights(path: Path) -> Variables:
  with storage.damage_reported(path), np.load(path) as arrays:
    return traverse_util.unflatten_dict(dict(arrays), sep="/")
