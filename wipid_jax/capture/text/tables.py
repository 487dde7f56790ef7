"""Text tables with a packet in each row: amplitudes, complex or raw values."""

import contextlib
import csv
import dataclasses
import functools
import itertools
import math
import re
import statistics
from typing import Any, NamedTuple

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.capture.arrays.axes import arrange, infer_row
from wipid_jax.capture.arrays.matrices import Matrices
from wipid_jax.capture.clock import Clock
from wipid_jax.capture.decoder import ReadOptions
from wipid_jax.capture.packets import DAMAGED, NO_CSI, Capture, Tally
from wipid_jax.capture.text import columns, tokens

NAME = "table"
_LONGEST_LINE = 1 << 17
_SAMPLED_LINES = 60
_DELIMITERS = ";\t,| "
_NUMBER = re.compile(r"\b\d+\b")
_LIST, _WORD = re.compile(r'"?\[([^\[\]]{48,})\]"?'), re.compile(r"[^\s,;]+")
_SHORT_INTEGER = re.compile(r"-?\d{1,5}")
_NO_BRACKETS = str.maketrans("", "", "[]")


def _cells(line: str, delimiter: str) -> list[str]:
  line = tokens.with_plain_lists(line).removeprefix("#")
  if match := _LIST.search(line):  # Its values count as cells.
    line = (
      line[: match.start()]
      + delimiter.join(_WORD.findall(match[1]))
      + line[match.end() :]
    )
  line = line.translate(_NO_BRACKETS)
  if delimiter != ",":  # Then a comma is a decimal mark.
    line = line.replace(",", ".")
  if delimiter == " ":
    return line.replace('"', "").split()
  cells = line.replace('"', "").split(delimiter)
  if delimiter == "," and line.count('"') > 2:
    # A spreadsheet quotes the cells that hold a decimal comma.
    try:
      cells = [c.replace(",", ".") for c in next(csv.reader([line]))]
    except csv.Error:
      return []
  return cells[:-1] if not cells[-1].strip() else cells


def _numbers(cells: list[str]) -> np.ndarray:
  try:
    return np.array(cells, float)
  except ValueError:
    return np.array([tokens.number(cell) for cell in cells])


def _count(cells: list[str]) -> int:
  enough = len(cells) >= columns.FEWEST_VALUES
  return int(np.isfinite(_numbers(cells)).sum()) if enough else 0


def _is_header(cells: list[str], numbers: np.ndarray) -> bool:
  """Whether these are names, or the numbers of the columns as pandas writes them."""
  finite = numbers[np.isfinite(numbers)]
  if len(finite) > len(cells) / 2:
    return bool(np.count_nonzero(finite[1:] - finite[:-1] == 1) > 0.8 * len(finite))
  return sum(c.strip().lower() not in ("", "nan") for c in cells) > len(cells) / 2


