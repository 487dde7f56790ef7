"""Packets from the numbers that a user saved, as an array or as a table.

Axes: P packets, A antennas, S values of one antenna.
"""

import collections
import dataclasses
from typing import Any

import numpy as np

from wipid_jax.capture import esp32_fields
from wipid_jax.capture.packets import ALL_ZERO, Capture, Tally
from wipid_jax.errors import WipidError

MOST_ANTENNAS, MOST_SUBCARRIERS = 64, 8192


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
    raw = [packet for packet in sample if esp32_fields.are_raw(packet)]
    self._pairs = width % 2 == 0 and len(raw) > np.any(sample, (1, 2)).sum() / 2
    rows = [packet[0] for packet in raw] if self._pairs and antennas == 1 else []
    self._mangled = esp32_fields.is_mangled(rows)
    found = esp32_fields.carriers(np.array(rows), self._mangled) if rows else []
    counts = collections.Counter(len(csi) for csi in found if not isinstance(csi, str))
    fits = counts.total() > len(rows) / 2 or (self._mangled and counts)
    self.esp32_carriers = counts.most_common(1)[0][0] if fits else 0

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
    return dataclasses.replace(capture[reasons == ""], skipped=skipped)

  def _esp32(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The CSI `[P, 1, carriers]`, and why each row has none, or ""."""
    csi = np.zeros((len(rows), 1, self.esp32_carriers), np.complex64)
    reasons = np.full(len(rows), "", object)
    for index, found in enumerate(esp32_fields.carriers(rows.real, self._mangled)):
      if isinstance(found, str) or len(found) != self.esp32_carriers:
        reasons[index] = found if isinstance(found, str) else "of another kind"
      else:
        csi[index] = found
    return csi, reasons
