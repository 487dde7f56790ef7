"""The windower that training, files and live input share.

A stretch is the packets that may share a window. It is an array of indices, not a
range, because a radio can interleave 20 and 40 MHz packets.

Axes: P packets, N windows, A antennas, S subcarriers, T packets in a window.
"""

from typing import Any, NamedTuple

import numpy as np

from wipid_jax.batch import Array, Batch, Needs
from wipid_jax.capture import Capture
from wipid_jax.capture.clock import MAX_GAP_S

PADDABLE_SHARE = 0.9


class Packets(NamedTuple):
  """What windows are cut from, on the host or on a device.

  Attributes:
    amplitude: `[P, A, S]`.
    csi: The same, or None.
    clock: Seconds `[P]`, or as `for_device` gives them, or None.
  """

  amplitude: Array
  csi: Array
  clock: Array

  @classmethod
  def select(cls, amplitude: Array, csi: Array, time: Array, needs: Needs) -> "Packets":
    return cls(amplitude, csi if needs.csi else None, time if needs.time else None)

  def for_device(self) -> "Packets":
    """A device has no float64, so its clock is microseconds that wrap."""
    return self if self.clock is None else self._replace(clock=_ticks(self.clock))

  def cut(self, start: Array, length: int, *, fill: bool) -> Batch:
    """See `cut_windows`."""
    amplitude, csi = (
      None if values is None else cut_windows(values, start, length, fill=fill)
      for values in self[:2]
    )
    if self.clock is None:
      return Batch(amplitude, csi)
    clock = self.clock[start[:, None] + np.arange(length)]
    ticks = clock if clock.dtype == np.uint32 else _ticks(clock)
    return Batch(amplitude, csi, (ticks - ticks[:, :1]).astype(np.float32) / 1e6)


def _ticks(seconds: np.ndarray) -> np.ndarray:
  return np.rint(seconds * 1e6).astype(np.int64).astype(np.uint32)


def find_starts(
  packets: int, length: int, overlap: int = 1, first: int = 0
) -> np.ndarray:
  """Where each whole window begins among so many unbroken packets, `[N]`.

  Args:
    packets: How many there are.
    length: T.
    overlap: How many windows share each packet.
    first: How many windows to leave out at the start.
  """
  starts = np.arange(first, packets * overlap // length)
  starts = starts * length // overlap
  return starts[starts + length <= packets]


def cut_windows(
  amplitude: Array, start: Array, length: int, *, fill: bool = True
) -> Array:
  """Cuts windows out of packets, in NumPy or under `jax.jit`.

  Args:
    amplitude: `[P, A, S]`, zero where an antenna is absent.
    start: Each window's first packet, `[N]`.
    length: T. Static.
    fill: Whether to fill an absent antenna from its nearest packet in the window,
      the earlier of two. One absent from the whole window stays zero. Static.

  Returns:
    `[N, A, S, T]`; in NumPy, a transposed view of a new array.
  """
  xp = amplitude.__array_namespace__()
  start = xp.asarray(start)[:, None]
  packets = amplitude[start + xp.arange(length)]  # [N, T, A, S]
  if fill:
    source = _nearest_present(xp, xp.any(packets != 0, axis=-1))
    packets = amplitude[start[..., None] + source, xp.arange(amplitude.shape[1])]
  return xp.permute_dims(packets, (0, 2, 3, 1))


def _nearest_present(xp: Any, present: Array) -> Array:
  """For a mask `[N, T, A]`, the nearest step at which each antenna is present."""
  length = present.shape[1]
  step = xp.arange(length, dtype=xp.int32)[:, None]
  before = _running_max(xp, xp.where(present, step, -2 * length))
  after = -_running_max(xp, xp.where(present, -step, -3 * length)[:, ::-1])[:, ::-1]
  nearest = xp.where(step - before <= after - step, before, after)
  # Out of range only if the antenna is never present, when any step gives zeros.
  return xp.clip(nearest, 0, length - 1)


def _running_max(xp: Any, values: Array) -> Array:
  """The maximum so far along axis 1, by doubling: the array API has no `cummax`."""
  reach = 1
  while reach < values.shape[1]:
    joined = xp.maximum(values[:, reach:], values[:, :-reach])
    values = xp.concat([values[:, :reach], joined], axis=1)
    reach *= 2
  return values


def unbroken_stretches(time: np.ndarray, bandwidth: np.ndarray) -> list[np.ndarray]:
  """Parts packets by bandwidth, and at every gap of more than 2 s.

  Args:
    time: Seconds that never decrease, `[P]`.
    bandwidth: MHz, `[P]`.

  Returns:
    The indices of each stretch's packets, in order of their first packets.
  """
  stretches = []
  for width in np.unique(bandwidth):
    chosen = bandwidth == width
    gaps = np.flatnonzero(np.diff(time[chosen]) > MAX_GAP_S)
    stretches += np.split(np.flatnonzero(chosen), gaps + 1)
  return sorted(stretches, key=lambda packets: packets[0])


def usable_stretches(stretches: list[np.ndarray], length: int) -> list[np.ndarray]:
  """The stretches that hold a window of `length` packets.

  If none does, the longest is padded to one window, provided it fills 90% of it.
  Padding mirrors the last packets, which keeps their mean and deviation.
  """
  whole = [packets for packets in stretches if len(packets) >= length]
  if whole or not stretches:
    return whole
  longest = max(stretches, key=len)
  if len(longest) < PADDABLE_SHARE * length:
    return []
  return [np.pad(longest, (0, length - len(longest)), mode="reflect")]


def commonest_bandwidth(bandwidth: np.ndarray) -> int:
  """The bandwidth that most of the packets `[P]` have; 0 where unknown."""
  return int(np.bincount(bandwidth, minlength=1).argmax())


def capture_stretches(capture: Capture) -> list[np.ndarray]:
  """The unbroken stretches of the commonest bandwidth."""
  bandwidth = commonest_bandwidth(capture.bandwidth)
  found = unbroken_stretches(capture.time, capture.bandwidth)
  return [each for each in found if capture.bandwidth[each[0]] == bandwidth]


def capture_windows(
  capture: Capture, length: int, needs: Needs, step: int = 1
) -> tuple[Batch, np.ndarray]:
  """A capture's windows of every `step`-th packet, if any, and their first packets.

  Only packets of the commonest bandwidth count.
  """
  found = [each[::step] for each in capture_stretches(capture)]
  kept = [
    stretch[start : start + length]
    for stretch in usable_stretches(found, length)
    for start in find_starts(len(stretch), length)
  ]
  indices = np.array(kept, np.int64).reshape(-1, length)
  chosen = capture[indices.ravel()]
  # Padding mirrors packets; its clock stands still rather than running back.
  time = np.maximum.accumulate(chosen.time.reshape(-1, length), axis=1).ravel()
  packets = Packets.select(chosen.amplitude, chosen.csi, time, needs)
  starts = find_starts(len(chosen), length)
  return packets.cut(starts, length, fill=not chosen.present.all()), indices[:, 0]
