"""Text in which a packet is no line: a transposed table, or one array of JSON."""

import contextlib
import dataclasses
import io
import itertools
import json
import re

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.capture.decoder import ReadOptions
from wipid_jax.capture.text import cells, columns, inference, tokens

_LARGEST_BYTES = 1 << 26
_TIME_LAST = re.compile(r"(\d*S\d*),?T")
_JSON_ARRAY = re.compile(rb"\W{0,3}\[\s*\{")  # Maybe after a byte-order mark.


def as_rows(
  head: bytes, file: io.BufferedReader, options: ReadOptions
) -> tuple[bytes, ReadOptions]:
  """A file's `head`, or all of it rewritten if it needs that, and how to read it."""
  if _JSON_ARRAY.match(head):
    text = _read_whole(head, file)
    # If this fails, its lines may still be rows.
    with contextlib.suppress(ValueError, RecursionError):
      text = "\n".join(map(json.dumps, json.loads(text))).encode()
    return text, options
  given = _TIME_LAST.fullmatch((options.axes or "").upper().replace(" ", ""))
  # A radio's log has pairs of zero bytes, which no text has, even in UTF-16.
  if b"\0\0" in head or not (given or _looks_transposed(head, file, options)):
    return head, options
  if not _may_be_transposed(inference.take_sample(head)):
    return head, options
  lines, _ = tokens.Lines(_LARGEST_BYTES).split(_read_whole(head, file), final=True)
  dialect = cells.find_dialect([line[:4096] for line in lines[-3:]])
  rows = [dialect.split(line) for line in lines if cells.may_be_row(line)]
  turned = "\n".join(map("\t".join, itertools.zip_longest(*rows, fillvalue="")))
  axes = f"T,{given[1]}" if given and given[1] != "S" else None
  return turned.encode("ascii", "replace"), dataclasses.replace(options, axes=axes)


def _read_whole(head: bytes, file: io.BufferedReader) -> bytes:
  text = head + file.read(_LARGEST_BYTES - len(head))
  if file.peek(1):
    raise WipidError(
      f"Text in which a packet is not one line may have {_LARGEST_BYTES >> 20} MB. "
      "Save it as a NumPy array, or with a packet in each line."
    )
  return text


def _may_be_transposed(sample: inference.Sample | None) -> bool:
  return bool(sample and sample.list_column is None and not sample.dialect.has_lists)


def _looks_transposed(
  head: bytes, file: io.BufferedReader, options: ReadOptions
) -> bool:
  """Whether its shape and values both say so. It asks where the shape allows either."""
  most_lines = 2 * max(cells.WIDTHS)
  if options.axes or options.columns or file.peek(1) or head.count(b"\n") > most_lines:
    return False
  lines, _ = tokens.Lines().split(head, final=True)
  counts = {len(lines) - extra for extra in range(3)} & cells.WIDTHS
  sample = inference.take_sample(head) if counts else None
  if not (sample and _may_be_transposed(sample)) or _names_values(sample.names):
    return False
  width, known = len(sample.rows[0]), {schema.width for schema in options.schemas}
  if width in known or not _rows_differ_more(sample.numbers):
    return False
  try:
    values = columns.find_values(sample.numbers, sample.names, None).shape[1]
  except WipidError:
    values = 0
  if values not in cells.WIDTHS or counts & known:
    return True
  if len(lines) not in counts:
    return False
  raise WipidError(
    f"Its {len(lines)} rows of {width} values could be packets or subcarriers. Give "
    "`axes=TS` if each row is a packet, or `axes=ST` if each column is."
  )


def _names_values(header: tuple[str, ...]) -> bool:
  return sum(bool(re.search("[a-zA-Z]", name)) for name in header) > len(header) / 2


def _rows_differ_more(numbers: np.ndarray) -> bool:
  """A room's subcarriers differ more from each other than its packets do."""
  level = np.abs(np.nan_to_num(numbers))
  of_rows, of_columns = (
    np.ptp(np.percentile(np.median(level, axis), [25, 75])) for axis in (1, 0)
  )
  return bool(of_rows > of_columns)
