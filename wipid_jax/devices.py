"""One mesh over every device of every host. Batches are split; all else is copied."""

import functools
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec


@functools.cache
def _mesh() -> Mesh:
  return Mesh(np.array(jax.devices()), ("batch",))


def everywhere() -> NamedSharding:
  """A whole copy on each device."""
  return NamedSharding(_mesh(), PartitionSpec())


def by_batch(axis: int = 0) -> NamedSharding:
  """An equal share of `axis` on each device."""
  return NamedSharding(_mesh(), PartitionSpec(*[None] * axis, "batch"))


def place(array: Any, sharding: NamedSharding) -> jax.Array:
  """Puts an array that every host holds on the devices."""
  array = np.asarray(array)
  return jax.make_array_from_callback(array.shape, sharding, lambda at: array[at])


def replicate(tree: Any) -> Any:
  return jax.tree.map(lambda leaf: place(leaf, everywhere()), tree)


def on_cpu() -> bool:
  return jax.default_backend() == "cpu"


def is_lead() -> bool:
  """Whether this is the one process that writes files and prints."""
  return jax.process_index() == 0


def agree(decision: bool) -> bool:
  """The lead's decision, on every host. It also waits for all of them."""
  if jax.process_count() == 1:
    return decision
  return bool(multihost_utils.broadcast_one_to_all(np.int32(decision)))


def wait_for_all() -> None:
  agree(True)


def count() -> int:
  return jax.device_count()
