"""Chooses which packets of one recording a dataset keeps, and counts the rest."""

import dataclasses

import numpy as np

from wipid_jax.capture import Tally
from wipid_jax.data import windows
from wipid_jax.ingest.labels import Label
from wipid_jax.ingest.layouts import Layout
from wipid_jax.ingest.spool import Spool


@dataclasses.dataclass
class Selection:
  """Packets read, less those left out, plus the padding, are the packets kept.

  Attributes:
    segments: Each segment's given part, and the indices of its packets.
  """

  segments: list[tuple[str, np.ndarray]]
  left_out: Tally
  padding: int


def select(
  spool: Spool, label: Label, layout: Layout, limit: int | None, repeated: np.ndarray
) -> Selection:
  """Keeps the stretches that hold a window, up to the first `limit` windows.

  `repeated` marks the packets that another recording holds, `[P]`.
  """
  left_out, window = Tally(), layout.window
  time = np.zeros(len(spool)) if layout.publishes_windows else spool.time
  found = windows.unbroken_stretches(time, spool.bandwidth)
  found = [packets[:: layout.reading.step] for packets in found]
  left_out.add("thinned out by the layout", len(spool) - _total(found))
  if repeated.any():
    before = _total(found)
    runs = (np.split(p, np.flatnonzero(np.diff(repeated[p])) + 1) for p in found)
    found = [run for parts in runs for run in parts if not repeated[run[0]]]
    left_out.add("in another recording too", before - _total(found))

  segments, padding = [], 0
  for part, pieces in _by_part(found, label).items():
    usable = windows.usable_stretches(pieces, window)
    longest = max(map(len, pieces), default=0)
    added = max(0, window - longest) if usable else 0
    left_out.add(
      "in stretches shorter than a window", _total(pieces) + added - _total(usable)
    )
    segments += [(part, packets) for packets in usable]
    padding += added

  kept = _first_windows(segments, limit, window) if limit else segments
  beyond = _total([p for _, p in segments]) - _total([p for _, p in kept])
  left_out.add("beyond `windows_per_recording=`", beyond)
  return Selection(kept, left_out, padding)


def _by_part(found: list[np.ndarray], label: Label) -> dict[str, list[np.ndarray]]:
  """Cuts stretches where the given split passes from one part to the next."""
  names, starts = zip(*(label.parts or [("", 0)]), strict=True)
  cuts = [np.split(packets, np.searchsorted(packets, starts[1:])) for packets in found]
  return {name: [cut[index] for cut in cuts] for index, name in enumerate(names)}


def _first_windows(
  segments: list[tuple[str, np.ndarray]], count: int, window: int
) -> list[tuple[str, np.ndarray]]:
  kept = []
  for part, packets in segments:
    if count > 0:
      held = len(windows.find_starts(len(packets), window))
      kept.append((part, packets[: count * window] if held >= count else packets))
      count -= held
  return kept


def _total(found: list[np.ndarray]) -> int:
  return sum(map(len, found))
