"""Recognises packets that a model has seen, in any later dataset that holds them.

A sample of packet hashes is enough: every window that overlaps the seen packets by
a quarter of the model's window holds one.
"""

from collections.abc import Iterable

import numpy as np

from wipid_jax.data.dataset import Dataset
from wipid_jax.data.segments import Span

_CHUNK = 1 << 15


def _hashes(packets: np.ndarray) -> np.ndarray:
  """uint64 `[P]` for `[P, A, S]`. Stored runs hold these: the formula must stay."""
  bits = np.ascontiguousarray(packets, np.float32).view(np.uint32)
  bits = bits.reshape(len(packets), -1).astype(np.uint64)
  return bits @ np.cumprod(np.full(bits.shape[1], 0x9E3779B97F4A7C15, np.uint64))


def sample_hashes(dataset: Dataset, spans: Iterable[Span]) -> np.ndarray:
  """What a model fitted on `spans` remembers of them, uint64 `[H]`."""
  step = max(dataset.window // 4, 1)
  found = [_hashes(dataset.amplitude[start:stop:step]) for _, start, stop in spans]
  # A packet of zeros is nobody's.
  return np.setdiff1d(np.concatenate(found), np.zeros(1, np.uint64))


def antenna_hashes(windows: np.ndarray, *, sample: bool = False) -> np.ndarray:
  """uint64 `[H]` for windows `[N, A, S, T]`: of every packet, or four of each window.

  Each antenna has its own, so filling the absent ones changes nothing.
  """
  step = max(windows.shape[3] // 4, 1) if sample else 1
  rows = windows[..., ::step].swapaxes(2, 3).reshape(-1, windows.shape[2])
  return np.setdiff1d(_hashes(rows), np.zeros(1, np.uint64))


def window_hashes(dataset: Dataset, start: np.ndarray) -> np.ndarray:
  """The sample of `antenna_hashes` for the windows that begin at `start` `[N]`."""
  steps = np.arange(0, dataset.window, max(dataset.window // 4, 1))
  packets = dataset.amplitude[(start[:, None] + steps).ravel()]
  return antenna_hashes(packets[..., None])


def holds_seen(dataset: Dataset, start: np.ndarray, hashes: np.ndarray) -> np.ndarray:
  """For the windows that begin at `start` `[N]`, whether each holds a seen packet."""
  seen = [
    first
    + np.flatnonzero(
      np.isin(_hashes(dataset.amplitude[first : first + _CHUNK]), hashes)
    )
    for first in range(0, len(dataset.amplitude), _CHUNK)
  ]
  before, through = np.searchsorted(
    np.concatenate(seen), [start, start + dataset.window]
  )
  return through > before


def holds_sample(dataset: Dataset, start: np.ndarray, sample: np.ndarray) -> np.ndarray:
  """As `holds_seen`, for a sample of `antenna_hashes`."""
  known = set(sample.tolist())
  packets = (dataset.amplitude[first : first + dataset.window] for first in start)
  return np.array(
    [not known.isdisjoint(antenna_hashes(each[..., None]).tolist()) for each in packets]
  )
