"""ESP32 text rows that end in a list of raw values, or in their base64.

These come from ESP32-CSI-Tool, Espressif's esp-csi and esp-radar, and users' own
loggers. Rows with a value in each column are tables.
"""

import base64
import collections
import csv
import math
import re
from typing import NamedTuple

import numpy as np

from wipid_jax.capture import esp32_fields, text
from wipid_jax.capture.clock import Clock
from wipid_jax.capture.decoder import MAC_PATTERN
from wipid_jax.capture.esp32_fields import NAME
from wipid_jax.capture.packets import DAMAGED, NO_CSI, Capture, Tally

TAG = "CSI_DATA"
_LONGEST_LINE = 8192
_SAMPLED_LINES = 100
_LIST = re.compile(r"\[([-\d\s.,;|]{100,})\]")
_BASE64 = re.compile(r"[,;\t|] *\"?([A-Za-z0-9+/]{68,}={0,2})[\" ]*$")
_TIME_KEY = re.compile(r'"(\w*time\w*|ts?)": *"?([^",}]+)')  # In a line of JSON.
_MAC = re.compile(MAC_PATTERN)
_PART_OF_A_ROW = re.compile(rf"^\W*{TAG}|(?:\d[ ,;\t]+-?\d*){{16}}")
_TO_SPACES = str.maketrans(",;|", "   ")


class _Row(NamedTuple):
  """`time` is a counter of 32 bits if `counted`. `wall` is a date, as a Unix time."""

  values: np.ndarray
  sender: int | None
  time: float
  counted: bool
  wall: float

  @property
  def kind(self) -> tuple[bool, ...]:
    """A row that lacks the others' time or address is what a cut left of one."""
    return self.sender is None, math.isnan(self.time), self.counted


class _Parser:
  """Reads rows by the last header, where that fits, or as the firmware orders them."""

  def __init__(self) -> None:
    self._names: list[str] = []
    self._time_columns: list[int] = []

  @property
  def time_name(self) -> str:
    return self._names[self._time_columns[0]] if self._time_columns else ""

  def parse(self, line: str) -> _Row | str:
    """A line's row, or the reason why it has none."""
    line = text.with_plain_lists(line)
    try:
      if found := _values(line):
        return self._row(line, *found)
      if _PART_OF_A_ROW.search(line):
        return DAMAGED
      if len(names := _cells(line)) > 1 and (columns := text.time_columns(names)):
        self._names, self._time_columns = names, columns
    except (ValueError, csv.Error):
      return DAMAGED
    return NO_CSI

  def _row(self, line: str, values: np.ndarray, span: tuple[int, int]) -> _Row:
    # A row that was cut short may run into the next, and a whole row may be one cell.
    start, spliced = line.rfind(TAG, 0, span[0]), line.count(TAG) + line.count("[") > 2
    start = start if start > 0 and (spliced or line[start - 1] == '"') else 0
    cells = _cells(line[start : span[0]] + "list" + line[span[1] :])
    macs = [i for i, cell in enumerate(cells) if text.address(cell) is not None]
    sender = text.address(cells[macs[-1]]) if macs else None
    wall = next(filter(math.isfinite, map(_wall_clock, cells)), math.nan)
    if key := _TIME_KEY.search(line):
      cell, counted = key[2], text.is_counter(key[1])
    elif len(cells) == len(self._names):
      cell, counted = cells[self._time_columns[0]], text.is_counter(self.time_name)
    elif macs and (column := _counter_column(cells, macs[-1])):
      cell, counted = cells[column], True
    else:
      return _Row(values, sender, wall, False, wall)
    time = _counter(cell) if counted else text.moment(cell)
    return _Row(values, sender, time, counted, wall)


def _values(line: str) -> tuple[np.ndarray, tuple[int, int]] | None:
  """A line's raw values, and where they stand."""
  if lists := list(_LIST.finditer(line)):
    # Lists of amplitudes and phases may stand beside it.
    raw = max(reversed(lists), key=lambda each: ("." not in each[1], "-" in each[1]))
    return np.array(raw[1].translate(_TO_SPACES).split(), float), raw.span()
  if TAG in line and (match := _BASE64.search(line)):
    values = np.frombuffer(base64.b64decode(match[1]), np.int8)
    return values.astype(float), match.span(1)
  return None


