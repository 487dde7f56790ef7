"""Writes a dataset folder a segment at a time, in bounded memory."""

from pathlib import Path
from typing import Any

import numpy as np

from wipid_jax.capture import packet_rate
from wipid_jax.data import Dataset, npz
from wipid_jax.data.segments import Segment
from wipid_jax.ingest.spool import Hardware, Spool

# Enough packets to settle a rate, and few enough to copy.
_MILLION = 1 << 20


class DatasetWriter:
  """Appends segments of one hardware to the arrays in `folder`, replacing any there."""

  def __init__(self, folder: Path, hardware: Hardware, complex: bool):
    self.hardware = hardware
    self._segments: list[Segment] = []
    self._amplitude = _GrowingArray(folder / "amplitude.npy", np.float32, hardware[1:])
    self._time = _GrowingArray(folder / "time.npy", np.float64, ())
    self._csi = (
      _GrowingArray(folder / "csi.npy", np.complex64, hardware[1:]) if complex else None
    )

  def add(self, spool: Spool, packets: np.ndarray, **labels: Any) -> None:
    """Adds the spool's packets at these indices as a segment with these labels."""
    start = self._amplitude.rows
    present = np.zeros(self.hardware.antennas)
    for block in spool.values(packets):
      if self._csi:
        self._csi.append(block)
      self._amplitude.append(np.abs(block) if self._csi else block)
      present += block.any(axis=2).sum(axis=0)
    for first in range(0, len(packets), _MILLION):
      self._time.append(_times(spool, packets[first : first + _MILLION]))
    segment = Segment(
      start,
      self._amplitude.rows,
      rate_hz=packet_rate(_times(spool, packets[:_MILLION])),
      bandwidth=int(spool.bandwidth[packets[0]]) or None,
      antennas=tuple((present / len(packets)).tolist()),
      streams=spool.streams,
      began=spool.began,
      **labels,
    )
    self._segments.append(segment)

  def finish(self, window: int, **about: Any) -> Dataset:
    """Completes the arrays; `about` is further fields of `Dataset`."""
    return Dataset(
      self._amplitude.finish(),
      self._time.finish(),
      tuple(self._segments),
      window,
      csi=self._csi.finish() if self._csi else None,
      radio=self.hardware.radio or None,
      **about,
    )


def _times(spool: Spool, packets: np.ndarray) -> np.ndarray:
  # Padding mirrors packets; its clock stands still rather than running back.
  return np.maximum.accumulate(spool.time[packets])


class _GrowingArray:
  """A `.npy` file whose length is known only at the end."""

  def __init__(self, path: Path, dtype: type, row_shape: tuple[int, ...]):
    self.rows = 0
    self._path, self._dtype, self._row_shape = path, dtype, row_shape
    self._write_header("wb")

  def append(self, block: np.ndarray) -> None:
    with self._path.open("ab") as file:
      file.write(block.data)
    self.rows += len(block)

  def finish(self) -> np.ndarray:
    # NumPy pads the header so that the first axis can grow without moving the values.
    self._write_header("r+b")
    return np.load(self._path, mmap_mode="r")

  def _write_header(self, mode: str) -> None:
    header = npz.npy_header(self._dtype, (self.rows, *self._row_shape))
    with self._path.open(mode) as file:
      np.lib.format.write_array_header_1_0(file, header)
