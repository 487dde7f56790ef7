"""The windower that training, files and live input share.

Axes: P packets, N windows, A antennas, S subcarriers, T packets in a window.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from wipid_jax.data import stretches

if TYPE_CHECKING:
  from wipid_jax.capture import Capture
  from wipid_jax.data.dataset import Dataset
  from wipid_jax.data.segments import Span

# A NumPy or JAX array, traced or not.
Array = Any


@dataclasses.dataclass(frozen=True, eq=False)
class Windows:
  """Where windows lie and whose they are; every field is int64 `[N]`.

  Attributes:
    start: The index of the window's first packet.
    person: An index into `Dataset.people`.
    session: Equal for windows of one session.
    recording: Equal for windows of one recording or event.
    segment: An index into `Dataset.segments`.
    first: The lowest start that a random crop may take.
    last: The highest.
  """

  start: np.ndarray
  person: np.ndarray
  session: np.ndarray
  recording: np.ndarray
  segment: np.ndarray
  first: np.ndarray
  last: np.ndarray

  def __len__(self) -> int:
    return len(self.start)

  def __getitem__(self, which: Any) -> Windows:
    """The windows that a mask, a slice or indices select."""
    return Windows(**{name: values[which] for name, values in vars(self).items()})


def list_windows(dataset: Dataset, spans: Iterable[Span]) -> Windows:
  """Lays whole windows end to end from the start of each span."""
  people = {name: index for index, name in enumerate(dataset.people)}
  sessions = _numbered(segment.session for segment in dataset.segments)
  recordings = _numbered(segment.group for segment in dataset.segments)
  rows = []
  for index, first, stop in spans:
    segment, last = dataset.segments[index], stop - dataset.window
    labels = (
      people[segment.person],
      sessions[segment.session],
      recordings[segment.group],
      index,
    )
    starts = range(first, last + 1, dataset.window)
    rows += [(start, *labels, first, last) for start in starts]
  return Windows(*np.array(rows, np.int64).reshape(-1, 7).T.copy())


def _numbered(labels: Iterable[Any]) -> dict[Any, int]:
  return {label: index for index, label in enumerate(dict.fromkeys(labels))}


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
  packets = amplitude[xp.asarray(start)[:, None] + xp.arange(length)]  # [N, T, A, S]
  if fill:
    count, _, antennas, subcarriers = packets.shape
    source = _nearest_present(xp, xp.any(packets != 0, axis=-1))
    packet = xp.arange(count)[:, None, None] * length + source
    rows = xp.reshape(packets, (count * length * antennas, subcarriers))
    packets = rows[packet * antennas + xp.arange(antennas)]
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


def capture_windows(capture: Capture, length: int) -> np.ndarray:
  """A capture's windows of raw amplitude, `[N, A, S, T]`; N is 0 if it is too short.

  Only packets of the commonest bandwidth count, as in `CaptureProfile.check`.
  """
  bandwidth = stretches.commonest_bandwidth(capture.bandwidth)
  found = stretches.unbroken_stretches(capture.time, capture.bandwidth)
  found = [packets for packets in found if capture.bandwidth[packets[0]] == bandwidth]
  kept = [np.empty(0, np.int64)]
  for packets in stretches.usable_stretches(found, length):
    kept.append(packets[: len(packets) // length * length])
  amplitude = capture.amplitude[np.concatenate(kept)]
  return cut_windows(amplitude, np.arange(0, len(amplitude), length), length)
