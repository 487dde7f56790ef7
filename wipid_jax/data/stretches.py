"""Which packets of a capture may share a window.

A stretch is an array of packet indices, not a range, because a radio can interleave
20 and 40 MHz packets. Axes: P packets.
"""

import numpy as np

from wipid_jax.capture.survey import MAX_GAP_S

PADDABLE_SHARE = 0.9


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
