"""Finds the packets of a recording that an earlier one holds too."""

import collections

import numpy as np

from wipid_jax.data import seen
from wipid_jax.ingest.outcome import Outcome
from wipid_jax.ingest.spool import Spool

_MARKS_A_WINDOW, _FEWEST_SHARED = 16, 3


class Marks:
  """Some of a recording's hashes, chosen by their values, so every copy has the same.

  Attributes:
    packets: The index of the packet that each of `hashes` is of.
  """

  def __init__(self, spool: Spool, window: int) -> None:
    rarity, first = max(window // _MARKS_A_WINDOW, 1), 0
    packets, hashes = [], []
    for block in spool.values(np.arange(len(spool))):
      own = seen.hash_packets(np.abs(block) if np.iscomplexobj(block) else block)
      chosen = (own != 0) & ((own >> 40) % rarity == 0)
      packets.append(first + np.nonzero(chosen)[0])
      hashes.append(own[chosen])
      first += len(block)
    self.packets, self.hashes = np.concatenate(packets), np.concatenate(hashes)


class Repeats:
  """The marks of all packets that were kept, with whose they are."""

  def __init__(self) -> None:
    self._owners: dict[int, Outcome] = {}

  def find(self, marks: Marks) -> list[tuple[Outcome, int, int]]:
    """Each earlier recording that shares packets, and the first and last of those."""
    shared: dict[Outcome, dict[int, int]] = collections.defaultdict(dict)
    for mark, packet in zip(marks.hashes.tolist(), marks.packets.tolist(), strict=True):
      if mark in self._owners:
        shared[self._owners[mark]][mark] = packet
    return [
      (owner, min(packets.values()), max(packets.values()))
      for owner, packets in shared.items()
      if len(set(packets.values())) >= _FEWEST_SHARED
    ]

  def add(self, marks: Marks, kept: np.ndarray, owner: Outcome) -> None:
    """Remembers the packets whose indices are `kept`."""
    hashes = marks.hashes[np.isin(marks.packets, kept)]
    self._owners.update(dict.fromkeys(hashes.tolist(), owner))
