"""Recognises packets that were met before, in any container and at any offset.

Each antenna of a packet has its own hash, so filling the absent ones changes nothing.
A run remembers all of its packets, since a thinned copy could miss any sample of them.
A gallery refuses a whole capture for one known packet, so a sample is enough there.

Axes: P packets, N windows, A antennas, S subcarriers, T packets a window, H hashes.
"""

import itertools
from collections.abc import Iterable

import numpy as np

from wipid_jax.batch import Needs
from wipid_jax.data.dataset import Dataset
from wipid_jax.data.segments import Span

_PACKETS_AT_ONCE = 1 << 15
_FEWEST_SUBCARRIERS = 16  # Fewer can be equal by chance, above all if they are whole.


def hash_packets(packets: np.ndarray) -> np.ndarray:
  """uint64 `[P, A]` for `[P, A, S]`; zero where the values could be anyone's.

  Stored runs and galleries hold these, so the formula must stay.
  """
  count, antennas, subcarriers = packets.shape
  bits = np.ascontiguousarray(packets, np.float32).view(np.uint32).astype(np.uint64)
  factors = np.cumprod(np.full(antennas * subcarriers, 0x9E3779B97F4A7C15, np.uint64))
  hashes = np.einsum("pas,as->pa", bits, factors.reshape(antennas, subcarriers))
  if subcarriers >= _FEWEST_SUBCARRIERS:
    return hashes * (packets != packets[..., :1]).any(axis=2)
  values = packets.reshape(count, -1)
  is_telling = (values != values[:, :1]).any(axis=1) & (values != np.rint(values)).any(
    axis=1
  )
  return (hashes.sum(axis=1) * is_telling)[:, None]


def _distinct(hashes: np.ndarray) -> np.ndarray:
  return np.unique(hashes[hashes != 0])


def _sampled(count: int, window: int) -> np.ndarray:
  """About every quarter of a window, odd and even, and the last of so many packets."""
  return np.append(np.arange(0, count, window // 4 | 1), count - 1)


def window_hashes(windows: np.ndarray, *, sample: bool = False) -> np.ndarray:
  """Sorted, `[H]`, of all packets of windows `[N, A, S, T]` or of a sample."""
  _, antennas, subcarriers, length = windows.shape
  chosen = windows[..., _sampled(length, length)] if sample else windows
  return _distinct(
    hash_packets(np.moveaxis(chosen, 3, 1).reshape(-1, antennas, subcarriers))
  )


def span_hashes(
  dataset: Dataset, spans: Iterable[Span], *, sample: bool = False
) -> np.ndarray:
  """Sorted, `[H]`, of all packets of `spans` or of a sample of each."""
  found = []
  for _, start, stop in spans:
    count = stop - start
    chosen = start + (_sampled(count, dataset.window) if sample else np.arange(count))
    parts = np.array_split(chosen, len(chosen) // _PACKETS_AT_ONCE + 1)
    found += [hash_packets(dataset.amplitude[part]) for part in parts]
  return _distinct(np.concatenate(found))


def holds_seen(dataset: Dataset, start: np.ndarray, hashes: np.ndarray) -> np.ndarray:
  """For the windows that begin at `start` `[N]`, whether each holds a seen packet."""
  known, found = _distinct(hashes), np.zeros(len(start), bool)
  count = max(_PACKETS_AT_ONCE // dataset.window, 1)
  for first in range(0, len(start), count):
    part = start[first : first + count]
    windows = dataset.cut(part, Needs()).amplitude
    own = hash_packets(np.moveaxis(windows, 3, 1).reshape(-1, *windows.shape[1:3]))
    is_known = among(_with_sums(own), known).reshape(len(part), -1)
    found[first : first + count] = is_known.any(axis=1)
  return found


def among(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
  """Whether each of `hashes` is one of the sorted `known`."""
  if not len(known):
    return np.zeros(hashes.shape, bool)
  return known[np.searchsorted(known, hashes) % len(known)] == hashes


def _with_sums(hashes: np.ndarray) -> np.ndarray:
  """Runs of format 1 hold the sum over the antennas that each packet had."""
  antennas = hashes.shape[1]
  if antennas > 4:
    return np.c_[hashes, hashes.sum(axis=1)]
  return (
    hashes @ np.array([*itertools.product((0, 1), repeat=antennas)][1:], np.uint64).T
  )