def recognise(head: bytes, options: ReadOptions, fewest: int) -> "TableDecoder | None":
  """A decoder for the table in `head`, if that has `fewest` rows or more."""
  lines, _ = tokens.Lines(_LONGEST_LINE).split(head[: 4 * _LONGEST_LINE], final=True)
  titles = lines[:_SAMPLED_LINES]
  lines = [line for line in lines if len(line) >= 2 * columns.FEWEST_VALUES]
  lines = lines[:_SAMPLED_LINES]
  probes = lines[:: len(lines) // 10 + 1]
  has_lists = any("[" in tokens.with_plain_lists(probe) for probe in probes)
  marks = [d for d in _DELIMITERS if has_lists or any(d in p for p in probes)] or [","]
  delimiter = (
    max(marks, key=lambda d: sum(_count(_cells(p, d)) for p in probes))
    if marks[1:]
    else marks[0]
  )
  headers, rows, parsed = [], [], []
  for cells in (
    _cells(line, delimiter) for line in [t for t in titles if t not in lines] + lines
  ):
    if _is_header(cells, numbers := _numbers(cells)):
      headers.append(cells)
    elif np.isfinite(numbers).sum() >= columns.FEWEST_VALUES:
      rows.append(cells)
      parsed.append(numbers)
  if not rows:
    return None
  width = statistics.mode(sorted(map(len, rows), reverse=True))
  rows = [row for row in rows if len(row) == width]
  parsed = [row for row in parsed if len(row) == width]
  if len(rows) < fewest:
    return None
  names = next(filter(None, (_stretched(header, width) for header in headers)), [])
  return TableDecoder(delimiter, rows, parsed, names, options)


def _stretched(header: list[str], width: int) -> list[str]:
  """A name for each cell, though one name may stand for all the values. Else none."""
  if len(header) == width:
    return header
  named = [
    i for i, name in enumerate(header) if re.search("csi|data|amp|raw", name.lower())
  ]
  times = tokens.time_columns(header)
  named = [i for i in named if i not in times]
  if (
    not named
    or len(header) < 2
    or (count := width - len(header) + 1) not in columns.WIDTHS
  ):
    return []
  at = named[-1]
  return [*header[:at], *(f"value {i}" for i in range(count)), *header[at + 1 :]]


class _Rows(NamedTuple):
  """Every cell `[P, columns]`, and each row's time and sender, `[P]`."""

  numbers: np.ndarray
  times: np.ndarray
  senders: np.ndarray


class TableDecoder:
  """Decodes rows that are like those of `sample`.

  `parsed` holds those rows' numbers, and `names` their header, if any.
  """

  def __init__(
    self,
    delimiter: str,
    sample: list[list[str]],
    parsed: list[np.ndarray],
    names: list[str],
    options: ReadOptions,
  ) -> None:
    self._delimiter, self._width = delimiter, len(sample[0])
    self._lines = tokens.Lines(_LONGEST_LINE)
    numbers = np.array(parsed)
    self._values = columns.value_columns(numbers, names, options.columns)
    self._complex = len(self._values) == 2 or np.iscomplexobj(numbers)
    self._axes = options.axes or infer_row(self._select(numbers))
    if not self._axes.upper().lstrip().startswith("T"):
      raise WipidError(
        f"A table's rows are packets, so `axes={self._axes}` needs T first."
      )
    self._matrices = Matrices(self._arranged(numbers))
    self.format = "esp32" if self._matrices.esp32_carriers else NAME

    times = np.full(numbers.shape, math.nan)
    for column in np.setdiff1d(np.arange(self._width), self._values):
      times[:, column] = [tokens.moment(row[column]) for row in sample]
    self._time = columns.time_column(times, names, self._values)
    name = names[self._time] if names and self._time is not None else ""
    self._unit = tokens.unit_of(times[:, self._time or 0], name)
    self._clock = Clock(wraps=tokens.is_counter(name))
    addresses = (
      i for i, cell in enumerate(sample[-1]) if tokens.address(cell) is not None
    )
    self._sender = next(addresses, None)
    self._plain = delimiter.encode() * (self._width - 1)
    is_whole = [
      all(map(_SHORT_INTEGER.fullmatch, each)) for each in zip(*sample[:3], strict=True)
    ]
    runs = [(whole, len([*run])) for whole, run in itertools.groupby(is_whole)]
    self._record = np.dtype([("", "i4" if whole else "f8", (n,)) for whole, n in runs])

  def feed(self, chunk: bytes) -> Capture:
    return self._decode(*self._lines.split(chunk))

  def finish(self, chunk: bytes = b"") -> Capture:
    return self._decode(*self._lines.split(chunk, final=True))

  def _decode(self, lines: list[str], skipped: Tally) -> Capture:
    runs = [
      self._rows(list(run), skipped, is_plain)
      for is_plain, run in itertools.groupby(lines, self._is_plain)
    ]
    if not (runs := [run for run in runs if len(run.numbers)]):
      return Capture.empty(format=self.format, skipped=skipped)
    numbers, times, senders = map(np.concatenate, zip(*runs, strict=True))
    capture = self._matrices.capture(
      self._arranged(numbers),
      self._clock.seconds(tokens.microseconds(times, self._unit)),
      began=self._clock.began,
      sender=None if self._sender is None else senders,
      format=self.format,
    )
    skipped.merge(capture.skipped)
    return dataclasses.replace(capture, skipped=skipped)

  def _is_plain(self, line: str) -> bool:
    """Whether it holds a number for each column, and nothing else."""
    cells = line.removesuffix(self._delimiter).encode()
    return cells.translate(None, b"0123456789+-.eE") == self._plain

  def _rows(self, lines: list[str], skipped: Tally, is_plain: bool) -> _Rows:
    if is_plain and (rows := self._at_once(lines)):
      return rows
    found = []
    for line in lines:
      cells = _cells(line, self._delimiter)
      if isinstance(row := self._row(cells), str):
        skipped.add(row, 1, 0 if row == NO_CSI else len(line))
      else:
        found.append((*row, tokens.address(cells[self._sender or 0]) or 0))
    return _Rows(*(np.array([row[part] for row in found]) for part in range(3)))

  def _at_once(self, lines: list[str]) -> _Rows | None:
    """Plain lines, unless one is broken or may be a header."""
    try:
      numbers = self._parse(lines)
    except ValueError:
      return None
    times = np.zeros(len(lines)) if self._time is None else numbers[:, self._time]
    middle = numbers[:, self._width // 2 - 4 : self._width // 2 + 4]
    counts_up = np.count_nonzero(middle[:, 1:] == middle[:, :-1] + 1, axis=1).max() > 5
    if counts_up or not (abs(times) < 1e20).all():
      return None
    return _Rows(numbers, times, np.zeros(len(lines), np.int64))

  def _parse(self, lines: list[str]) -> np.ndarray:
    """`[P, columns]`. Whole numbers parse three times as fast."""
    parse: Any = functools.partial(
      np.loadtxt, lines, delimiter=self._delimiter, usecols=range(self._width)
    )
    with contextlib.suppress(ValueError):
      runs = parse(self._record, ndmin=1)
      return np.hstack([runs[name] for name in runs.dtype.names], dtype=float)
    return parse(ndmin=2)

  def _row(self, cells: list[str]) -> tuple[np.ndarray, float] | str:
    """A row's numbers and its time, or the reason why it has none."""
    if len(cells) == self._width - 1 and self._width - 1 not in self._values:
      cells = [*cells, ""] if self._time != self._width - 1 else cells
    if len(cells) != self._width:
      some = len(_NUMBER.findall(" ".join(cells)[-2000:])) > 16
      return DAMAGED if some else NO_CSI
    numbers = _numbers(cells)
    if _is_header(cells, numbers) or not "".join(cells).strip():
      return NO_CSI
    time = 0.0 if self._time is None else tokens.moment(cells[self._time])
    return DAMAGED if math.isnan(time) else (numbers, time)

  def _select(self, numbers: np.ndarray) -> np.ndarray:
    """The values `[P, V]` of whole rows `[P, columns]`."""
    first, *second = (numbers[:, each] for each in self._values)
    with np.errstate(invalid="ignore"):
      values = first + 1j * second[0] if second else first
    return values.astype(complex) if self._complex else values.real

  def _arranged(self, numbers: np.ndarray) -> np.ndarray:
    return arrange(self._select(numbers), self._axes)[0, :, 0]
