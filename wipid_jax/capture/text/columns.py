"""Works out which columns of a table hold the CSI, and which the time.

Axes: R rows, C columns.
"""

import collections
import functools
import itertools
import re
from collections.abc import Callable, Mapping, Sequence

import natsort
import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.capture import names as naming
from wipid_jax.capture import units
from wipid_jax.capture.arrays import axes
from wipid_jax.capture.radios import esp32_fields
from wipid_jax.capture.text.cells import FEWEST_VALUES, WIDTHS

_MOST_ADDED = 30
_NUMBER_IN_A_NAME = re.compile(r"[-+]?\d+|(?<![a-z])[a-c](?=_)")  # Or an antenna.


def find_values(
  numbers: np.ndarray, names: Sequence[str], given: str | None
) -> np.ndarray:
  """Their indices, `[1, V]`; `[2, V]` for real and imaginary parts that stand apart.

  Args:
    numbers: Some rows `[R, C]`, NaN where a cell is no number.
    names: The header, if there is one.
    given: The user's choice, such as "2-91" or "6-33,35-61".
  """
  if given:
    ends = [[int(end) for end in each.split("-")] for each in given.split(",")]
    if not all(1 <= each[0] <= each[-1] <= numbers.shape[1] for each in ends):
      raise WipidError(
        f"`columns={given}` does not fit its {numbers.shape[1]} columns."
      )
    return np.concatenate([np.arange(each[0] - 1, each[-1]) for each in ends])[None]
  numeric = np.flatnonzero(np.isfinite(numbers).mean(axis=0) >= 0.5).tolist()
  families = find_families(names)
  large = {
    name: each
    for name, each in families.items()
    if len(each) >= FEWEST_VALUES and np.isin(each, numeric).sum() >= FEWEST_VALUES
  }
  if not large or [*large] == ["#"]:  # pandas numbers every column of a bare matrix.
    times = naming.find_times(names)
    columns = large.get("#", [c for c in numeric if c not in times])
    found = _by_width(numbers, columns) or _by_length_field(numbers, columns)
    if found is None and not large:
      raise _unclear(numbers, columns)
    return np.array([_in_order(found or columns, names)])
  chosen = [_in_order(each, names) for each in _by_name(large)]
  if len(chosen) == 1:
    return np.array([_without_phases(numbers, chosen[0])])
  pairs = np.array(chosen)[::-1].T.ravel()  # As an ESP32 orders them.
  return pairs[None] if esp32_fields.are_raw(numbers[:, pairs]) else np.array(chosen)


def find_families(names: Sequence[str]) -> dict[str, list[int]]:
  """The columns whose names differ only in a number, by their name with a # for it."""
  families = collections.defaultdict(list)
  for column, name in enumerate(names):
    families[_NUMBER_IN_A_NAME.sub("#", name.lower())].append(column)
  return families


def _in_order(columns: list[int], names: Sequence[str]) -> list[int]:
  """By their numbers. A program may have reversed them, or sorted them as text."""
  own = [names[column] for column in columns] if names else []
  numbers = [int(number) for name in own for number in re.findall(r"-?\d{1,9}", name)]
  if own and len(numbers) == len(set(numbers)) == len(own):
    sign = -1 if max(numbers) <= 0 else 1  # In a-1 and a-2 it is a hyphen.
    return [columns[index] for index in np.argsort(np.multiply(sign, numbers))]
  if own and own in (sorted(own), natsort.natsorted(own, reverse=True)):
    return natsort.natsorted(columns, key=names.__getitem__)
  return columns


def _by_name(families: dict[str, list[int]]) -> list[list[int]]:
  parts = [families[name] for name in naming.find_parts(families)]
  if parts and len(parts[0]) == len(parts[1]):
    return parts
  amplitudes = [each for n, each in families.items() if re.search("amp|mag|abs", n)]
  found = amplitudes or list(families.values())
  if len(found) == 1:
    return found
  spans = ", ".join(f"{n} ({c[0] + 1}-{c[-1] + 1})" for n, c in [*families.items()][:8])
  raise WipidError(
    f"Several groups of its columns could be the CSI: {spans}. Give the first and the "
    "last column of the CSI with `columns=`."
  )


def is_plainly_added(column: np.ndarray, body: np.ndarray) -> bool:
  """Whether a column `[R]` among `[R, C]` is a count, a time or a signal strength."""
  if len(column) > 10 and np.sum(_steps(column) > 0) > 0.9 * len(column):
    level = np.median(np.abs(np.nan_to_num(body)))
    if not level / 10 < np.median(column) < 10 * level:
      return True
  is_strength = (column < 0).all() and np.mean(body < 0) < 0.15
  return bool(is_strength or _is_index(column) or _is_unix(column))


