"""Writes a dataset folder a segment at a time, in bounded memory."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from wipid_jax.capture import packet_rate
from wipid_jax.data import arrays, dataset
from wipid_jax.data.segments import Segment
from wipid_jax.data.spool import Hardware, Spool

# Enough packets to settle a rate, and few enough to copy.
_MILLION = 1 << 20


class DatasetWriter:
  """Appends segments of one hardware to the arrays in `folder`, replacing any there."""

  def __init__(self, folder: Path, hardware: Hardware):
    self.hardware = hardware
    self._folder = folder
    self._segments: list[Segment] = []
    self._hash = hashlib.sha256()
    self._amplitude = _GrowingArray(
      folder / dataset.AMPLITUDE, np.float32, hardware[1:]
    )
    self._time = _GrowingArray(folder / dataset.TIME, np.float64, ())

  def add(self, spool: Spool, packets: np.ndarray, **labels: Any) -> None:
    """Adds the spool's packets at these indices as a segment with these labels."""
    start = self._amplitude.rows
    present = np.zeros(self.hardware.antennas)
    for block in spool.amplitudes(packets):
      self._amplitude.append(block)
      self._hash.update(block.data)
      present += block.any(axis=2).sum(axis=0)
    for first in range(0, len(packets), _MILLION):
      self._time.append(_times(spool, packets[first : first + _MILLION]))
    segment = Segment(
      start,
      self._amplitude.rows,
      rate_hz=packet_rate(_times(spool, packets[:_MILLION])),
      bandwidth=int(spool.bandwidth[packets[0]]) or None,
      antennas=tuple((present / len(packets)).tolist()),
      **labels,
    )
    self._segments.append(segment)

  def finish(self, window: int, **about: Any) -> None:
    """Completes the folder; `about` is further fields of `Dataset`."""
    segments = tuple(self._segments)
    finished = dataset.Dataset(
      self._amplitude.finish(),
      self._time.finish(),
      segments,
      window,
      dataset.fingerprint(self._hash.digest(), segments, window),
      radio=self.hardware.radio or None,
      **about,
    )
    finished.write_manifest(self._folder)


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
    header = arrays.npy_header(self._dtype, (self.rows, *self._row_shape))
    with self._path.open(mode) as file:
      np.lib.format.write_array_header_1_0(file, header)
