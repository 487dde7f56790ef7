"""Lines, numbers and times, as loggers and spreadsheets write them."""

import datetime
import functools
import math
import re
from collections.abc import Sequence

import numpy as np
import webencodings

from wipid_jax.capture.decoder import MAC_PATTERN
from wipid_jax.capture.packets import DAMAGED, Tally

_TIME_NAME = re.compile(r"time|stamp|date|millis|micros|^(t|ts|ms|us|secs?|seconds)$")
_COUNTER_NAME = re.compile(r"(local|esp).?time|timestamp_low")
_TIME_OF_DAY = re.compile(r"(?:^| )(?:(\d\d?):)?(\d\d):(\d\d(?:\.\d+)?)$")
_GROUPED_UNIX_TIME = re.compile(r"([1-3](?:[. ]\d{3}){3})((?:[. ]\d+)*)")
_MAC = re.compile(rf"({MAC_PATTERN})[\"' ]*$")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
_LIST = re.compile(r"\[[^\[\]]*\]")
# Many numbers in one cell: quoted, or parted otherwise than the cells are.
_BARE_LISTS = [
  re.compile(rf"({edge})((?:-?[\d.]+{gap}){{23,}}-?[\d.]+) ?(?={edge}|$)")
  for edge, gap in [('"', ", ?"), ('[,;\t"]', " +"), ('[,\t"]', ";")]
]


class Lines:
  """Cuts a stream into lines, and keeps the end of any longer than `longest`."""

  def __init__(self, longest: int) -> None:
    # Without a byte-order mark a byte is one letter, since only ASCII matters here.
    self._decoder = webencodings.IncrementalDecoder("latin1")
    self._longest, self._held = longest, ""

  def split(self, chunk: bytes, *, final: bool = False) -> tuple[list[str], Tally]:
    """The lines that `chunk` completes, and what was cut from them."""
    text = self._held + self._decoder.decode(chunk, final)
    if final:
      text += "\n"
    lines, skipped = text.replace("\r", "\n").split("\n"), Tally()
    if max(map(len, lines)) > self._longest:
      skipped.add(DAMAGED, size=sum(max(len(n) - self._longest, 0) for n in lines))
      lines = [line[-self._longest :] for line in lines]
    self._held = lines.pop()
    return list(filter(None, lines)), skipped


def numbers(lines: Sequence[str]) -> np.ndarray:
  """Lines of equally many numbers as `[P, V]`, at once. Others raise a ValueError."""
  try:  # Most are a radio's own values, which parse three times as fast.
    return np.loadtxt(lines, np.int16, comments=None, ndmin=2)
  except ValueError:
    return np.loadtxt(lines, float, comments=None, ndmin=2)


def number(cell: str) -> complex:
  """As Python, NumPy or MATLAB write one, real or complex. NaN if it is none."""
  try:
    return float(cell)
  except ValueError:
    try:
      return complex(cell.replace(" ", "").replace("+-", "-").replace("i", "j"))
    except ValueError:
      return math.nan


def moment(cell: str) -> float:
  """A date or a time of day in seconds, or a number as it is. NaN if it is none."""
  cell = cell.strip(" \"'[]").replace(",", ".")
  if match := _GROUPED_UNIX_TIME.fullmatch(cell):
    return float(".".join(re.sub(r"\D", "", part) for part in match.groups()))
  if ":" not in cell:
    value = number(cell).real
    return value if abs(value) < 1e20 else math.nan
  try:
    return datetime.datetime.fromisoformat(cell.replace("/", "-")).timestamp()
  except (ValueError, OverflowError, OSError):
    # Whether 03/07 is in March or July does not matter to the packets' spacing.
    if match := _TIME_OF_DAY.search(cell):
      return 3600 * float(match[1] or 0) + 60 * float(match[2]) + float(match[3])
    return math.nan


def with_plain_lists(line: str) -> str:
  """With any list of numbers in brackets, and nothing but numbers in it."""
  if "np." in line:
    line = _NUMPY_SCALAR.sub(r"\1", line)
  if "[" in line:
    return _LIST.sub(lambda m: m[0].replace('"', "").replace("'", ""), line)
  if '"' in line or sum(mark in line for mark in ",;\t ") > 1:
    for pattern in _BARE_LISTS:
      line = pattern.sub(r"\1[\2]", line, count=1)
  return line


@functools.lru_cache(256)
def address(cell: str) -> int | None:
  """The MAC address that a cell ends in, as a number."""
  match = _MAC.search(cell) if ":" in cell else None
  return int(match[1].replace(":", ""), 16) if match else None


def is_counter(name: str) -> bool:
  """Whether a column so named is a radio's own microseconds, of 32 bits."""
  return bool(_COUNTER_NAME.search(name.lower()))


def time_columns(names: Sequence[str]) -> list[int]:
  """The columns that are named like a time, a radio's own counter first."""
  found = [i for i, name in enumerate(names) if _TIME_NAME.search(name.lower().strip())]
  return sorted(
    found, key=lambda i: (not is_counter(names[i]), names[i].lower() == "date")
  )


def unix_unit(value: float) -> float | None:
  """Microseconds in the unit in which `value` is a Unix time of our age, if any."""
  units = 1e6, 1e3, 1, 1e-3
  return next((unit for unit in units if 1e15 <= value * unit < 4e15), None)


def unit_of(times: np.ndarray, name: str = "") -> float:
  """Microseconds in the unit of a column of `[P]` times.

  Unless its name or a Unix time tells, it is the unit that gives 2 to 2,000 packets/s.
  """
  name, times = name.lower(), times[np.isfinite(times)]
  if is_counter(name) or re.search(r"micro|(\b|_)us(ec)?\b", name):
    return 1
  if re.search(r"milli|(\b|_)ms(ec)?\b", name):
    return 1e3
  steps = np.diff(times).clip(min=0)
  step = (np.median(steps) or steps.mean()) if len(steps) else 0
  by_rate = 1e6 if step < 0.5 else 1e3 if step < 500 else 1 if step < 5e5 else 1e-3
  if re.search(r"sec|(\b|_)s\b", name) and "nano" not in name:
    return 1e6
  unix = unix_unit(times[0]) if len(times) else None
  # A counter of microseconds passes through the range of Unix seconds.
  return by_rate if unix is None or (unix == 1e6 and step >= 500) else unix


def microseconds(times: Sequence[float] | np.ndarray, unit: float) -> np.ndarray:
  return np.rint(np.multiply(times, unit).clip(-1e18, 1e18)).astype(np.int64)