def _by_width(numbers: np.ndarray, columns: list[int]) -> list[int] | None:
  """Less what a logger adds at either end, if one way leaves a radio's width."""
  body = numbers[:, columns].real
  is_plain = functools.partial(is_plainly_added, body=body)

  def is_likely(column: np.ndarray) -> bool:
    constant = column[0] != 0 and (column == column[0]).all()
    return bool((column < 0).all() or constant or is_plain(column) or _rises(column))

  def ends(is_added: Callable[[np.ndarray], bool]) -> list[int]:
    return [len([*itertools.takewhile(is_added, body.T[::way])]) for way in (1, -1)]

  (left, right), (most_left, most_right) = ends(is_plain), ends(is_likely)
  ways = collections.defaultdict(list)
  for start in range(left, min(most_left, _MOST_ADDED) + 1):
    for end in range(right, min(most_right, _MOST_ADDED) + 1):
      kept = _without_phases(numbers, columns[start : len(columns) - end])
      if len(kept) in WIDTHS:
        ways[start + end].append(kept)
  fewest = ways[min(ways)] if ways else []
  return fewest[0] if len(fewest) == 1 else None


def _by_length_field(numbers: np.ndarray, columns: list[int]) -> list[int] | None:
  """An ESP32's raw values, where they end the row and a field before counts them."""
  for count in sorted(esp32_fields.SIZES, reverse=True):
    fields, values = numbers[:, columns[:-count]], numbers[:, columns[-count:]]
    is_counted = (np.mean(fields == count, axis=0) > 0.9).any()
    if is_counted and esp32_fields.are_raw(np.nan_to_num(values)):
      return columns[-count:] if fields.shape[1] <= _MOST_ADDED else None
  return None


def _unclear(numbers: np.ndarray, numeric: list[int]) -> WipidError:
  is_raw = bool(numeric) and esp32_fields.are_raw(
    np.nan_to_num(numbers[:, numeric[-52:]])
  )
  width, widths = numbers.shape[1], esp32_fields.SIZES if is_raw else axes.WIDTHS
  count = max((n for n in widths if n <= len(numeric)), default=len(numeric))
  last = numeric[-1] + 1 if numeric else width
  return WipidError(
    f"Its rows have {width:,} values, and neither a header nor that number shows which "
    f"are the CSI. Name them with `columns=`: the last {count} would be "
    f"`columns={last - count + 1}-{last}`. If each column is a packet, give `axes=ST`."
  )


def _without_phases(numbers: np.ndarray, columns: list[int]) -> list[int]:
  """Less the phases that follow the amplitudes, as in UT-HAR, or follow each one."""
  half = len(columns) // 2
  if np.iscomplexobj(numbers) or len(columns) % 2 or half not in axes.WIDTHS:
    return columns
  if esp32_fields.has_guard_band(numbers[:, columns]):
    return columns
  for first, second in (columns[:half], columns[half:]), (columns[::2], columns[1::2]):
    levels, angles = (np.nan_to_num(numbers[:, each]) for each in (first, second))
    signed = np.mean(angles < 0) > 0.2 and np.mean(levels < 0) < 0.02
    in_a_turn = np.pi / 2 < np.abs(angles).max() <= 2 * np.pi < np.median(levels)
    if signed or in_a_turn:
      return first
  return columns


def find_clock(times: Mapping[int, np.ndarray], names: Sequence[str]) -> int | None:
  """The clock among some columns, each read as `[R]` times."""
  free = [c for c in times if np.isfinite(times[c]).mean() >= 0.5]
  named = [c for c in naming.find_times(names) if c in free]
  unix = [c for c in free if _is_unix(times[c])]
  rising = [c for c in free if _rises(times[c]) and not _is_index(times[c])]
  unnamed = [
    c
    for c in rising
    if not names or not re.search("[a-zA-Z]", names[c]) or naming.find_unit(names[c])
  ]
  counters = [
    c for c in named if naming.is_counter(names[c]) and _steps(times[c]).any()
  ]
  surest = counters + [c for c in named if c in rising]
  return next(iter(surest + unix + unnamed + named), None)


def _steps(column: np.ndarray) -> np.ndarray:
  return np.diff(column[np.isfinite(column)].clip(-1e30, 1e30))


def _rises(column: np.ndarray) -> bool:
  """A clock may be coarse, or start again, but a status word also steps to and fro."""
  steps = _steps(column)
  return bool(np.sum(steps > 0) > 10 * np.sum(steps < 0))


def _is_index(column: np.ndarray) -> bool:
  steps = _steps(column)
  return len(steps) >= 2 and np.mean(steps == 1) >= 0.9


def _is_unix(column: np.ndarray) -> bool:
  column = column[np.isfinite(column)]
  return len(column) > 0 and units.find_unix_unit(float(np.median(column))) is not None
