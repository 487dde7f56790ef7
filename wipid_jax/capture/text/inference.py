"""Works out a table's `Schema` from its first rows. Every guess about text is here.

Axes: R rows, C columns.
"""

import dataclasses
import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.capture import names as naming
from wipid_jax.capture import units
from wipid_jax.capture.arrays import axes, matrices
from wipid_jax.capture.decoder import EVERY, ReadOptions
from wipid_jax.capture.radios import esp32_fields
from wipid_jax.capture.text import cells, columns, tokens
from wipid_jax.capture.text.cells import Dialect
from wipid_jax.capture.text.schema import Schema

_SAMPLED_LINES = 60
_AMPLITUDES = re.compile(r"[0.\s]*+[1-9][^-]*")  # Not all zero, and none below it.


class Sample(NamedTuple):
  """The first rows of a file, of its commonest width.

  Attributes:
    lines: Some of any width, from all over the start of the file.
    rows: Their cells, in the columns of a `Schema`.
    numbers: The same as `[R, C]`, NaN where a cell is no number.
    names: The header, if there is one.
    list_column: That of an ESP32's list, if there is one.
  """

  dialect: Dialect
  lines: list[str]
  rows: list[list[str]]
  numbers: np.ndarray
  names: tuple[str, ...]
  list_column: int | None

  def read_times(self, column: int, *, is_counter: bool) -> np.ndarray:
    """`[R]`; NaN where a cell is no time."""
    return tokens.parse_times([row[column] for row in self.rows], is_counter=is_counter)