def _cells(line: str) -> list[str]:
  delimiter = max(";\t|,", key=line.count)
  return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _counter_column(cells: list[str], mac: int) -> int | None:
  """After the address, the C5, C6 and C61 print 11 fields; others print 20 or more."""
  fields = next((i for i, c in enumerate(cells[mac + 1 :]) if "list" in c), 0)
  return mac + 7 if fields == 11 else mac + 16 if fields >= 20 else None


def _counter(cell: str) -> int:
  """A spreadsheet may group its digits, or add a decimal zero."""
  return int(re.sub(r"[.,]0$|[^-\dE]", "", cell.strip(), flags=re.ASCII)) % 2**32


def _wall_clock(cell: str) -> float:
  """The Unix time that a cell plainly is; else NaN. A counter has no fraction."""
  if len(cell) < 12 or not (unit := text.unix_unit(value := text.moment(cell))):
    return math.nan
  return value * unit / 1e6


def recognise(head: bytes) -> "Esp32Decoder | None":
  """A decoder for the commonest kind of row in `head`, if it has any, sound or not."""
  lines, _ = text.Lines(_LONGEST_LINE).split(head, final=True)
  parser = _Parser()
  first = [text.with_plain_lists(line) for line in lines[:_SAMPLED_LINES]]
  later = [line for line in lines[_SAMPLED_LINES:] if "]" in line or TAG in line]
  sample = (first + later)[: 2 * _SAMPLED_LINES]
  rows = [row for row in map(parser.parse, sample) if isinstance(row, _Row)]
  rows = [row for row in rows if len(row.values) in esp32_fields.SIZES]
  quirks = esp32_fields.Quirks.of([row.values for row in rows])
  tagged = any(TAG in line and "]" in line and _MAC.search(line) for line in sample)
  if tagged or any(esp32_fields.are_raw(quirks.signed(row.values)) for row in rows):
    return Esp32Decoder(rows, parser.time_name)
  return None


class Esp32Decoder:
  """Decodes rows into raw CSI, `[P, 1, S]`, of the commonest kind among `sample`."""

  def __init__(self, sample: list[_Row], time_name: str) -> None:
    self._lines, self._parser = text.Lines(_LONGEST_LINE), _Parser()
    self._quirks = esp32_fields.Quirks.of([row.values for row in sample])
    kinds = collections.Counter(
      (row.kind, len(csi))
      for row in sample
      if not isinstance(csi := self._carriers(row), str)
    )
    self._kind = max(kinds, key=kinds.__getitem__, default=None)
    self._unit = text.unit_of(np.array([row.time for row in sample]), time_name)
    self._clocks = {True: Clock(), False: Clock(wraps=False)}
    self._began: float | None = None

  def feed(self, chunk: bytes) -> Capture:
    return self._decode(*self._lines.split(chunk))

  def finish(self, chunk: bytes = b"") -> Capture:
    return self._decode(*self._lines.split(chunk, final=True))

  def _decode(self, lines: list[str], skipped: Tally) -> Capture:
    rows, packets = [], []
    for line in lines:
      row = self._parser.parse(line)
      csi = row if isinstance(row, str) else self._like_the_others(row)
      if isinstance(csi, str):
        skipped.add(csi, 1, 0 if csi == NO_CSI else len(line))
      elif isinstance(row, _Row):
        rows.append(row)
        packets.append(csi)
    if not rows:
      return Capture.empty(format=NAME, radio=NAME, skipped=skipped)
    first, times = rows[0], np.nan_to_num([row.time for row in rows])
    ticks = text.microseconds(times, 1 if first.counted else self._unit)
    time = self._clocks[first.counted].seconds(ticks)
    if self._began is None and not math.isnan(first.wall):
      self._began = first.wall - float(time[0])
    return Capture.from_array(
      np.stack(packets)[:, None],
      time=time,
      began=self._began,
      bandwidth=esp32_fields.bandwidth_of(len(packets[0])),
      sender=None if first.sender is None else np.array([r.sender for r in rows]),
      format=NAME,
      radio=NAME,
      skipped=skipped,
    )

  def _carriers(self, row: _Row) -> np.ndarray | str:
    return esp32_fields.carriers(row.values[None], self._quirks)[0]

  def _like_the_others(self, row: _Row) -> np.ndarray | str:
    if isinstance(csi := self._carriers(row), str):
      return csi
    kind, count = self._kind = self._kind or (row.kind, len(csi))
    if row.kind != kind:
      return DAMAGED
    return csi if len(csi) == count else "of another training field"
