"""Packets from the numbers that a user saved, as an array or as a table.

Axes: P packets, A antennas, S values of one antenna.
"""

import collections
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.capture.packets import ALL_ZERO, FIELDS, Capture
from wipid_jax.capture.radios import esp32_fields
from wipid_jax.capture.radios.esp32_fields import find_carriers
from wipid_jax.capture.text.schema import Kind

MOST_ANTENNAS, MOST_SUBCARRIERS = 64, 8192
_SAMPLED_PACKETS = 15
_ALSO_HT = (
  "Its legacy field is read, but many rows hold the HT field too, which is steadier. "
  "A new gallery or dataset can read that with `field=ht`."
)


def infer_kind(sample: np.ndarray) -> Kind:
  """What the values of some packets `[P, A, S]` are."""
  _, antennas, width = sample.shape
  if antennas > MOST_ANTENNAS or width > MOST_SUBCARRIERS:
    raise WipidError(
      f"It has {antennas:,} antennas of {width:,} subcarriers, and the limits are "
      f"{MOST_ANTENNAS} and {MOST_SUBCARRIERS:,}. Check `axes=`."
    )
  if np.iscomplexobj(sample):
    return "complex"
  sample = _keep_sound(esp32_fields.fill_padding(sample))
  quirks = esp32_fields.find_quirks(list(sample[:, 0]))
  signed = quirks.restore_signs(sample)
  # Without whole numbers, only the guard band tells raw values from others.
  may_be_raw = _holds_for_most(esp32_fields.are_raw, signed) or (
    width not in esp32_fields.WITHOUT_NULLS
    and _holds_for_most(esp32_fields.are_signed, signed)
  )
  if antennas == 1 and may_be_raw:
    found = sum(len(rows) for rows, _ in find_carriers(sample[:, 0], quirks)[0])
    if found > len(sample) / 2 or (quirks.mangled and found):
      return "esp32"
  are_pairs = width % 2 == 0 and _holds_for_most(esp32_fields.are_raw, sample)
  return "pairs" if are_pairs else "real"


def _keep_sound(packets: np.ndarray) -> np.ndarray:
  return packets[np.isfinite(packets).all(axis=(1, 2)) & packets.any(axis=(1, 2))]


def _holds_for_most(holds: Callable[[np.ndarray], bool], packets: np.ndarray) -> bool:
  some = packets[:: len(packets) // _SAMPLED_PACKETS + 1]
  return sum(map(holds, some)) > len(some) / 2


def _count_carriers(
  samples: Sequence[np.ndarray], quirks: esp32_fields.Quirks, *, ht: bool
) -> collections.Counter[int]:
  """How many of an ESP32's rows `[P, V]` have each number of carriers.

  It refuses them if their nulls show that they are not laid out as an ESP32's are.
  """
  counts, unknown, cut = collections.Counter[int](), 0, 0
  for sample in samples:
    found, reasons = find_carriers(sample, quirks, ht=ht)
    unknown += int(np.sum(reasons == esp32_fields.UNKNOWN_ORDER))
    for rows, csi in found:
      counts += collections.Counter({csi.shape[1]: len(rows)})
    if found and not ht and esp32_fields.has_guard_band(sample):
      cut += sum(int(np.sum(~csi[:, [0, -1]].all(axis=1))) for _, csi in found)
  if unknown + cut > counts.total() - cut:
    raise WipidError(
      "In most of its rows, the null subcarriers are not where an ESP32 puts them. The "
      "rows may lack their first values, or each value may be printed as two bytes. "
      "Have the firmware print the whole buffer, a number for each value."
    )
  return counts


class Matrices:
  """Decodes values of one `kind`.

  Of an ESP32's rows it keeps one training field. Without `field` it is chosen on
  `samples`, which are some of the same file's packets, each `[P, A, S]`.
  """

  def __init__(
    self, kind: Kind, samples: Sequence[np.ndarray], field: str | None = None
  ) -> None:
    self._kind = kind
    if kind == "esp32":
      rows = [_keep_sound(esp32_fields.fill_padding(s))[:, 0].real for s in samples]
      self._quirks = esp32_fields.find_quirks([row for each in rows for row in each])
      first, ht = (_count_carriers(rows, self._quirks, ht=ht) for ht in (False, True))
      self._is_ht = field != "legacy" if field else 2 * ht.total() > first.total()
      self._has_ht = ht != first and 4 * ht.total() > first.total()
      counts = ht if self._is_ht else first
      named = [n for n, name in FIELDS.items() if name == field and self._is_ht]
      self._carriers = max(named or counts, key=counts.__getitem__, default=52)

  def decode(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The packets that are sound, and for each of `[P, A, S]` why it is not, or ""."""
    reasons = np.full(len(values), "", object)
    if np.iscomplexobj(values) and self._kind != "complex":
      values = np.where(values.imag == 0, values.real, np.nan)
    with np.errstate(over="ignore", invalid="ignore"):
      if self._kind == "esp32":
        values, reasons = self._decode_esp32(esp32_fields.fill_padding(values)[:, 0])
      elif self._kind == "pairs":
        values = esp32_fields.as_complex(values)
      dtype = np.float32 if self._kind == "real" else np.complex64
      values = np.array(values, dtype, order="C")
      amplitude = np.abs(values)
    reasons[~np.isfinite(amplitude).all(axis=(1, 2))] = "with NaN or infinity"
    reasons[(reasons == "") & ~amplitude.any(axis=(1, 2))] = ALL_ZERO
    is_sound = reasons == ""
    return values if is_sound.all() else values[is_sound], reasons

  def _decode_esp32(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    csi = np.zeros((len(rows), 1, self._carriers), np.complex64)
    found, reasons = find_carriers(rows, self._quirks, ht=self._is_ht)
    for own in found:
      if own.csi.shape[1] == self._carriers:
        csi[own.rows, 0] = own.csi
      else:
        reasons[own.rows] = esp32_fields.OTHER_FIELD
    return csi, reasons

  def wrap(self, packets: np.ndarray, **source: Any) -> Capture:
    """What `decode` gave, with the radio if it is known. See `Capture.from_array`."""
    if self._kind == "esp32":
      source["radio"] = esp32_fields.NAME
      if self._has_ht and not self._is_ht:
        source["notes"] = (*source.get("notes", ()), _ALSO_HT)
      source["bandwidth"] = 40 if self._carriers == 114 else 20
    return Capture.from_array(packets, **source)
