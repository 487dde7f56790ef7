"""Gets a dataset's windows to the devices, from device memory or from disk.

Axes: P packets, N windows, B batch, A antennas, S subcarriers, T packets a window.
"""

import collections
import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from flax import struct

from wipid_jax import devices
from wipid_jax.data import Dataset, cut_windows
from wipid_jax.models import Outputs, Recogniser, Variables

_CPU_RESIDENT_BYTES = 1 << 29
_PREFETCH = 2
# For each device. A CPU is fastest while a batch's activations stay in its cache.
_CPU_BATCH, _ACCELERATOR_BATCH = 16, 128


class Feed(struct.PyTreeNode):
  """A dataset as an argument of jitted functions.

  Where it fits, its packets stay on the devices, the host sends start indices, and
  windows are cut there. Otherwise the host cuts them from the memory map.

  Attributes:
    packets: `[P, A, S]` on the devices, or None.
    length: T.
    fill: Whether absent antennas need filling.
  """

  packets: jax.Array | None
  length: int = struct.field(pytree_node=False)
  fill: bool = struct.field(pytree_node=False)

  def windows(self, staged: jax.Array) -> jax.Array:
    """Under jit: `[B, A, S, T]`, from a batch of what `Feeder.stage` yields."""
    if self.packets is None:
      return staged.transpose(0, 2, 3, 1)
    return cut_windows(self.packets, staged, self.length, fill=self.fill)


class Feeder:
  """The host's side of a `Feed`."""

  def __init__(self, dataset: Dataset, *, resident: bool | None = None) -> None:
    self.dataset = dataset
    self.resident = _fits(dataset) if resident is None else resident
    packets = devices.replicate(dataset.amplitude) if self.resident else None
    self.feed = Feed(packets, dataset.window, dataset.has_absent_antennas)

  def stage(self, starts: Iterable[np.ndarray]) -> Iterator[jax.Array]:
    """For each array of start indices `[..., B]`, its batches on the devices."""
    if self.resident:
      for start in starts:
        yield devices.place(start.astype(np.int32), devices.by_batch(start.ndim - 1))
      return
    with ThreadPoolExecutor(1) as reader:
      ahead: collections.deque = collections.deque()
      for start in starts:
        ahead.append(reader.submit(self._read, start))
        if len(ahead) > _PREFETCH:
          yield ahead.popleft().result()
      for pending in ahead:
        yield pending.result()

  def _read(self, start: np.ndarray) -> jax.Array:
    """`[..., B, T, A, S]`, the order on disk. Each host reads its own share only."""
    amplitude, length = self.dataset.amplitude, self.dataset.window
    window_shape = (length, *amplitude.shape[1:])

    def share(index: Any) -> np.ndarray:
      own = start[index[: start.ndim]]
      windows = cut_windows(amplitude, own.ravel(), length, fill=self.feed.fill)
      return windows.transpose(0, 3, 1, 2).reshape(own.shape + window_shape)

    sharding = devices.by_batch(start.ndim - 1)
    return jax.make_array_from_callback(start.shape + window_shape, sharding, share)

  def map(self, function: Callable, *arguments: Any, start: np.ndarray) -> Any:
    """Calls a jitted `function(*arguments, feed, staged)` on windows `[N]`.

    It returns arrays `[B, ...]`, and this returns them joined, `[N, ...]`. The last
    batch is padded, so one compilation serves, and the padding is masked out.
    """
    size = devices.count() * (_CPU_BATCH if devices.on_cpu() else _ACCELERATOR_BATCH)
    padded = np.pad(start, (0, -len(start) % size), mode="edge")
    results: list = []
    for staged in self.stage(padded.reshape(-1, size)):
      results.append(function(*arguments, self.feed, staged))
      # Reading must not run far ahead of computing, or batches pile up in memory.
      jax.block_until_ready(results[-_PREFETCH - 1 : -_PREFETCH])
    results = jax.device_get(results)
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(start)], *results)

  def outputs(
    self, recogniser: Recogniser, variables: Variables, start: np.ndarray
  ) -> Outputs:
    """Logits `[N, K]` and embeddings `[N, D]` of the windows that begin at `start`."""
    return self.map(evaluation_step, recogniser, variables, start=start)


def gathered(tree: Any) -> Any:
  """Under jit: makes sharded results readable on every host."""
  return jax.lax.with_sharding_constraint(tree, devices.everywhere())


@functools.partial(jax.jit, static_argnums=0)
def evaluation_step(
  recogniser: Recogniser, variables: Variables, feed: Feed, staged: jax.Array
) -> Outputs:
  out = recogniser.apply(variables, feed.windows(staged))
  return gathered(Outputs(out.logits, out.embedding))


def _fits(dataset: Dataset) -> bool:
  memory = jax.local_devices()[0].memory_stats()
  room = memory["bytes_limit"] // 3 if memory else _CPU_RESIDENT_BYTES
  return dataset.amplitude.nbytes <= room
