"""Goes through a capture of any length in bounded memory, keeping what is sound.

Axes: N windows, A antennas, S subcarriers, T packets in a window.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.batch import Batch
from wipid_jax.capture import Capture, concatenate
from wipid_jax.capture.inspection.signal import find_sound, lack_of_signal
from wipid_jax.data.windows import capture_stretches, find_starts

_BLOCK_VALUES, _FEWEST_WINDOWS = 1 << 19, 2


def blocks(pieces: Iterable[Capture], window: int) -> Iterator[Capture]:
  """The same packets, in blocks that end where a `window` of packets does."""
  held = Capture.empty()
  for piece in filter(len, pieces):
    held = concatenate([held, piece])
    size = max(_BLOCK_VALUES // piece.amplitude[0].size, _FEWEST_WINDOWS * window)
    while len(held) >= 2 * size:
      last = capture_stretches(held[:size])[-1]
      spare = len(last) % window
      stop = last[-spare] if spare and last[-spare] > size // 2 else size
      yield held[:stop]
      held = held[stop:]
  yield held


class Screen:
  """Counts a capture's windows that a model cannot take, or that hold no signal.

  They are passed over. If they are half of the capture or more, they decide.

  Attributes:
    link: That of the capture.
  """

  def __init__(self) -> None:
    self._offered = self._refused = self._silent = self._sound = 0
    self.link: tuple[str, ...] = ()
    self._lack: str | None = None
    self._refusal: WipidError | None = None

  def cut_blocks(
    self, pieces: Iterable[Capture], window: int, cut: Callable[[Capture], Batch]
  ) -> Iterator[Batch]:
    """The windows of each block that `cut` does not refuse."""
    for block in blocks(pieces, window):
      offered = sum(len(find_starts(len(s), window)) for s in capture_stretches(block))
      self._offered += offered
      self.link = block.link
      try:
        batch = cut(block)
      except WipidError as error:
        self._refused += offered
        self._refusal = self._refusal or error.with_traceback(None)
      else:
        yield batch

  def sift(self, windows: np.ndarray) -> np.ndarray:
    """Which of `[N, A, S, T]` hold a signal, `[N]`."""
    sound = find_sound(windows)
    if not sound.all():
      self._lack = self._lack or lack_of_signal(windows[~sound])
    self._sound += int(sound.sum())
    self._silent += int((~sound).sum())
    return sound

  def conclude(self) -> str | None:
    """Raises the refusal, or says why there is no signal, if either decides."""
    if self._sound > self._silent + self._refused:
      return None
    if self._refusal and self._refused >= self._silent:
      raise self._refusal
    return self._lack

  @property
  def note(self) -> str | None:
    """What was passed over, if anything."""
    if self._sound >= self._offered:
      return None
    return (
      f"Passed over {self._offered - self._sound:,} of its {self._offered:,} windows, "
      "which hold no signal, or have another packet rate or bandwidth than the model's."
    )
