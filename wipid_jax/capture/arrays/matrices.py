"""Packets from the numbers that a user saved, as an array or as a table.

Axes: P packets, A antennas, S values of one antenna.
"""

import collections
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.capture.packets import ALL_ZERO, Capture, Tally
from wipid_jax.capture.radios import esp32_fields

MOST_ANTENNAS, MOST_SUBCARRIERS = 64, 8192
_SAMPLED_PACKETS = 15


def _most(holds: Callable[[np.ndarray], bool], packets: np.ndarray) -> bool:
  some = packets[:: len(packets) // _SAMPLED_PACKETS + 1]
  return sum(map(holds, some)) > len(some) / 2


class Matrices:
  """Reads `[P, A, S]` as amplitudes, complex values or raw pairs, as a sample shows.

  Attributes:
    esp32_carriers: How many a row has, if these are an ESP32's raw values; else 0.
  """

  def __init__(self, sample: np.ndarray) -> None:
    _, antennas, width = sample.shape
    if antennas > MOST_ANTENNAS or width > MOST_SUBCARRIERS:
      raise WipidError(
        f"It has {antennas:,} antennas of {width:,} subcarriers, and the limits are "
        f"{MOST_ANTENNAS} and {MOST_SUBCARRIERS:,}. Check `axes=`."
      )
    sample = sample[np.isfinite(sample).all(axis=(1, 2))]
    sample = sample[np.any(sample, (1, 2))]
    self._quirks = esp32_fields.Quirks.of(list(sample[:, 0]))
    signed = self._quirks.signed(sample.real) if self._quirks.unsigned else sample
    self._pairs = width % 2 == 0 and _most(esp32_fields.are_raw, sample)
    self.esp32_carriers = 0
    # Without whole numbers, only the guard band tells raw values from others.
    telling = (
      _most(esp32_fields.are_raw, signed) or width not in esp32_fields.WITHOUT_NULLS
    )
    if antennas == 1 and telling and _most(esp32_fields.are_signed, signed):
      counts: collections.Counter[int] = collections.Counter()
      for rows, csi in esp32_fields.carriers(sample[:, 0], self._quirks)[0]:
        counts += collections.Counter({csi.shape[1]: len(rows)})
      if counts.total() > len(sample) / 2 or (self._quirks.mangled and counts):
        self.esp32_carriers = counts.most_common(1)[0][0]

  def capture(self, values: np.ndarray, time: np.ndarray, **source: Any) -> Capture:
    """The packets that are neither padding nor broken."""
    size = values[:1].nbytes
    if self.esp32_carriers:
      values, reasons = self._esp32(values[:, 0])
      bandwidth = esp32_fields.bandwidth_of(self.esp32_carriers)
      source |= {"radio": esp32_fields.NAME, "bandwidth": bandwidth}
    else:
      reasons = np.full(len(values), "", object)
    with np.errstate(over="ignore", invalid="ignore"):
      if self._pairs and not self.esp32_carriers:
        values = esp32_fields.as_complex(values)
      capture = Capture.from_array(np.array(values, order="C"), time=time, **source)
    reasons[~np.isfinite(capture.amplitude).all(axis=(1, 2))] = "with NaN or infinity"
    reasons[(reasons == "") & ~capture.present.any(axis=1)] = ALL_ZERO
    skipped = Tally()
    for reason, count in collections.Counter(reasons[reasons != ""]).items():
      skipped.add(reason, count, count * size)
    kept = capture[reasons == ""] if skipped else capture
    return dataclasses.replace(kept, skipped=skipped)

  def _esp32(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The CSI `[P, 1, carriers]`, and why each row has none, or ""."""
    csi = np.zeros((len(rows), 1, self.esp32_carriers), np.complex64)
    found, reasons = esp32_fields.carriers(rows.real, self._quirks)
    for own in found:
      if own.csi.shape[1] == self.esp32_carriers:
        csi[own.rows, 0] = own.csi
      else:
        reasons[own.rows] = "of another kind"
    return csi, reasons
