"""Writes a dataset folder a segment at a time, in bounded memory."""

from pathlib import Path
from typing import Any

import numpy as np

from wipid_jax.capture import packet_rate
from wipid_jax.data import Dataset
from wipid_jax.data.segments import Segment
from wipid_jax.ingest.spool import Hardware, Spool

# Enough packets to settle a rate, and few enough to copy.
_MILLION = 1 << 20


class DatasetWriter:
  """Appends segments of one hardware to the arrays in `folder`, replacing any there."""

  def __init__(self, folder: Path, hardware: Hardware, complex: bool):
    self.hardware = hardware
    self._segments: list[Segment] = []
    self._folder, self._rows = folder, 0
    self._empty: dict[str, np.ndarray] = {
      "amplitude": np.zeros((0, *hardware[1:]), np.float32),
      "time": np.zeros(0),
    }
    if complex:
      self._empty["csi"] = self._empty["amplitude"].astype(np.complex64)
    for name, empty in self._empty.items():
      np.save(folder / f"{name}.npy", empty)

  def _append(self, name: str, block: np.ndarray) -> None:
    with (self._folder / f"{name}.npy").open("ab") as file:
      file.write(block.data)

  def add(self, spool: Spool, packets: np.ndarray, **labels: Any) -> None:
    """Adds the spool's packets at these indices as a segment with these labels."""
    present = np.zeros(self.hardware.antennas)
    for block in spool.values(packets):
      if is_complex := "csi" in self._empty:
        self._append("csi", block)
      self._append("amplitude", np.abs(block) if is_complex else block)
      present += block.any(axis=2).sum(axis=0)
    for first in range(0, len(packets), _MILLION):
      self._append("time", _times(spool, packets[first : first + _MILLION]))
    self._rows += len(packets)
    segment = Segment(
      self._rows - len(packets),
      self._rows,
      rate_hz=packet_rate(_times(spool, packets[:_MILLION])),
      bandwidth=int(spool.bandwidth[packets[0]]) or None,
      antennas=tuple((present / len(packets)).tolist()),
      streams=spool.streams,
      began=spool.about.began,
      **labels,
    )
    self._segments.append(segment)

  def finish(self, window: int, **about: Any) -> Dataset:
    """Completes the arrays; `about` is further fields of `Dataset`."""
    # NumPy pads a header so that the first axis can grow without moving the values.
    for name, empty in self._empty.items():
      path, shape = self._folder / f"{name}.npy", (self._rows, *empty.shape[1:])
      with path.open("r+b") as file:
        header = np.lib.format.header_data_from_array_1_0(empty) | {"shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
      about[name] = np.load(path, mmap_mode="r")
    radio = self.hardware.radio or None
    return Dataset(segments=tuple(self._segments), window=window, radio=radio, **about)


def _times(spool: Spool, packets: np.ndarray) -> np.ndarray:
  # Padding mirrors packets; its clock stands still rather than running back.
  return np.maximum.accumulate(spool.time[packets])
