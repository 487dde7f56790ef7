"""Works out which columns of a table hold the CSI, and which the time.

Axes: R rows, C columns.
"""

import collections
import re
from collections.abc import Sequence

import numpy as np

from wipid_jax.capture import axes, esp32_fields, text
from wipid_jax.errors import WipidError

FEWEST_VALUES = 24
_WIDTHS = axes.WIDTHS | esp32_fields.SIZES


def value_columns(
  numbers: np.ndarray, names: Sequence[str], given: str | None
) -> np.ndarray:
  """Their indices, `[1, V]`; `[2, V]` for real and imaginary parts that stand apart.

  Args:
    numbers: Some rows `[R, C]`, NaN where a cell is no number.
    names: The header, if there is one.
    given: The user's choice, such as "2-91".
  """
  if given:
    first, last = map(int, given.split("-"))
    if not 1 <= first < last <= numbers.shape[1]:
      raise WipidError(
        f"`columns={given}` does not fit its {numbers.shape[1]} columns."
      )
    return np.arange(first - 1, last)[None]
  numeric = np.flatnonzero(np.isfinite(numbers).mean(axis=0) >= 0.5).tolist()
  families = collections.defaultdict(list)
  for column in numeric if names else ():
    families[re.sub(r"-?\d+", "#", names[column].lower().strip())].append(column)
  if large := {n: each for n, each in families.items() if len(each) >= FEWEST_VALUES}:
    chosen = _by_name(large, numbers)
  else:
    chosen = _by_width(numbers, numeric, names)
  return np.array([_without_phases(numbers, chosen[0])] if len(chosen) == 1 else chosen)


def _by_name(families: dict[str, list[int]], numbers: np.ndarray) -> list[list[int]]:
  def named(pattern: str) -> list[list[int]]:
    return [each for name, each in families.items() if re.search(pattern, name)]

  real, imaginary = named(r"real|(\b|_)re(\b|_)"), named(r"imag|(\b|_)im(\b|_)")
  if len(real) == len(imaginary) == 1 and len(real[0]) == len(imaginary[0]):
    return real + imaginary
  if len(amplitudes := named("amp|mag|abs")) == 1:
    return amplitudes
  if len(families) > 1:
    spans = [f"{each[0] + 1}-{each[-1] + 1}" for each in families.values()]
    raise WipidError(
      f"Several groups of its columns could be the CSI: {', '.join(spans[:8])}. "
      f"Choose with `columns=`, as in `columns={spans[0]}`."
    )
  ((name, columns),) = families.items()
  # pandas numbers every column of a bare matrix, its time too.
  if name == "#":
    return [_without_clocks(numbers, columns)]
  return [columns]


def _by_width(
  numbers: np.ndarray, columns: list[int], names: Sequence[str]
) -> list[list[int]]:
  columns = [c for c in columns if c not in text.time_columns(names)]
  columns = _without_clocks(numbers, columns) if len(columns) > 8 else []
  if len(_without_phases(numbers, columns)) in _WIDTHS:
    return [columns]
  span = f"{columns[0] + 1}-{columns[-1] + 1}" if columns else "2-91"
  raise WipidError(
    f"It is a table of {numbers.shape[1]:,} columns, and neither a header nor their "
    f"number shows which hold the CSI. Name them, as in `columns={span}`. Each row "
    "must be one packet."
  )


def _without_clocks(numbers: np.ndarray, columns: list[int]) -> list[int]:
  """Less the times and row numbers at either end."""
  for plain in (True, False):
    for end in (0, 0, -1, -1):
      column = numbers[:, columns[end]].real
      odd = len(columns) not in _WIDTHS
      if _is_index(column) or _is_unix(column) if plain else odd and _rises(column):
        columns = columns[1:] if end == 0 else columns[:-1]
  return columns


def _without_phases(numbers: np.ndarray, columns: list[int]) -> list[int]:
  """Less the second half, if that is angles and the first is not, as in UT-HAR."""
  half = len(columns) // 2
  first, second = (
    np.nan_to_num(numbers[:, c]) for c in (columns[:half], columns[half:])
  )
  if np.iscomplexobj(numbers) or len(columns) % 2 or half not in axes.WIDTHS:
    return columns
  angles = np.abs(second).max() <= 2 * np.pi and np.mean(second < 0) > 0.2
  return columns[:half] if angles and np.mean(first < 0) < 0.1 else columns


def time_column(
  times: np.ndarray, names: Sequence[str], used: np.ndarray
) -> int | None:
  """The clock, among the columns not `used`. `times` is rows `[R, C]` read as times."""
  free = [c for c in range(times.shape[1]) if c not in used]
  free = [c for c in free if np.isfinite(times[:, c]).mean() >= 0.5]
  named = [c for c in text.time_columns(names) if c in free]
  unix = [c for c in free if _is_unix(times[:, c])]
  rising = [c for c in free if _rises(times[:, c]) and not _is_index(times[:, c])]
  unnamed = [c for c in rising if not names or not re.search("[a-zA-Z]", names[c])]
  return next(iter([c for c in named if c in rising] + unix + unnamed + named), None)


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
  return len(column) > 0 and text.unix_unit(float(np.median(column))) is not None
