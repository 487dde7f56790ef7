"""An ESP32's raw values, each an imaginary and then a real part, as carriers.

The first chips start every row with the legacy training field, 64 bins over 20 MHz
whatever the packet's own width. The HT field of an 802.11n packet follows it. The C5,
C6 and C61 send one field of any kind.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wipid_jax.capture.packets import ALL_ZERO, DAMAGED

NAME = "esp32"
SHIFTED = "shifted by a serial link that writes 10 as 13,10"
UNKNOWN_ORDER, OTHER_FIELD = "in an unknown bin order", "of another training field"
_LEGACY_FIRST = {128, 256, 376, 380, 384, 612}
WITHOUT_NULLS = {52, 104}
# By the number of values: the first and the last carrier on each side.
_ONE_FIELD = {106: (1, 26), 114: (1, 28), 234: (2, 58), 490: (2, 122)}
_ONE_FIELD |= {256: _ONE_FIELD[234], 512: _ONE_FIELD[490]}  # With all their nulls.
SIZES = _LEGACY_FIRST | WITHOUT_NULLS | _ONE_FIELD.keys()

_LEGACY = np.r_[-26:0, 1:27]
_LEGACY_CENTRED_BINS = _LEGACY + 32
# In FFT order carrier 1 is overwritten by a status word; its neighbour stands in.
_LEGACY_FFT_BINS = np.where(_LEGACY == 1, 2, _LEGACY % 64)
_HT20, _HT40 = np.r_[-28:0, 1:29], np.r_[-58:-1, 2:59]
# From the table of ESP-IDF's WiFi guide: whether the channel has a secondary one, the
# numbers of values in a row, and the bins of the HT field's carriers and of its nulls.
# With STBC a second HT field follows, which is not read.
_HT_LAYOUTS = (
  (False, (256, 384), 64 + _HT20 % 64, np.r_[93:100]),
  (True, (256, 376, 380), 96 + _HT20, np.r_[66, 67, 96]),
  (True, (256, 376, 380), 94 + _HT20, np.r_[94, 123, 124]),
  (True, (384,), 64 + _HT40 % 128, np.r_[123:134]),
  (True, (612,), 64 + _HT40 % 121, np.r_[123:127]),
)
_LOUDEST_NULL = 0.25  # Of the carriers' mean amplitude.
_Orders = list[tuple[np.ndarray, np.ndarray]]


def are_raw(values: np.ndarray) -> bool:
  """Whether these are whole numbers of both signs, or with an ESP32's guard band."""
  return has_guard_band(values) or (are_signed(values) and _are_whole(values))


def _are_whole(values: np.ndarray) -> bool:
  return bool((values == np.rint(values)).all())


def has_guard_band(values: np.ndarray) -> bool:
  """Whether most rows of `[..., V]` are whole numbers with the legacy field's nulls."""
  if np.iscomplexobj(values) or values.shape[-1] not in _LEGACY_FIRST:
    return False
  rows = np.nan_to_num(values[..., :128].reshape(-1, 128))
  in_fft_order, centred = _find_legacy_orders(_find_used(rows))
  return bool(np.mean(in_fft_order != centred) > 0.5) and _are_whole(rows)


def fill_padding(packets: np.ndarray) -> np.ndarray:
  """With zeros where blank cells make rows `[P, 1, V]` as long as the longest."""
  if packets.dtype.kind != "f" or packets.shape[-1] not in _LEGACY_FIRST:
    return packets
  if not np.isnan(packets[..., -1]).any():
    return packets
  is_padding = np.logical_and.accumulate(np.isnan(packets[..., ::-1]), -1)[..., ::-1]
  is_whole = np.isin(np.sum(~is_padding, -1, keepdims=True), list(_LEGACY_FIRST))
  return np.where(is_padding & is_whole, 0, packets)


def are_signed(values: np.ndarray) -> bool:
  """Whether these could be raw values that were multiplied by a gain."""
  largest = 0 if np.iscomplexobj(values) else np.abs(values, dtype=float).max()
  if not 2 * np.pi < largest <= 2**15:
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

  def restore_signs(self, values: np.ndarray) -> np.ndarray:
    return (values.astype(float) + 128) % 256 - 128 if self.unsigned else values


def find_quirks(rows: Sequence[np.ndarray]) -> Quirks:
  values = np.concatenate([np.zeros(1), *(row[4:].real for row in rows)])
  before = values[np.flatnonzero(values == 10) - 1]
  unsigned = 0 <= values.min() <= values.max() < 256 and not (values % 1).any()
  if unsigned:
    low, middle, high = np.histogram(values[values != 0], [0, 100, 156, 256])[0]
    unsigned = min(low, high) > 2 * middle
  return Quirks(len(before) >= 5 and np.mean(before == 13) > 0.6, bool(unsigned))


