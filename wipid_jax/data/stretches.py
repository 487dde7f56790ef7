"""Which packets of a capture may share a window.

A stretch is an array of packet indices, not a range, because a radio can interleave
20 and 40 MHz packets. Axes: P packets.
"""

import numpy as np

MAX_GAP_S = 2.0
PADDABLE_SHARE = 0.9


def unbroken_stretches(time: np.ndarray, bandwidth: np.ndarray) -> list[np.ndarray]:
  """Parts packets by bandwidth, and wherever the clock jumps by more than 2 s.

  Args:
    time: Seconds, `[P]`; NaN where unknown.
    bandwidth: MHz, `[P]`.

  Returns:
    The indices of each stretch's packets, in order of their first packets.
  """
  stretches = []
  for width in np.unique(bandwidth):
    packets = np.flatnonzero(bandwidth == width)
    jumps = np.abs(np.diff(time[packets])) > MAX_GAP_S
    stretches += np.split(packets, np.flatnonzero(jumps) + 1)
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


def packet_rate(time: np.ndarray) -> float | None:
  """One over the median interval of `time` `[P]`; None without a running clock."""
  if len(time) < 2:
    return None
  interval = np.median(np.diff(time), overwrite_input=True)
  return float(1 / interval) if interval > 0 else None


def commonest_bandwidth(bandwidth: np.ndarray) -> int:
  """The bandwidth that most of the packets `[P]` have; 0 where unknown."""
  return int(np.bincount(bandwidth, minlength=1).argmax())
