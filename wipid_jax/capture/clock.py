"""Turns a radio's microsecond counter into seconds that never decrease."""

import numpy as np

# A step back becomes a pause this long: longer than any gap that a window may span.
BREAK_S = 3.0
# Packets logged slightly out of order are no break.
_JITTER_US = 10_000


class Clock:
  """Follows a counter across chunks, wraps and restarts."""

  def __init__(self, *, wraps: bool = True) -> None:
    """`wraps` says that the counter has 32 bits, and so wraps every 71.6 minutes."""
    self._step_type = np.int32 if wraps else np.int64
    self._last: int | None = None
    self._elapsed = 0
    self._first: int | None = None

  @property
  def began(self) -> float | None:
    """The first reading in seconds, if it looks like a Unix time."""
    return self._first / 1e6 if self._first and 1e15 <= self._first < 1e16 else None

  def seconds(self, microseconds: np.ndarray) -> np.ndarray:
    """Seconds since the first reading ever given, for the next `[P]` readings."""
    if not len(microseconds):
      return np.zeros(0)
    ticks = microseconds.astype(np.int64)
    self._first = int(ticks[0]) if self._first is None else self._first
    steps = ticks - np.append(
      self._first if self._last is None else self._last, ticks[:-1]
    )
    # As signed 32-bit numbers, a wrap is a small step and a step back stays negative.
    steps = steps.astype(self._step_type).astype(np.int64)
    steps = np.where(steps < -_JITTER_US, round(BREAK_S * 1e6), np.maximum(steps, 0))
    elapsed = self._elapsed + np.cumsum(steps)
    self._last, self._elapsed = int(ticks[-1]), int(elapsed[-1])
    return elapsed / 1e6
