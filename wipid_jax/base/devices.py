"""One mesh over every device of every host. Batches are split; all else is copied."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

_FULL_BATCH = 128
# A CPU is fastest with about this many values at a time: 16 of the paper's windows.
_CPU_VALUES = 720_000
_BATCHES_AHEAD = 3


@functools.cache
def _mesh(local: bool) -> Mesh:
  return Mesh(np.array(jax.local_devices() if local else jax.devices()), ("batch",))


@contextlib.contextmanager
def own_placement() -> Iterator[None]:
  """Sets aside a caller's `jax.set_mesh`, with which this mesh would clash."""
  with jax.set_mesh(None):
    yield


def everywhere(*, local: bool = False) -> NamedSharding:
  """A whole copy on each device, or on each of this host's."""
  return NamedSharding(_mesh(local), PartitionSpec())


def by_batch(axis: int = 0, *, local: bool = False) -> NamedSharding:
  """An equal share of `axis` on each device, or on each of this host's."""
  return NamedSharding(_mesh(local), PartitionSpec(*[None] * axis, "batch"))


def place(array: Any, sharding: NamedSharding) -> jax.Array:
  """Puts an array that every host holds on the devices."""
  array = np.asarray(array)
  return jax.make_array_from_callback(array.shape, sharding, lambda at: array[at])


@own_placement()
def replicate(tree: Any) -> Any:
  return jax.tree.map(lambda leaf: place(leaf, everywhere()), tree)


def on_cpu() -> bool:
  return jax.default_backend() == "cpu"


def evaluation_batch(window_shape: Sequence[int]) -> int:
  """How many windows `[A, S, T]` keep one device busy."""
  if not on_cpu():
    return _FULL_BATCH
  return min(_FULL_BATCH, math.ceil(_CPU_VALUES / math.prod(window_shape)))


def map_in_batches(
  compute: Callable[[np.ndarray], Iterator[Any]], count: int, size: int
) -> Any:
  """The one loop that runs a jitted function over `count` windows.

  Args:
    compute: From window numbers `[batches, size]`, each batch's arrays `[size, ...]`.
    count: One or more.
    size: The last batch repeats its last window, so that one compilation serves.

  Returns:
    The arrays joined on the host, `[count, ...]`.
  """
  rows = np.pad(np.arange(count), (0, -count % size), mode="edge")
  results = []
  for result in compute(rows.reshape(-1, size)):
    results.append(result)
    # The host stays a few batches ahead. Any further, and they pile up in memory.
    jax.block_until_ready(results[-_BATCHES_AHEAD - 1 : -_BATCHES_AHEAD])
  return jax.tree.map(
    lambda *parts: np.concatenate(parts)[:count], *jax.device_get(results)
  )


def is_lead() -> bool:
  """Whether this is the one process that writes files and prints."""
  return jax.process_index() == 0


def on_any_host(is_so: bool) -> bool:
  """Whether it is so on any host. It also waits for all of them."""
  if jax.process_count() == 1:
    return is_so
  from jax.experimental import multihost_utils

  return bool(multihost_utils.process_allgather(np.int32(is_so)).any())


def wait_for_all() -> None:
  on_any_host(False)
