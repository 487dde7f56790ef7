"""Finds the raw values, the sender and the time in a line of an ESP32 log."""

import base64
import collections
import csv
import functools
import math
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from wipid_jax.capture.packets import DAMAGED, NO_CSI
from wipid_jax.capture.text import tokens

TAG = "CSI_DATA"
_MOST_LAYOUTS = 1000
_LIST = re.compile(r"\[([-\d\s.,;|]{100,})\]")
_BASE64 = re.compile(r"[,;\t|] *\"?([A-Za-z0-9+/]{68,}={0,2})[\" ]*$")
_TIME_KEY = re.compile(r'"(\w*time\w*|ts?)": *"?([^",}]+)')  # In a line of JSON.
_PART_OF_A_ROW = re.compile(rf"^\W*{TAG}|(?:\d[ ,;\t]+-?\d*){{16}}")


class Row(NamedTuple):
  """`values` are parted by spaces. `time` is a counter of 32 bits if `counted`."""

  values: str
  cells: list[str]
  sender: int | None
  time: float
  counted: bool

  @property
  def kind(self) -> tuple[bool, ...]:
    """A row that lacks the others' time or address is what a cut left of one."""
    return self.sender is None, math.isnan(self.time), self.counted


class _RowLayout(NamedTuple):
  """Which of a row's cells hold its sender and its time, and how the time is read."""

  delimiter: str
  sender: int | None
  time: int | None
  read: Callable[[str], float]

  def row(self, values: str, cells: list[str]) -> Row:
    sender = None if self.sender is None else tokens.address(cells[self.sender])
    time = math.nan if self.time is None else self.read(cells[self.time])
    return Row(values, cells, sender, time, self.read is _counter)


class Parser:
  """Reads rows by the last header, where that fits, or as the firmware orders them.

  Finding a row's layout is slow, so rows that differ only in their digits share one.
  """

  def __init__(self) -> None:
    self._names: list[str] = []
    self._time_columns: list[int] = []
    self._layouts: dict[bytes, _RowLayout] = {}

  @property
  def time_name(self) -> str:
    return self._names[self._time_columns[0]] if self._time_columns else ""

  def parse(self, line: str) -> Row | str:
    """A line's row, or the reason why it has none."""
    before, _, rest = line.partition("[")
    values, closed, after = rest.partition("]")
    around = f"{before}list{after}" if closed and "[" not in values else ""
    pattern = around.encode().translate(None, b"-0123456789")
    try:
      if layout := self._layouts.get(pattern):
        return layout.row(_spaced(values), around.split(layout.delimiter))
      return self._unfamiliar(tokens.with_plain_lists(line), line, around, pattern)
    except (ValueError, csv.Error):
      return DAMAGED

  def _unfamiliar(
    self, plain: str, line: str, around: str, pattern: bytes
  ) -> Row | str:
    if not (found := _values(plain)):
      is_part = _PART_OF_A_ROW.search(plain)
      # A header may start with the tag too, but has no numbers.
      names = [] if is_part and re.search(r"\d\d", plain) else _cells(plain)
      if len(names) > 1 and (columns := tokens.time_columns(names)):
        self._names, self._time_columns, self._layouts = names, columns, {}
        return NO_CSI
      return DAMAGED if is_part else NO_CSI
    values, (first, last) = found
    # A row that was cut short may run into the next, and a whole row may be one cell.
    start, spliced = plain.rfind(TAG, 0, first), plain.count(TAG) + plain.count("[") > 2
    start = start if start > 0 and (spliced or plain[start - 1] == '"') else 0
    own = f"{plain[start:first]}list{plain[last:]}"
    layout = self._layout(cells := _cells(own), _delimiter(own))
    if key := _TIME_KEY.search(plain):
      read = _counter if tokens.is_counter(key[1]) else tokens.moment
      return layout._replace(time=-1, read=read).row(values, [*cells, key[2]])
    is_plain = plain == line and own == around and not spliced
    if is_plain and len(cells) == own.count(layout.delimiter) + 1:
      if len(self._layouts) > _MOST_LAYOUTS:
        self._layouts.clear()
      self._layouts[pattern] = layout
    return layout.row(values, cells)

  def _layout(self, cells: list[str], delimiter: str) -> _RowLayout:
    macs = [i for i, cell in enumerate(cells) if tokens.address(cell) is not None]
    layout = functools.partial(_RowLayout, delimiter, macs[-1] if macs else None)
    if len(cells) == len(self._names):
      read = _counter if tokens.is_counter(self.time_name) else tokens.moment
      return layout(self._time_columns[0], read)
    if macs and (column := _counter_column(cells, macs[-1])):
      return layout(column, _counter)
    return layout(wall_column(cells), wall_clock)


def _spaced(values: str) -> str:
  return values.replace(",", " ").replace(";", " ").replace("|", " ")


def _values(line: str) -> tuple[str, tuple[int, int]] | None:
  """A line's raw values, and where they stand."""
  if lists := list(_LIST.finditer(line)):
    # Lists of amplitudes and phases may stand beside it.
    raw = max(reversed(lists), key=lambda each: ("." not in each[1], "-" in each[1]))
    return _spaced(raw[1]), raw.span()
  if TAG in line and (match := _BASE64.search(line)):
    values = np.frombuffer(base64.b64decode(match[1]), np.int8)
    return " ".join(map(str, values.tolist())), match.span(1)
  return None


def matrices(rows: list[Row]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
  """The indices `[P]` and the values `[P, V]` of rows that are equally long."""

  def parsed(indices: list[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    try:
      yield np.array(indices), tokens.numbers([rows[i].values for i in indices])
    except ValueError:  # Some are unlike the others, or broken.
      alike = collections.defaultdict(list)
      for index in indices:
        alike[rows[index].values.count(" ")].append(index)
      half = len(indices) // 2
      parts = alike.values() if len(alike) > 1 else (indices[:half], indices[half:])
      for part in parts if half else ():
        yield from parsed(part)

  filled = [i for i, row in enumerate(rows) if row.values and not row.values.isspace()]
  return parsed(filled) if filled else iter(())


def _delimiter(line: str) -> str:
  return max(";\t|,", key=line.count)


def _cells(line: str) -> list[str]:
  return next(csv.reader([line], delimiter=_delimiter(line), skipinitialspace=True))


def _counter_column(cells: list[str], mac: int) -> int | None:
  """After the address, the C5, C6 and C61 print 11 fields; others print 20 or more."""
  fields = next((i for i, c in enumerate(cells[mac + 1 :]) if "list" in c), 0)
  return mac + 7 if fields == 11 else mac + 16 if fields >= 20 else None


def _counter(cell: str) -> int:
  """A spreadsheet may group its digits, or add a decimal zero."""
  if not cell.isdecimal():
    cell = re.sub(r"[.,]0$|[^-\dE]", "", cell.strip(), flags=re.ASCII)
  return int(cell) % 2**32


def wall_column(cells: list[str]) -> int | None:
  return next((i for i, c in enumerate(cells) if math.isfinite(wall_clock(c))), None)


def wall_clock(cell: str) -> float:
  """The Unix time that a cell plainly is; else NaN. A counter has no fraction."""
  if len(cell) < 12 or not (unit := tokens.unix_unit(value := tokens.moment(cell))):
    return math.nan
  return value * unit / 1e6
