"""ESP32 text rows: ESP32-CSI-Tool, Espressif's esp-csi, and bare rows of numbers.

Every row starts with the legacy training field, 64 bins over 20 MHz whatever
the packet's own width. That is the part read here.
"""

import re
from typing import NamedTuple

import numpy as np

from wipid_jax.capture.clock import Clock
from wipid_jax.capture.decoder import MAC_PATTERN
from wipid_jax.capture.packets import ALL_ZERO, DAMAGED, NO_CSI, Capture, Tally

NAME = "esp32"
_VALUES = 128  # 64 bins, each an imaginary and then a real part.
_ROW_SIZES = {128, 256, 376, 380, 384, 612}  # With further training fields.
_LONGEST_LINE = 8192

_CARRIERS = np.r_[-26:0, 1:27]
_CENTRED_BINS = _CARRIERS + 32
# In FFT order carrier 1 is overwritten by a status word; its neighbour stands in.
_FFT_BINS = np.where(_CARRIERS == 1, 2, _CARRIERS % 64)

_TAGGED = re.compile(
  rb"(?P<mac>%b)[\"' ]*(?P<comma>[,;\t|])(?P<fields>[^\[:]*)\[(?P<values>[^\[\]]*)\]"
  % MAC_PATTERN.encode()
)
_PART_OF_A_ROW = re.compile(rb"CSI_DATA\W+\w|(?:\d[ ,;\t]+-?\d*){16}")
_TO_SPACES = bytes.maketrans(b",;|\"'[]", b" " * 7)


class _Row(NamedTuple):
  values: list[int]
  microseconds: int | None = None
  sender: int | None = None

  @property
  def kind(self) -> tuple[bool, bool]:
    return self.microseconds is None, self.sender is None

  @property
  def in_fft_order(self) -> bool:
    """Whether the guard band is in the middle. It can move within a file."""
    return not any(self.values[2 * 29 : 2 * 36])

  @property
  def centred(self) -> bool:
    return not any(self.values[2 * 2 : 2 * 4] + self.values[2 * 61 :])


def recognises(head: bytes) -> bool:
  """Whether a line of `head` is a row, usable or not."""
  lines = (line[-_LONGEST_LINE:] for line in head.splitlines())
  return any(_TAGGED.search(line) or isinstance(_parse(line), _Row) for line in lines)


def _parse(line: bytes) -> _Row | str:
  """A line's row, or the reason why it has none."""
  try:
    tagged = _TAGGED.search(line)
    row = _tagged_row(tagged) if tagged else _bare_row(line)
  except (ValueError, OverflowError):
    return DAMAGED if _PART_OF_A_ROW.search(line) else NO_CSI
  if min(row.values) < -128 or max(row.values) > 127:
    return DAMAGED
  if not any(row.values[4:]):
    return ALL_ZERO
  return row if row.in_fft_order != row.centred else "in an unknown bin order"


def _tagged_row(match: re.Match[bytes]) -> _Row:
  fields = match["fields"].split(match["comma"])[:-1]
  words = match["values"].translate(_TO_SPACES).split()
  # After the address, the C5 and C6 print 11 fields; other chips print 20 or more.
  if len(words) not in _ROW_SIZES or (len(fields) != 11 and len(fields) < 20):
    raise ValueError("Not a whole row.")
  counter = fields[6 if len(fields) == 11 else 15].translate(_TO_SPACES)
  sender = int(match["mac"].replace(b":", b""), 16)
  return _Row(list(map(int, words[:_VALUES])), int(counter) % 2**32, sender)


def _bare_row(line: bytes) -> _Row:
  if b";" in line or b"\t" in line:  # Then a comma is a decimal mark.
    line = line.replace(b",", b".")
  words = line.removeprefix(b"\xef\xbb\xbf").translate(_TO_SPACES).split()
  if len(words) == _VALUES:
    return _Row(list(map(int, words)))
  if len(words) == _VALUES + 1 and 1e9 <= (unix_time := float(words.pop())) < 1e10:
    return _Row(list(map(int, words)), round(unix_time * 1e6))
  raise ValueError("Not a whole row.")


class Esp32Decoder:
  """Decodes rows into raw CSI, `[P, 1, 52]`, lowest frequency first."""

  def __init__(self) -> None:
    self._held = b""
    self._first: _Row | None = None
    self._clock = Clock()

  def feed(self, chunk: bytes) -> Capture:
    *lines, held = (self._held + chunk).replace(b"\r", b"\n").split(b"\n")
    skipped = Tally()
    self._held = _end_of(held, skipped)
    return self._decode(lines, skipped)

  def finish(self, chunk: bytes = b"") -> Capture:
    return self.feed(chunk + b"\n")

  def _decode(self, lines: list[bytes], skipped: Tally) -> Capture:
    rows = []
    for line in (_end_of(line, skipped) for line in lines if line):
      row = self._like_the_first(_parse(line))
      if isinstance(row, _Row):
        rows.append(row)
      else:
        skipped.add(row, 1, 0 if row == NO_CSI else len(line))
    if not rows:
      return Capture.empty(1, len(_CARRIERS), format=NAME, radio=NAME, skipped=skipped)
    return Capture.from_array(
      _csi(rows),
      time=self._clock.seconds(np.array([row.microseconds or 0 for row in rows])),
      bandwidth=20,
      sender=None if rows[0].sender is None else np.array([r.sender for r in rows]),
      format=NAME,
      radio=NAME,
      skipped=skipped,
    )

  def _like_the_first(self, row: _Row | str) -> _Row | str:
    """A row that lacks the others' time or address is what a cut left of one."""
    if isinstance(row, str):
      return row
    if self._first is None:
      self._first, self._clock = row, Clock(wraps=row.sender is not None)
    return row if row.kind == self._first.kind else DAMAGED


def _end_of(line: bytes, skipped: Tally) -> bytes:
  skipped.add(DAMAGED, size=max(len(line) - _LONGEST_LINE, 0))
  return line[-_LONGEST_LINE:]


def _csi(rows: list[_Row]) -> np.ndarray:
  values = np.array([row.values for row in rows], np.float32)
  bins = values[:, 1::2] + 1j * values[:, ::2]
  in_fft_order = np.array([[row.in_fft_order] for row in rows])
  return np.where(in_fft_order, bins[:, _FFT_BINS], bins[:, _CENTRED_BINS])[:, None]
