"""One answer for a capture of any length, in bounded memory.

Axes: N windows, A antennas, S subcarriers, T packets in a window, D embedding.
"""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np

from wipid_jax.capture import Capture, concatenate
from wipid_jax.data.windows import capture_stretches
from wipid_jax.errors import WipidError
from wipid_jax.identity.admission import changes, lack_of_signal
from wipid_jax.identity.matching import Answer, Matcher, Pooled

_BLOCK_VALUES, _FEWEST_WINDOWS = 1 << 19, 8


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


class Judged:
  """What the blocks of one capture add up to.

  Windows that the model cannot take, or that hold no signal, are passed over. If they
  are half of the capture or more, they decide the answer.
  """

  def __init__(self) -> None:
    self._sound, self._silent, self._refused, self._offered = Pooled(), Pooled(), 0, 0
    self._lack: str | None = None
    self._refusal: WipidError | None = None

  def refuse(self, offered: int, error: WipidError) -> None:
    """A block of so many windows."""
    self._offered += offered
    self._refused += offered
    self._refusal = self._refusal or error.with_traceback(None)

  def add(self, offered: int, windows: np.ndarray, embeddings: np.ndarray) -> None:
    """Those `[N, A, S, T]` that the model takes of a block's, and their `[N, D]`."""
    self._offered += offered
    sound = changes(windows)
    if sound.any() and lack_of_signal(windows[sound]):
      sound[:] = False
    if not sound.all():
      self._lack = self._lack or lack_of_signal(windows[~sound])
    self._sound = self._sound.plus(embeddings[sound])
    self._silent = self._silent.plus(embeddings[~sound])

  def answer(self, matcher: Matcher, claim: str | None) -> Answer:
    used, silent = self._sound.windows, self._silent.windows
    if used <= silent + self._refused:
      if self._refusal and self._refused >= silent:
        raise self._refusal
      return matcher.answer(self._silent, claim).without_signal(self._lack)
    answer = matcher.answer(self._sound, claim)
    if used >= self._offered:
      return answer
    caveat = (
      f"Passed over {self._offered - used:,} of its {self._offered:,} windows, which "
      "hold no signal, or have another packet rate or bandwidth than the training data."
    )
    return dataclasses.replace(answer, caveat=f"{caveat} {answer.caveat or ''}".strip())
