"""Gets a dataset's windows to the devices, from device memory or from disk.

Axes: P packets, N windows, B batch, A antennas, S subcarriers, T packets a window.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from wipid_jax.base import devices
from wipid_jax.base.prefetch import read_ahead
from wipid_jax.batch import Batch, Needs
from wipid_jax.data import Dataset, Packets

_CPU_RESIDENT_BYTES = 1 << 29
# Start indices on the devices, or else windows that the host has cut.
Staged = Any


class Feed(struct.PyTreeNode):
  """A dataset as an argument of jitted functions.

  Where it fits, its packets stay on the devices, the host sends start indices, and
  windows are cut there. Otherwise the host cuts them from the memory map.

  Attributes:
    packets: On the devices, or None.
    length: T.
    fill: Whether absent antennas need filling.
  """

  packets: Packets | None
  length: int = struct.field(pytree_node=False)
  fill: bool = struct.field(pytree_node=False)

  def batch(self, staged: Staged) -> Batch:
    """Under jit: the windows of one step of what `Feeder.stage` yields."""
    if self.packets is None:
      return jax.tree.map(lambda array: jnp.moveaxis(array, 1, -1), staged)
    return self.packets.cut(staged, self.length, fill=self.fill)


class Feeder:
  """The host's side of a `Feed`."""

  def __init__(
    self, dataset: Dataset, needs: Needs | None = None, *, resident: bool | None = None
  ) -> None:
    self.dataset, self.needs = dataset, needs or Needs()
    packets = dataset.packets(self.needs)
    self.resident = _fits(packets) if resident is None else resident
    placed = devices.replicate(packets.for_device()) if self.resident else None
    self.feed = Feed(placed, dataset.window, dataset.has_absent_antennas)

  def stage(self, starts: Iterable[np.ndarray]) -> Iterator[Staged]:
    """For each array of start indices `[..., B]`, its batches on the devices."""
    if self.resident:
      for start in starts:
        yield devices.place(start.astype(np.int32), devices.by_batch(start.ndim - 1))
    else:
      yield from read_ahead(map(self._read, starts))

  def _read(self, start: np.ndarray) -> Batch:
    """With packets first in a window, as on disk. Each host reads only its share."""
    own = np.split(start, jax.process_count(), axis=-1)[jax.process_index()]

    def place(array: np.ndarray) -> jax.Array:
      array = np.moveaxis(array, -1, 1)
      shaped = array.reshape(own.shape + array.shape[1:])
      sharding = devices.by_batch(start.ndim - 1)
      return jax.make_array_from_process_local_data(sharding, shaped)

    return jax.tree.map(place, self.dataset.cut(own.ravel(), self.needs))

  @devices.own_placement()
  def map(
    self, function: Callable, start: np.ndarray, part: Any = None, values: Any = None
  ) -> Any:
    """Calls `function(part, values, batch)` under jit, on each batch of windows.

    Args:
      function: It returns arrays `[B, ...]`.
      start: Their first packets, `[N]`.
      part: Such as a model. It is static.
      values: Such as its variables, on the devices.

    Returns:
      The arrays joined on the host, `[N, ...]`.
    """

    def call_on_each(batches: np.ndarray) -> Iterator[Any]:
      for staged in self.stage(start[batches]):
        yield call_on_batch(function, part, values, self.feed, staged)

    size = jax.device_count() * devices.evaluation_batch(self.dataset.input_shape)
    return devices.map_in_batches(call_on_each, len(start), size)


def gather_on_all_hosts(tree: Any) -> Any:
  """Under jit: makes sharded results readable on every host."""
  return jax.lax.with_sharding_constraint(tree, devices.everywhere())


@functools.partial(jax.jit, static_argnums=(0, 1))
def call_on_batch(
  function: Callable, part: Any, values: Any, feed: Feed, staged: Staged
) -> Any:
  return gather_on_all_hosts(function(part, values, feed.batch(staged)))


def _fits(packets: Packets) -> bool:
  memory = jax.local_devices()[0].memory_stats()
  room = memory["bytes_limit"] // 3 if memory else _CPU_RESIDENT_BYTES
  return sum(array.nbytes for array in jax.tree.leaves(packets)) <= room
