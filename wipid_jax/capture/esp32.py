"""ESP32 text rows: ESP32-CSI-Tool, Espressif's esp-csi, and bare rows of numbers.

Every row starts with the legacy training field, 64 bins over 20 MHz whatever
the packet's own width. That is the part read here.
"""

import csv
import itertools
import re
import statistics
from typing import NamedTuple

import numpy as np

from wipid_jax.capture.clock import Clock
from wipid_jax.capture.decoder import MAC_PATTERN
from wipid_jax.capture.packets import ALL_ZERO, DAMAGED, NO_CSI, Capture, Tally

NAME = "esp32"
_VALUES = 128  # 64 bins, each an imaginary and then a real part.
_ROW_SIZES = {128, 256, 376, 380, 384, 612}  # With further training fields.
_INT8 = frozenset(range(-128, 128))
_LONGEST_LINE = 8192

_CARRIERS = np.r_[-26:0, 1:27]
_CENTRED_BINS = _CARRIERS + 32
# In FFT order carrier 1 is overwritten by a status word; its neighbour stands in.
_FFT_BINS = np.where(_CARRIERS == 1, 2, _CARRIERS % 64)

_MAC = re.compile(MAC_PATTERN.encode())
_TAGGED = re.compile(
  rb"(?P<mac>%b)[\"' ]*(?P<comma>[,;\t|])(?P<fields>[^\[:]*)\[(?P<values>[^\[\]]*)\]"
  % _MAC.pattern
)
_PART_OF_A_ROW = re.compile(rb"^\W*CSI_DATA|(?:\d[ ,;\t]+-?\d*){16}")
_TO_SPACES = bytes.maketrans(b",;|\"'[]", b" " * 7)


class _Row(NamedTuple):
  values: list[float]
  microseconds: int | None = None
  sender: int | None = None

  @property
  def kind(self) -> str:
    if self.sender is not None:
      return "tagged"
    return "bare" if self.microseconds is None else "timed"

  @property
  def in_fft_order(self) -> bool:
    """Whether the guard band is in the middle. It can move within a file."""
    return not any(self.values[2 * 29 : 2 * 36])

  @property
  def centred(self) -> bool:
    return not any(self.values[2 * 2 : 2 * 4] + self.values[2 * 61 :])


def recognise(head: bytes) -> "Esp32Decoder | None":
  """A decoder for the commonest kind of row in `head`, if it has any, sound or not."""
  lines = [line[-_LONGEST_LINE:] for line in head.splitlines()]
  # The last line may be unfinished, and so look like another kind.
  rows = (row for row in map(_parse, lines[:-1]) if isinstance(row, _Row))
  if kinds := [row.kind for row in itertools.islice(rows, 20)]:
    return Esp32Decoder(statistics.mode(kinds))
  tagged = any(
    b"CSI_DATA" in line and b"]" in line and _MAC.search(line) for line in lines
  )
  return (
    Esp32Decoder()
    if tagged or (lines and isinstance(_parse(lines[-1]), _Row))
    else None
  )


def _parse(line: bytes) -> _Row | str:
  """A line's row, or the reason why it has none."""
  try:
    tagged = _TAGGED.search(line) if b":" in line else None
    row = _tagged_row(tagged) if tagged else _bare_row(line)
  except (ValueError, csv.Error):
    return DAMAGED if _PART_OF_A_ROW.search(line) else NO_CSI
  if not _INT8.issuperset(row.values):
    return DAMAGED
  if not any(row.values[4:]):
    return ALL_ZERO
  return row if row.in_fft_order != row.centred else "in an unknown bin order"


def _tagged_row(match: re.Match[bytes]) -> _Row:
  text, comma = match["fields"].decode(errors="replace"), match["comma"].decode()
  *fields, _ = next(csv.reader([text], delimiter=comma, skipinitialspace=True))
  words = match["values"].translate(_TO_SPACES).split()
  # After the address, the C5 and C6 print 11 fields; other chips print 20 or more.
  if len(words) not in _ROW_SIZES or (len(fields) != 11 and len(fields) < 20):
    raise ValueError("Not a whole row.")
  # A spreadsheet may group the digits, or add a decimal zero.
  counter = re.sub(
    r"[.,]0$|[.,'\s]", "", fields[6 if len(fields) == 11 else 15].strip()
  )
  sender = int(match["mac"].replace(b":", b""), 16)
  return _Row(list(map(float, words[:_VALUES])), int(counter) % 2**32, sender)


def _bare_row(line: bytes) -> _Row:
  if b";" in line or b"\t" in line:  # Then a comma is a decimal mark.
    line = line.replace(b",", b".")
  words = line.removeprefix(b"\xef\xbb\xbf").translate(_TO_SPACES).split()
  if len(words) == _VALUES:
    return _Row(list(map(float, words)))
  if len(words) == _VALUES + 1 and 1e9 <= (unix_time := float(words.pop())) < 1e10:
    return _Row(list(map(float, words)), round(unix_time * 1e6))
  raise ValueError("Not a whole row.")


class Esp32Decoder:
  """Decodes rows into raw CSI, `[P, 1, 52]`, lowest frequency first."""

  def __init__(self, kind: str | None = None) -> None:
    """`kind` is "tagged", "timed" or "bare"; by default, that of the first row."""
    self._held = b""
    self._kind = kind
    self._counter, self._unix_time = Clock(), Clock(wraps=False)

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
      row = self._like_the_others(_parse(line))
      if isinstance(row, _Row):
        rows.append(row)
      else:
        skipped.add(row, 1, 0 if row == NO_CSI else len(line))
    if not rows:
      return Capture.empty(1, len(_CARRIERS), format=NAME, radio=NAME, skipped=skipped)
    clock = self._counter if self._kind == "tagged" else self._unix_time
    return Capture.from_array(
      _csi(rows),
      time=clock.seconds(np.array([row.microseconds or 0 for row in rows])),
      began=clock.began,
      bandwidth=20,
      sender=None if rows[0].sender is None else np.array([r.sender for r in rows]),
      format=NAME,
      radio=NAME,
      skipped=skipped,
    )

  def _like_the_others(self, row: _Row | str) -> _Row | str:
    """A row that lacks the others' time or address is what a cut left of one."""
    if isinstance(row, str):
      return row
    self._kind = self._kind or row.kind
    return row if row.kind == self._kind else DAMAGED


def _end_of(line: bytes, skipped: Tally) -> bytes:
  skipped.add(DAMAGED, size=max(len(line) - _LONGEST_LINE, 0))
  return line[-_LONGEST_LINE:]


def _csi(rows: list[_Row]) -> np.ndarray:
  values = np.array([row.values for row in rows], np.float32)
  bins = values[:, 1::2] + 1j * values[:, ::2]
  in_fft_order = np.array([[row.in_fft_order] for row in rows])
  return np.where(in_fft_order, bins[:, _FFT_BINS], bins[:, _CENTRED_BINS])[:, None]
