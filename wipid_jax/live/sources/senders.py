"""Decodes each stream by itself, so that no sender's bytes meet another's."""

import collections
import dataclasses
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.capture import AutoDecoder, Capture, ReadOptions
from wipid_jax.live.sources.readers import Chunk, Origin

_MOST_ORIGINS = 32  # Datagrams have no end, so the quietest sender is forgotten.


@dataclasses.dataclass(frozen=True)
class Delivery:
  """What some bytes of one stream held.

  Attributes:
    arrived: When each packet came, `[P]`, by `time.monotonic`.
    old: Whether a log held them before it was followed.
    last: Whether the stream has ended.
    problem: Why the decoder refused them, if it did.
  """

  origin: Origin
  packets: Capture
  arrived: np.ndarray
  old: bool
  last: bool
  problem: str | None


class Senders:
  def __init__(self, options: Callable[[], ReadOptions]) -> None:
    """`options` tells how to read a stream, whenever a new one begins."""
    self._options = options
    self._decoders: dict[Origin, AutoDecoder] = {}  # The last heard comes last.

  def decode(self, chunks: Sequence[Chunk]) -> Iterator[Delivery]:
    """One delivery a stream, since a decoder's cost is mostly for each call."""
    groups = collections.defaultdict(list)
    for chunk in chunks:
      groups[chunk.origin, chunk.old].append(chunk)
    return map(self._decode, groups.values())

  def _decode(self, chunks: list[Chunk]) -> Delivery:
    origin, last = chunks[0].origin, not chunks[-1].data
    decoder = self._decoders.pop(origin, None) or AutoDecoder(self._options())
    if not last:
      self._decoders[origin] = decoder
    if len(self._decoders) > _MOST_ORIGINS:
      del self._decoders[next(iter(self._decoders))]
    data = b"".join(chunk.data for chunk in chunks)
    try:
      packets, problem = decoder.finish(data) if last else decoder.feed(data), None
    except WipidError as error:
      packets, problem = Capture.empty(), f"{origin.name}: {error}"
    arrived = _arrivals(chunks, len(packets))
    return Delivery(origin, packets, arrived, chunks[0].old, last, problem)


def _arrivals(chunks: list[Chunk], packets: int) -> np.ndarray:
  """Each packet's chunk's time, `[P]`, taking the packets to be of one size."""
  ends = np.cumsum([len(chunk.data) for chunk in chunks])
  packet_ends = np.arange(1, packets + 1) * ends[-1] // max(packets, 1)
  return np.array([c.arrived for c in chunks])[np.searchsorted(ends, packet_ends)]
