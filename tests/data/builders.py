"""Small logs and datasets whose every packet is known."""

import zlib

import numpy as np

from wipid_jax.capture.radios.intel import writer
from wipid_jax.data import Dataset, Segment


def write_log(path, packets=64, *, rate=100, time=None, antennas=3, **fields):
  """Writes an Intel log of noise that depends on the path's last three names."""
  time = np.arange(packets) / rate if time is None else time
  random = np.random.default_rng(zlib.crc32("/".join(path.parts[-3:]).encode()))
  csi = random.integers(1, 40, (len(time), antennas, 1, 30)) + 0j
  path.parent.mkdir(parents=True, exist_ok=True)
  path.write_bytes(writer.encode(csi, time, **fields))
  return path


def write_logs(root, *names, **fields):
  for name in names:
    write_log(root / name, **fields)
  return root


def dataset_of(rows, window=20):
  """A dataset of zeros, from each segment's `packets` and other fields."""
  segments, start = [], 0
  for index, row in enumerate(rows):
    fields = {"session": "", "recording": f"r{index}"} | row
    stop = start + fields.pop("packets", 5 * window)
    segments.append(Segment(start, stop, **fields))
    start = stop
  amplitude = np.zeros((start, 1, 1), np.float32)
  return Dataset(amplitude, np.zeros(start), tuple(segments), window)


def labels_of(path):
  """Each recording's person and session."""
  return {s.recording: (s.person, s.session) for s in Dataset.open(path).segments}
