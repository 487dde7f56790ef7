"""Turns rows of text into packets, as a `Schema` says. Axes: P packets, V values."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from wipid_jax.capture import links, units
from wipid_jax.capture.arrays import axes, matrices
from wipid_jax.capture.clock import Clock
from wipid_jax.capture.decoder import Decoder, ReadOptions
from wipid_jax.capture.packets import DAMAGED, NO_CSI, Capture
from wipid_jax.capture.radios import esp32_fields
from wipid_jax.capture.text import cells, inference, tokens
from wipid_jax.capture.text.schema import Schema

TABLE = "table"
FORMATS = (TABLE, esp32_fields.NAME)


class _Rows(NamedTuple):
  """Each one's index among the lines of a chunk, its values as text, and its cells."""

  indices: list[int]
  values: list[str]
  cells: list[list[str]]


def recognise(head: bytes, options: ReadOptions, fewest: int) -> "TextDecoder | None":
  """A decoder for the rows in `head`. A table needs `fewest` to show its columns."""
  sample = inference.take_sample(head)
  if not sample or (sample.list_column is None and len(sample.rows) < fewest):
    return None
  return TextDecoder(inference.find_schema(sample, options), sample, options)


class TextDecoder(Decoder):
  """Decodes rows that are written like those of `sample`."""

  def __init__(
    self, schema: Schema, sample: inference.Sample, options: ReadOptions
  ) -> None:
    self._schema, self._dialect = schema, sample.dialect
    self._format = esp32_fields.NAME if schema.kind == "esp32" else TABLE
    self._lines = tokens.Lines()
    self._clock = Clock(wraps=schema.is_counter)
    self._began: float | None = None
    self._columns = [*schema.values, *schema.imaginary]
    is_spaced = schema.is_list or sample.dialect.delimiter == " "
    self._delimiter = None if is_spaced else sample.dialect.delimiter
    first, last = self._columns[0], self._columns[-1]
    is_span = self._columns == list(range(first, last + 1))
    self._columns_after = schema.width - last - 1
    self._blanks = [""] * len(self._columns)
    # An ESP32's rows differ in length, also where each value has a column.
    self._is_ragged = schema.is_list or (is_span and schema.kind == "esp32")
    self._split = self._split_cells
    if schema.is_list:
      self._split = self._cut_out_list
    elif is_span and not sample.dialect.has_lists:
      self._split = self._cut_out_span
    named = "/".join(
      schema.names[c] if schema.names else "a column" for c in schema.link
    )
    given = options.link if schema.link else None
    self._link = links.Choice(f"links, by {named}", "link", given, options.usual_links)
    some = [values for _, values in self._parse_values(self._split_rows(sample.lines))]
    self._matrices = matrices.Matrices(schema.kind, some, options.field)

  def decode(self, chunk: bytes, *, final: bool) -> Capture:
    lines, skipped = self._lines.split(chunk, final=final)
    every_row = self._split_rows(lines)
    rows = self._keep_link(every_row)
    times, senders = self._parse_fields(rows)
    line_of = np.array(rows.indices, int)
    reasons = np.full(len(lines), DAMAGED, object)
    reasons[every_row.indices], reasons[line_of] = links.OTHER_LINKS, DAMAGED
    kept, packets = [np.zeros(0, int)], []
    for indices, values in self._parse_values(rows):
      is_whole = np.isfinite(times[indices]) & (senders[indices] >= 0)
      indices = indices[is_whole]
      csi, why = self._matrices.decode(values[is_whole])
      reasons[line_of[indices]] = why
      kept.append(indices[why == ""])
      packets.append(csi)
    for index in np.flatnonzero(reasons != ""):
      if self._is_header(lines[index]) or not cells.may_be_row(lines[index]):
        skipped.add(NO_CSI, 1)
      else:
        is_lost = reasons[index] not in (links.OTHER_LINKS, esp32_fields.OTHER_FIELD)
        skipped.add(reasons[index], 1, is_lost * len(lines[index]))
    order, chosen = np.argsort(np.concatenate(kept)), np.sort(np.concatenate(kept))
    if not len(chosen):
      return Capture.empty(format=self._format, skipped=skipped)
    time = self._clock.seconds(units.to_microseconds(times[chosen], self._schema.unit))
    self._began = self._began or self._find_start(rows.cells[chosen[0]], time[0])
    capture = self._matrices.wrap(
      np.concatenate(packets)[order],
      time=time,
      began=self._began,
      sender=None if self._schema.sender is None else senders[chosen],
      format=self._format,
      skipped=skipped,
      schema=self._schema,
      notes=self._schema.notes,
    )
    return self._link.mark(capture)

  def _keep_link(self, rows: _Rows) -> _Rows:
    """Before the clock is read, since each receiver has its own."""
    if not self._schema.link:
      return rows
    is_kept = self._link.keep(self._schema.name_links(rows.cells))
    return _Rows._make(list(itertools.compress(each, is_kept)) for each in rows)

  def _find_start(self, row: list[str], time: float) -> float | None:
    """The Unix time at which the clock read zero, from a row and its `time`."""
    if self._clock.began or self._schema.date is None:
      return self._clock.began
    date = tokens.parse_date(row[self._schema.date])
    return date - float(time) if math.isfinite(date) else None

  def _is_header(self, line: str) -> bool:
    header = self._dialect.header
    return header is not None and line.endswith(header)

  def _split_rows(self, lines: list[str]) -> _Rows:
    """Those that have the schema's columns."""
    rows, width = _Rows([], [], []), self._schema.width
    for index, line in enumerate(lines):
      values, row = self._split(line)
      if len(row) == width and values.strip() and not self._is_header(line):
        rows.indices.append(index)
        rows.values.append(values)
        rows.cells.append(row)
    return rows

  def _split_cells(self, line: str) -> tuple[str, list[str]]:
    """Any line's values and cells. The next two are faster for plain lines."""
    schema, row = self._schema, self._dialect.split(line)
    if schema.is_list:
      padded = [*row, *[""] * schema.width][: schema.width]
      values = padded[self._columns[0]]
      # Firmwares differ in the fields before the list, but not up to their clock.
      if schema.sender is not None and not cells.may_hold_list([values]):
        values = max(row, key=len, default="")
      return cells.part_by_spaces(values), padded
    row = cells.expand_lists(row)
    chosen = [row[column] for column in self._columns if column < len(row)]
    if self._is_ragged:
      span = slice(self._columns[0], self._columns[-1] + 1 + len(row) - schema.width)
      chosen, row[span] = row[span], [""] * len(self._columns)
    return (self._delimiter or " ").join(chosen), row

  def _cut_out_list(self, line: str) -> tuple[str, list[str]]:
    before, _, rest = line.partition("[")
    values, closed, after = rest.partition("]")
    row = (before + after).split(self._dialect.delimiter)
    is_plain = closed and "[" not in rest and "(" not in values and "{" not in before
    if is_plain and len(row) == self._schema.width:
      return cells.part_by_spaces(values), row
    return self._split_cells(line)

  def _cut_out_span(self, line: str) -> tuple[str, list[str]]:
    if '"' in line or "[" in line:
      return self._split_cells(line)
    delimiter = self._delimiter
    *before, rest = line.split(delimiter, self._columns[0]) or [""]
    values, *after = rest.rsplit(delimiter, self._columns_after) or [""]
    row = [*before, *self._blanks, *after]
    return values if delimiter == "," else values.replace(",", "."), row

  def _parse_fields(self, rows: _Rows) -> tuple[np.ndarray, np.ndarray]:
    """Times and senders `[P]`: zero without such a column, and NaN or -1 if broken."""
    schema = self._schema
    times, senders = np.zeros(len(rows.cells)), np.zeros(len(rows.cells), np.int64)
    if schema.time is not None:
      texts = [row[schema.time] for row in rows.cells]
      times = tokens.parse_times(texts, is_counter=schema.is_counter)
      if schema.date == schema.time:  # What a cut leaves of a date is a small number.
        times[times * schema.unit < 1e15] = np.nan
    if schema.sender is not None:
      found = (tokens.parse_address(row[schema.sender]) for row in rows.cells)
      senders[:] = [-1 if address is None else address for address in found]
    return times, senders

  def _parse_values(self, rows: _Rows) -> list[tuple[np.ndarray, np.ndarray]]:
    """The indices `[P]` and the values `[P, A, S]` of rows that are equally long."""
    schema, groups = self._schema, []
    for indices, values in tokens.parse_rows(rows.values, self._delimiter):
      if not (self._is_ragged or values.shape[1] == len(self._columns)):
        continue
      if schema.imaginary:
        real, imaginary = np.split(values, 2, axis=1)
        with np.errstate(invalid="ignore"):
          values = real + 1j * imaginary
      groups.append((indices, axes.arrange(values, schema.axes)[0, :, 0]))
    return groups
