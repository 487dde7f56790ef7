"""ESP32 text rows that end in a list of raw values, or in their base64.

These come from ESP32-CSI-Tool, Espressif's esp-csi and esp-radar, and users' own
loggers. Rows with a value in each column are tables.
"""

import collections
import itertools
import re
from typing import Any

import numpy as np

from wipid_jax.capture.clock import Clock
from wipid_jax.capture.decoder import MAC_PATTERN
from wipid_jax.capture.packets import DAMAGED, NO_CSI, Capture, Tally
from wipid_jax.capture.radios import esp32_fields
from wipid_jax.capture.radios.esp32_fields import NAME
from wipid_jax.capture.text import tokens
from wipid_jax.capture.text.esp32_rows import (
  TAG,
  Parser,
  Row,
  matrices,
  wall_clock,
  wall_column,
)

_LONGEST_LINE = 8192
_SAMPLED_LINES = 100
_MAC = re.compile(MAC_PATTERN)


def recognise(head: bytes) -> "Esp32Decoder | None":
  """A decoder for the commonest kind of row in `head`, if it has any, sound or not."""
  # Rows in brackets or with the tag, maybe in UTF-16, can follow any boot messages.
  is_marked = b"]" in head or b"\0" in head or TAG.encode() in head
  searched = head if is_marked else head[: 1 << 16]
  lines, _ = tokens.Lines(_LONGEST_LINE).split(searched, final=searched == head)
  later = (line for line in lines[_SAMPLED_LINES:] if "]" in line or TAG in line)
  sample = [*lines[:_SAMPLED_LINES], *itertools.islice(later, _SAMPLED_LINES)]
  if not any("]" in tokens.with_plain_lists(line) or TAG in line for line in sample):
    return None
  parser = Parser()
  rows = [row for row in map(parser.parse, sample) if isinstance(row, Row)]
  sized = [each for each in matrices(rows) if each[1].shape[1] in esp32_fields.SIZES]
  packets = [packet for _, values in sized for packet in values]
  quirks = esp32_fields.Quirks.of(packets)
  lists = (tokens.with_plain_lists(line) for line in sample if TAG in line)
  if not (
    any("]" in line and _MAC.search(line) for line in lists)
    or any(esp32_fields.are_raw(quirks.signed(packet)) for packet in packets)
  ):
    return None
  kinds = collections.Counter(
    (rows[index].kind, csi.shape[1])
    for indices, values in sized
    for own, csi in esp32_fields.carriers(values, quirks)[0]
    for index in indices[own]
  )
  whole = sorted(index for indices, _ in sized for index in indices)
  unit = tokens.unit_of(np.array([rows[i].time for i in whole]), parser.time_name)
  return Esp32Decoder(quirks, max(kinds, key=kinds.__getitem__, default=None), unit)


class Esp32Decoder:
  """Decodes rows into raw CSI, `[P, 1, S]`.

  Args:
    quirks: What happened to the values of all rows.
    kind: The `Row.kind` and the number of carriers to keep; by default the first met.
    unit: Microseconds in the unit of a time that is no counter.
  """

  def __init__(
    self, quirks: esp32_fields.Quirks, kind: tuple[Any, int] | None, unit: float
  ) -> None:
    self._quirks, self._kind, self._unit = quirks, kind, unit
    self._lines, self._parser = tokens.Lines(_LONGEST_LINE), Parser()
    self._clocks = {True: Clock(), False: Clock(wraps=False)}
    self._began: float | None = None

  def feed(self, chunk: bytes) -> Capture:
    return self._decode(*self._lines.split(chunk))

  def finish(self, chunk: bytes = b"") -> Capture:
    return self._decode(*self._lines.split(chunk, final=True))

  def _decode(self, lines: list[str], skipped: Tally) -> Capture:
    parsed = list(map(self._parser.parse, lines))
    rows = [row for row in parsed if isinstance(row, Row)]
    csi, reasons = self._carriers(rows)
    if len(csi) < len(lines):
      of_rows = iter(reasons)
      for line, row in zip(lines, parsed, strict=True):
        if reason := row if isinstance(row, str) else next(of_rows):
          skipped.add(reason, 1, 0 if reason == NO_CSI else len(line))
      rows = list(itertools.compress(rows, reasons == ""))
    if not rows:
      return Capture.empty(format=NAME, radio=NAME, skipped=skipped)
    first, times = rows[0], np.nan_to_num([row.time for row in rows])
    ticks = tokens.microseconds(times, 1 if first.counted else self._unit)
    time = self._clocks[first.counted].seconds(ticks)
    if self._began is None and (column := wall_column(first.cells)) is not None:
      self._began = wall_clock(first.cells[column]) - float(time[0])
    return Capture.from_array(
      csi[:, None],
      time=time,
      began=self._began,
      bandwidth=esp32_fields.bandwidth_of(csi.shape[1]),
      sender=None if first.sender is None else np.array([r.sender for r in rows]),
      format=NAME,
      radio=NAME,
      skipped=skipped,
    )

  def _carriers(self, rows: list[Row]) -> tuple[np.ndarray, np.ndarray]:
    """The CSI `[P, S]` of the rows to keep, and for every row why it is not, or ""."""
    reasons, found = np.full(len(rows), DAMAGED, object), []
    for indices, values in matrices(rows):
      kinds, reasons[indices] = esp32_fields.carriers(values, self._quirks)
      found += [(indices[own], csi) for own, csi in kinds if len(own)]
    if not found:
      return np.zeros((0, 0), np.complex64), reasons
    first, its = min(found, key=lambda each: each[0][0])
    kind, count = self._kind = self._kind or (rows[first[0]].kind, its.shape[1])
    unlike = (reasons == "") & [row.kind != kind for row in rows]
    kept = np.zeros((len(rows), count), np.complex64)
    for indices, csi in found:
      if csi.shape[1] == count:
        kept[indices] = csi
      else:
        reasons[indices] = "of another training field"
    reasons[unlike] = DAMAGED
    return kept[reasons == ""], reasons