def take_sample(head: bytes) -> Sample | None:
  """None if `head` holds no row."""
  lines: list[str] = []
  others: list[str] = []
  above = None
  every_line, _ = tokens.Lines().split(head, final=True)
  for line in every_line:
    if cells.may_be_row(line):
      lines.append(line)
    else:
      others.append(line)
      above = above if lines else line
    if len(lines) == _SAMPLED_LINES:
      break
  if not lines:
    return None
  dialect = cells.find_dialect(lines[:: len(lines) // 5 + 1])
  split = [dialect.split(line) for line in lines]
  has_lists = any(map(cells.may_hold_list, split))
  list_column = _find_esp32_list(split) if has_lists else None
  unexpanded = split
  if list_column is None:
    dialect = dialect._replace(has_lists=has_lists)
    split = [cells.expand_lists(row) for row in split]
  numbers = [tokens.parse_numbers(row) for row in split]
  found = [i for i, row in enumerate(split) if _is_row(row, numbers[i], list_column)]
  if not found:
    return None
  others += [line for index, line in enumerate(lines) if index not in found]
  width = statistics.mode(sorted((len(split[index]) for index in found), reverse=True))
  found = [index for index in found if len(split[index]) == width]
  first = unexpanded[found[0]]
  header, names = _find_header(dialect, others[-_SAMPLED_LINES:], first, above)
  if len(first) < width:
    names = _name_lists(names, first)
  return Sample(
    dialect._replace(header=header),
    [lines[found[0]], *every_line[:: len(every_line) // _SAMPLED_LINES | 1]],
    [split[index] for index in found],
    np.array([numbers[index] for index in found]),
    names,
    list_column,
  )


def _find_esp32_list(rows: list[list[str]]) -> int | None:
  """The column of raw values. Lists of amplitudes and phases may stand beside it."""
  lists: dict[int, list[str]] = {}
  for row in filter(cells.may_hold_list, rows):
    for column, cell in enumerate(row):
      if cells.split_list(cell):
        lists.setdefault(column, []).append(cells.part_by_spaces(cell))
  usual = [column for column in sorted(lists) if 2 * len(lists[column]) >= len(rows)]
  raw = [column for column in usual if _holds_raw_values(lists[column])]
  if len(raw) == 1:  # Two would be real and imaginary parts.
    return raw[0]
  tagged = (row for row in rows if any(cells.TAG in cell for cell in row))
  if usual and any(_find_sender(row) is not None for row in tagged):
    last = (raw or usual)[-1]  # The firmware's own rows, however damaged their values.
    is_amplitude = not raw and all(_AMPLITUDES.fullmatch(each) for each in lists[last])
    return None if is_amplitude else last
  return None


def _holds_raw_values(lists: list[str]) -> bool:
  groups = tokens.parse_rows(lists, None)
  packets = [p for _, group in groups for p in group if len(p) in esp32_fields.SIZES]
  quirks = esp32_fields.find_quirks(packets)
  return any(esp32_fields.are_raw(quirks.restore_signs(packet)) for packet in packets)


def _is_row(row: list[str], numbers: np.ndarray, list_column: int | None) -> bool:
  """Unlike names, and the numbers of the columns as pandas writes them."""
  if list_column is not None:
    return len(row) > list_column and bool(cells.split_list(row[list_column]))
  count = int(np.count_nonzero(np.isfinite(numbers)))
  return count >= cells.FEWEST_VALUES and not _counts_up(numbers)


def _counts_up(numbers: np.ndarray) -> bool:
  finite = numbers[np.isfinite(numbers)]
  return bool(np.count_nonzero(finite[1:] - finite[:-1] == 1) > 0.8 * len(finite))


def _find_header(
  dialect: Dialect, lines: list[str], row: list[str], above: str | None
) -> tuple[str | None, tuple[str, ...]]:
  """The line that names the columns of `row`, and a name for each.

  One of a board's messages may have as many cells as a row has. So a header must name a
  time, or number its columns, or be the line `above` the first row.
  """
  if dialect.keys:
    return None, _name_each(list(dialect.keys), row)
  for line in lines:
    names = _name_each(dialect.split(line), row)
    if names and (naming.find_times(names) or cells.may_be_row(line) or line == above):
      return line, names
  return None, ()


def _name_lists(names: tuple[str, ...], row: list[str]) -> tuple[str, ...]:
  """A name for each value of the lists in `row`, so that no other column joins them."""
  expanded = []
  for name, cell in zip(names or [""] * len(row), row, strict=True):
    count = len(cells.split_list(cell))
    expanded += [f"{name or 'value'} {number}" for number in range(count)] or [name]
  return tuple(expanded)


def _name_each(header: list[str], row: list[str]) -> tuple[str, ...]:
  """A name for each cell, though one name may stand for all the values. Else none."""
  names = [name.strip() for name in header]
  if not row[-1].strip() and names and names[-1]:  # Rows may end in a delimiter.
    return _name_each([*names, ""], row) or _stretch(names, len(row))
  return _stretch(names, len(row))


def _stretch(names: list[str], width: int) -> tuple[str, ...]:
  numbers = tokens.parse_numbers(names)
  words = (
    sum(name.lower() not in ("", "nan") for name in names) - np.isfinite(numbers).sum()
  )
  if words <= len(names) / 2 and not _counts_up(numbers):
    return ()
  if len(names) == width:
    return tuple(names)
  family = max(columns.find_families(names).values(), key=len)
  if {len(family), len(family) + width - len(names)} <= esp32_fields.SIZES:
    names = [*names[: family[0]], "data", *names[family[-1] + 1 :]]  # Rows differ.
  count, times = width - len(names) + 1, naming.find_times(names)
  of_values = [
    column
    for column, name in enumerate(names)
    if re.search("csi|data|amp|raw", name.lower()) and column not in times
  ]
  if not of_values or len(names) + len(family) < 3 or count not in cells.WIDTHS:
    return ()
  at = of_values[-1]
  return (*names[:at], *(f"value {i}" for i in range(count)), *names[at + 1 :])


def find_schema(sample: Sample, options: ReadOptions) -> Schema:
  """What the rows show. Where they leave it open, an earlier like table decides."""
  width = len(sample.rows[0])
  alike = [
    schema
    for schema in options.schemas
    if schema.width == width and sample.names in ((), schema.names)
  ]
  if sample.list_column is not None:
    schema = Schema(width, sample.names, (sample.list_column,))
  else:
    try:
      real, *imaginary = columns.find_values(
        sample.numbers, sample.names, options.columns
      ).tolist()
      schema = Schema(width, sample.names, tuple(real), tuple(*imaginary))
    except WipidError:
      if not alike or alike[0].is_list:
        raise
      schema = Schema(width, sample.names, alike[0].values, alike[0].imaginary)
  earlier = next((each for each in alike if each.values == schema.values), None)
  if not schema.is_list:
    _refuse_grouped_digits(sample.numbers[:, schema.values])
    schema = _with_kind(schema, sample.numbers, options.axes, earlier)
  return _with_fields(schema, sample, options, earlier)


def _refuse_grouped_digits(values: np.ndarray) -> None:
  """Beside 975, a spreadsheet's 1,233 would pass for a little over one."""
  size = np.abs(values[np.isfinite(values)])
  whole, others = size[(size % 1 == 0) & (size > 0)], size[size % 1 != 0]
  if min(len(whole), len(others)) <= len(size) / 100 or np.iscomplexobj(values):
    return
  are_thousands = others.min() > 1 and np.allclose(others, others.round(3), 0, 1e-9)
  if are_thousands and whole.max() < 1000 and np.median(whole) > 30 * np.median(others):
    raise WipidError(
      "Its numbers seem to have a thousands separator, as in 1,233, which could also "
      "be a decimal mark. Save it again without the separator."
    )


def _with_kind(
  schema: Schema, numbers: np.ndarray, order: str | None, earlier: Schema | None
) -> Schema:
  """With what the values of some rows `[R, C]` are, and how they form antennas."""
  values = numbers[:, schema.values]
  if schema.imaginary:
    with np.errstate(invalid="ignore"):
      values = values + 1j * numbers[:, schema.imaginary]
  order = order or (earlier.axes if earlier else axes.infer_row(values))
  if not order.upper().lstrip().startswith("T"):
    raise WipidError(f"A table has two axes. For `axes={order}`, give TS or ST.")
  kind = matrices.infer_kind(axes.arrange(values, order)[0, :, 0])
  # Raw values can be mostly positive for a while, and then look like amplitudes.
  if earlier and earlier.kind == "esp32" and kind == "real" and (values < 0).any():
    kind = "esp32"
  return dataclasses.replace(schema, kind=kind, axes=order)


def _with_fields(
  schema: Schema, sample: Sample, options: ReadOptions, earlier: Schema | None
) -> Schema:
  """With the columns beside the values: the clock, date, sender and link."""
  middle = sample.rows[len(sample.rows) // 2]  # The first may be cut.
  free = sorted(set(range(schema.width)) - {*schema.values, *schema.imaginary})
  dates = (column for column in free if np.isfinite(tokens.parse_date(middle[column])))
  named = {column: schema.names[column] for column in free if schema.names}
  sender = _find_sender(
    ["" if naming.is_receiver(named.get(i, "")) else c for i, c in enumerate(middle)]
  )
  link = _find_link(sample, [c for c in free if c != sender], options.link)
  schema = dataclasses.replace(schema, sender=sender, link=link, date=next(dates, None))
  names = schema.names or _name_as_firmware(schema)
  counters = {column for column, name in enumerate(names) if naming.is_counter(name)}
  links = schema.name_links(sample.rows)  # Each receiver has a clock of its own.
  own = links == statistics.mode(links)
  times = {c: sample.read_times(c, is_counter=c in counters)[own] for c in free}
  time = columns.find_clock(times, names)
  if time is None:
    return schema
  name = names[time] if names else ""
  expected = earlier.interval if earlier else None
  unit, notes = units.infer(
    times[time], name, given=options.time_unit, interval=expected
  )
  return dataclasses.replace(
    schema,
    time=time,
    unit=unit,
    interval=unit * units.measure_step(times[time]),
    is_counter=time in counters,
    notes=notes,
  )


def _find_link(sample: Sample, free: list[int], given: str | None) -> tuple[int, ...]:
  """The columns that name a radio. Failing those, the one that holds the user's."""
  middle, names = sample.rows[len(sample.rows) // 2], sample.names
  found = tuple(
    column
    for column in free
    if (names and naming.is_link(names[column]))
    or naming.is_numbered_radio(middle[column])
  )
  if found or given in (None, EVERY):
    return found
  counts = [sum(row[c].strip(" \"'") == given for row in sample.rows) for c in free]
  holding = [c for c, count in zip(free, counts, strict=True) if count > 2]
  if len(holding) != 1:
    raise WipidError(
      f"No column is named like a radio, nor does just one hold {given}. Check "
      "`link=`, or name that column node."
    )
  return tuple(holding)


def _find_sender(row: Sequence[str]) -> int | None:
  addresses = (
    i for i, cell in enumerate(row) if tokens.parse_address(cell) is not None
  )
  return next(addresses, None)


def _name_as_firmware(schema: Schema) -> tuple[str, ...]:
  """After the address, the C5, C6 and C61 print 11 fields; others print 20 or more."""
  if schema.sender is None or not schema.is_list:
    return ()
  fields = schema.values[0] - schema.sender - 1
  if fields != 11 and fields < 20:
    return ()
  names = ["field"] * schema.width
  names[schema.sender + (7 if fields == 11 else 16)] = "local_timestamp"
  return tuple(names)