def as_complex(values: np.ndarray) -> np.ndarray:
  """`[..., 2 S]` as `[..., S]`."""
  csi = np.empty((*values.shape[:-1], values.shape[-1] // 2), np.complex64)
  csi.real, csi.imag = values[..., 1::2], values[..., ::2]
  return csi


class Carriers(NamedTuple):
  """Some rows' indices `[P]`, and their CSI `[P, S]`, lowest frequency first."""

  rows: np.ndarray
  csi: np.ndarray


def find_carriers(
  rows: np.ndarray, quirks: Quirks, *, ht: bool = False
) -> tuple[list[Carriers], np.ndarray]:
  """The CSI in `[P, V]`, by its kind, and why each row has none, or "".

  With `ht`, rows that start with the legacy field give their HT field instead.
  """
  reasons = np.full(len(rows), DAMAGED, object)
  if rows.shape[1] not in SIZES:
    return [], reasons
  sound = np.maximum(rows.max(axis=1), -rows.min(axis=1).astype(float)) <= 2**15
  rows = rows if sound.all() else np.where(sound[:, None], rows, 0)
  rows = quirks.restore_signs(rows)
  if quirks.mangled:
    rows = np.array(list(map(_unmangled, rows)))
  used = _find_used(rows)
  filled = used[:, 2:].any(axis=1)
  reasons[sound], reasons[filled] = ALL_ZERO, OTHER_FIELD if ht else UNKNOWN_ORDER
  found = []
  for chosen, bins in _orders(rows, used, ht):
    own = np.flatnonzero(chosen & filled)
    if own.size:
      csi = as_complex(rows if len(own) == len(rows) else rows[own]).take(bins, axis=1)
      lost = np.isnan(csi).any(axis=1) if quirks.mangled else np.zeros(len(own), bool)
      reasons[own] = ""
      reasons[own[lost]] = SHIFTED
      found.append(Carriers(own[~lost], csi[~lost] if lost.any() else csi))
  return found, reasons


def _find_used(rows: np.ndarray) -> np.ndarray:
  """Which bins of `[P, V]` hold a value, `[P, V / 2]`."""
  is_set = (rows > 0) | (rows < 0)  # Unlike zero and NaN.
  return is_set[:, ::2] | is_set[:, 1::2]


def _find_legacy_orders(used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
  """Whether each row has the guard band of FFT order, and that of centred order."""
  at_the_ends = used[:, 2:4].any(axis=1) | used[:, 61:64].any(axis=1)
  return np.logical_not(used[:, 29:36].any(axis=1)), np.logical_not(at_the_ends)


def _ht_orders(rows: np.ndarray, known: np.ndarray, centred: np.ndarray) -> _Orders:
  """Of the rows that are `known` to start with the legacy field."""
  sizes = np.array(sorted(_LEGACY_FIRST))
  # A table or an array pads the shorter rows with zeros.
  held = rows.shape[1] - np.argmax(rows[:, ::-1] != 0, axis=1)
  size = sizes[sizes.searchsorted(held)]
  level = np.nan_to_num(np.abs(as_complex(rows[:, :382])))
  layouts, idle = [each for each in _HT_LAYOUTS if each[1][0] <= rows.shape[1]], []
  for has_secondary, own_sizes, bins, nulls in layouts:
    fits = known & (centred == has_secondary) & np.isin(size, own_sizes)
    fits &= level[:, bins[[0, -1]]].any(axis=1)  # It is wider than a legacy field.
    share = level[:, nulls].mean(axis=1) / (level[:, bins].mean(axis=1) + 1e-9)
    idle.append(np.where(fits, share, np.inf))
  best = np.argmin([*idle, np.full(len(rows), _LOUDEST_NULL)], axis=0)
  return [(best == n, layout[2]) for n, layout in enumerate(layouts)]


def _orders(rows: np.ndarray, used: np.ndarray, ht: bool) -> _Orders:
  """Masks `[P]` that share no row, each with the bins that hold its rows' carriers."""
  size, others, found = rows.shape[1], np.ones(len(rows), bool), []
  if size in WITHOUT_NULLS:
    return [(others, np.arange(size // 2))]
  if size in _LEGACY_FIRST:  # The guard band can move within a file.
    in_fft_order, centred = _find_legacy_orders(used)
    others = in_fft_order == centred
    found = [
      (in_fft_order & ~others, _LEGACY_FFT_BINS),
      (centred & ~others, _LEGACY_CENTRED_BINS),
    ]
    found = _ht_orders(rows, ~others, centred) if ht else found
  if size in _ONE_FIELD and others.any():
    first, last = _ONE_FIELD[size]
    numbers = np.r_[-last : 1 - first, first : last + 1]
    orders = numbers + size // 4, numbers % (size // 2)
    level = np.nan_to_num(np.abs(as_complex(rows)))
    idle = np.array([np.median(np.delete(level, bins, 1), axis=1) for bins in orders])
    others &= idle.min(axis=0) < _LOUDEST_NULL * level.mean(axis=1)
    found += [(others & (idle.argmin(axis=0) == n), b) for n, b in enumerate(orders)]
  return found


def _unmangled(values: np.ndarray) -> np.ndarray:
  """Without the 13s before its 10s. The values pushed off the row's end are NaN."""
  added = np.flatnonzero(values == 10) - 1
  if (added < 0).any() or (values[added] != 13).any():
    return values
  return np.r_[np.delete(values, added), np.full(len(added), np.nan)]
