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
