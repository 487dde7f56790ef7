"""An ESP32's raw values, each an imaginary and then a real part, as carriers.

The first chips start every row with the legacy training field, 64 bins over 20 MHz
whatever the packet's own width. The C5, C6 and C61 send one field of any kind.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wipid_jax.capture.packets import ALL_ZERO, DAMAGED

NAME = "esp32"
SHIFTED = "shifted by a serial link that writes 10 as 13,10"
_UNKNOWN_ORDER = "in an unknown bin order"
_LEGACY_FIRST = {128, 256, 376, 380, 384, 612}
WITHOUT_NULLS = {52, 104}
# By the number of values: the first and the last carrier on each side.
_ONE_FIELD = {
  106: (1, 26),
  114: (1, 28),
  234: (2, 58),
  256: (2, 58),
  490: (2, 122),
  512: (2, 122),
}
SIZES = _LEGACY_FIRST | WITHOUT_NULLS | _ONE_FIELD.keys()

_LEGACY = np.r_[-26:0, 1:27]
_LEGACY_CENTRED_BINS = _LEGACY + 32
# In FFT order carrier 1 is overwritten by a status word; its neighbour stands in.
_LEGACY_FFT_BINS = np.where(_LEGACY == 1, 2, _LEGACY % 64)


def are_raw(values: np.ndarray) -> bool:
  """Whether these are whole numbers of both signs, as no amplitudes are."""
  return are_signed(values) and bool((values == np.rint(values)).all())


def are_signed(values: np.ndarray) -> bool:
  """Whether these could be raw values that were multiplied by a gain."""
  if (
    np.iscomplexobj(values)
    or not 2 * np.pi < np.abs(values, dtype=float).max() <= 2**15
  ):
    return False
  return bool(np.count_nonzero(values < 0) > np.count_nonzero(values) / 20)


class Quirks(NamedTuple):
  """What happened to all the rows of a stream.

  Attributes:
    mangled: A serial link took each 10 for a newline, and put a 13 before it.
    unsigned: The bytes were printed from 0 to 255.
  """

  mangled: bool
  unsigned: bool

  @classmethod
  def of(cls, rows: Sequence[np.ndarray]) -> "Quirks":
    values = np.concatenate([np.zeros(1), *(row[4:].real for row in rows)])
    before = values[np.flatnonzero(values == 10) - 1]
    low, middle, high = np.histogram(values[values != 0], [0, 100, 156, 256])[0]
    unsigned = np.isin(values, np.arange(256)).all() and min(low, high) > 2 * middle
    return cls(len(before) >= 5 and np.mean(before == 13) > 0.6, bool(unsigned))

  def signed(self, values: np.ndarray) -> np.ndarray:
    return (values.astype(float) + 128) % 256 - 128 if self.unsigned else values


def as_complex(values: np.ndarray) -> np.ndarray:
  """`[..., 2 S]` as `[..., S]`."""
  values = values.astype(np.float32)
  return values[..., 1::2] + 1j * values[..., ::2]


def bandwidth_of(carriers: int) -> int:
  return 40 if carriers == 114 else 20


def carriers(rows: np.ndarray, quirks: Quirks) -> list[np.ndarray | str]:
  """For each of `[P, V]` its CSI, lowest frequency first, or why it has none."""
  if (size := rows.shape[1]) not in SIZES:
    return [DAMAGED] * len(rows)
  sound = (np.abs(rows.astype(float)) <= 2**15).all(axis=1)
  rows, mangled = quirks.signed(np.where(sound[:, None], rows, 0)), quirks.mangled
  bins = as_complex(np.array(list(map(_unmangled, rows))) if mangled else rows)
  used = np.abs(bins) > 0
  # The guard band can move within a file.
  in_fft_order = ~used[:, 29:36].any(axis=1)
  centred = ~(used[:, 2:4].any(axis=1) | used[:, 61:64].any(axis=1))
  filled = used[:, 2:].any(axis=1)
  found: list[np.ndarray | str] = []
  for index, row in enumerate(bins):
    if not filled[index]:
      found.append(ALL_ZERO if sound[index] else DAMAGED)
      continue
    csi: np.ndarray | str
    if size in _LEGACY_FIRST and in_fft_order[index] != centred[index]:
      csi = row[_LEGACY_FFT_BINS if in_fft_order[index] else _LEGACY_CENTRED_BINS]
    else:
      csi = row if size in WITHOUT_NULLS else _one_field(row)
    lost = mangled and not isinstance(csi, str) and np.isnan(csi).any()
    found.append(SHIFTED if lost else csi)
  return found


def _one_field(bins: np.ndarray) -> np.ndarray | str:
  size, level = 2 * len(bins), np.nan_to_num(np.abs(bins))
  if size not in _ONE_FIELD:
    return _UNKNOWN_ORDER
  first, last = _ONE_FIELD[size]
  numbers = np.r_[-last : 1 - first, first : last + 1]
  orders = numbers + len(bins) // 2, numbers % len(bins)
  idle = [np.median(np.delete(level, used)) for used in orders]
  best = int(np.argmin(idle))
  return bins[orders[best]] if idle[best] < level.mean() / 4 else _UNKNOWN_ORDER


def _unmangled(values: np.ndarray) -> np.ndarray:
  """Without the 13s before its 10s. The values pushed off the row's end are NaN."""
  added = np.flatnonzero(values == 10) - 1
  if (added < 0).any() or (values[added] != 13).any():
    return values
  return np.r_[np.delete(values, added), np.full(len(added), np.nan)]
