"""Goes through a capture of any length in bounded memory, and accounts for all of it.

Axes: N windows, A antennas, S subcarriers, T packets in a window.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import Json
from wipid_jax.base.wording import counted
from wipid_jax.batch import Batch
from wipid_jax.capture import Capture, CaptureFile, Skipped, Tally, concatenate
from wipid_jax.capture.decoder import OtherField
from wipid_jax.capture.inspection.signal import find_sound, lack_of_signal
from wipid_jax.capture.links import keep_one_sender
from wipid_jax.capture.packets import NO_CSI
from wipid_jax.capture.radios.esp32_fields import OTHER_FIELD
from wipid_jax.data.windows import capture_stretches
from wipid_jax.inference.requirements import Requirements

_BLOCK_VALUES, _FEWEST_WINDOWS = 1 << 19, 2
OTHER_RATE, NO_SIGNAL = "at another packet rate or bandwidth", "without a signal"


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


class Account:
  """What was read of one capture, what was used, and what was left out.

  Attributes:
    packets: How many were read.
    windows: How many are used.
    left_out: How many further windows there were, by the reason for leaving them out.
    skipped: What the reader could not use.
    link: That of the capture.
    recorded: The Unix time of its first packet, if it has a date.
    refusal: The first reason why the model could not take some of it.
  """

  def __init__(
    self, requirements: Requirements, pieces: Iterable[Capture], name: object
  ) -> None:
    self._requirements, self._pieces, self._name = requirements, pieces, name
    self.packets = self.windows = self._between_gaps = 0
    self.left_out, self.skipped = {OTHER_RATE: 0, NO_SIGNAL: 0}, Tally()
    self.link: tuple[str, ...] = ()
    self.recorded: float | None = None
    self.refusal: WipidError | None = None
    self._lack: str | None = None

  def read(self) -> Iterator[Capture]:
    """The pieces, of one transmitter."""
    for piece in keep_one_sender(self._pieces, self._requirements.profile.reading):
      self.skipped.merge(piece.skipped)
      if piece.began and len(piece) and not self.packets:
        self.recorded = piece.began + float(piece.time[0])
      self.packets, self.link = self.packets + len(piece), piece.link or self.link
      yield piece

  def cut(self) -> Iterator[tuple[Batch, np.ndarray]]:
    """The windows that the model can take, and the index of each one's first packet."""
    first, length = 0, self._requirements.packets_per_window
    for block in blocks(self.read(), length):
      lengths = [len(stretch) for stretch in capture_stretches(block)]
      offered, used = sum(each // length for each in lengths), 0
      self._between_gaps += len(block) - sum(n for n in lengths if n >= length)
      try:
        batch, start = self._requirements.cut(block, self._name)
        used = len(start)
        yield batch, first + start
        if used < offered:
          self._requirements.check(block, self._name)
      except WipidError as error:
        self.refusal = self.refusal or error.with_traceback(None)
      self.windows += used
      self.left_out[OTHER_RATE] += max(offered - used, 0)
      first += len(block)

  def sift(self, windows: np.ndarray) -> np.ndarray:
    """Which of `[N, A, S, T]` hold a signal, `[N]`. The others count as left out."""
    sound = find_sound(windows)
    if silent := int(np.sum(~sound)):
      self._lack = self._lack or lack_of_signal(windows[~sound])
      self.windows -= silent
      self.left_out[NO_SIGNAL] += silent
    return sound

  def conclude(self) -> str | None:
    """If half or more was left out, it raises the refusal or tells of no signal."""
    refused = self.left_out[OTHER_RATE] if self.refusal else 0
    silent = self.left_out[NO_SIGNAL]
    if self.windows > refused + silent:
      return None
    if self.refusal and refused >= silent:
      raise self.explain(self.refusal)
    return self._lack

  def explain(self, refusal: WipidError) -> WipidError:
    """With its cause, if most rows were left out for their training field."""
    others = self.skipped.get(OTHER_FIELD, Skipped()).packets
    if others <= self.packets:
      return refusal
    return OtherField(
      f"{self._name} has only {self.packets:,} rows with the training field of the "
      f"other captures, and {others:,} with another."
    )

  @property
  def note(self) -> str | None:
    """What was left out, if anything."""
    lost = [f"{counted(n, 'window')} {why}" for why, n in self.left_out.items() if n]
    if self._between_gaps >= self._requirements.packets_per_window:
      lost.append(f"{self._between_gaps:,} packets in stretches shorter than a window")
    if skipped := Tally({k: v for k, v in self.skipped.items() if k != NO_CSI}):
      lost.append(str(skipped))
    used = counted(self.windows, "window")
    return f"Used {used}, and left out {'; '.join(lost)}." if lost else None

  def tell(self) -> None:
    """Gives the note to whoever gets the notes of the capture's file."""
    if isinstance(self._pieces, CaptureFile) and self.note:
      self._pieces.tell(f"{self._name}: {self.note}")

  def to_json(self) -> Json:
    return {
      "packets": self.packets,
      "windows": self.windows,
      "windows_left_out": self.left_out,
      "packets_in_short_stretches": self._between_gaps,
      "skipped": {why: vars(amount) for why, amount in self.skipped.items()},
    }
