"""Logs of the Atheros CSI Tool, in either byte order."""

import collections
import re
import struct
from typing import Any, Literal, NamedTuple

import numpy as np

from wipid_jax.capture.clock import Clock
from wipid_jax.capture.framing import RecordWalker, find_records
from wipid_jax.capture.packets import (
  ALL_ZERO,
  NO_CSI,
  OTHER_WIDTH,
  Capture,
  Tally,
  as_antennas,
)

NAME = "atheros"
ANTENNAS = 3
_BANDWIDTHS = {56: 20, 114: 40}  # MHz, by the number of tones.
_BITS_PER_ENTRY = 20
_MARKERS = {"big": b"\xff", "little": b"\x00"}  # An optional first byte.

ByteOrder = Literal["little", "big"]


class _Header(NamedTuple):
  length: int
  timestamp: int
  csi_size: int
  tones: int
  nrx: int
  ntx: int
  payload_size: int


class _Layout:
  header_size = 27
  signature = re.compile(rb"[\x38\x72][\x01-\x03]{2}")  # Tones, Nrx, Ntx.
  signature_at = 18

  def __init__(self, order: ByteOrder) -> None:
    self.order = order
    self._fields = struct.Struct(("<" if order == "little" else ">") + "HQH6xBBB4xH")

  def header(self, data: bytes, at: int = 0) -> _Header:
    return _Header(*self._fields.unpack_from(data, at))

  def size(self, header: bytes) -> int | None:
    if len(header) < self.header_size:
      return None
    h = self.header(header)
    if 2 + h.length != self.header_size + h.csi_size + h.payload_size:
      return None
    padding = h.csi_size - h.tones * h.nrx * h.ntx * _BITS_PER_ENTRY // 8
    shaped = self.signature.match(header, self.signature_at) and 0 <= padding < 4
    return 2 + h.length if shaped or not h.csi_size else None


def recognise(head: bytes, streams: int = 1) -> "AtherosDecoder | None":
  """A decoder for the byte order and commonest bandwidth of `head`, if it fits."""
  for layout in (_Layout("little"), _Layout("big")):
    starts = list(find_records(layout, head, 0, len(head)))
    headers = [layout.header(head, at) for at in starts]
    if tones := collections.Counter(h.tones for h in headers if h.csi_size):
      marked = head[:1] == _MARKERS[layout.order] and bool(layout.size(head[1:28]))
      return AtherosDecoder(
        layout.order, tones.most_common(1)[0][0], marked=marked, streams=streams
      )
  return None


class AtherosDecoder:
  """Decodes the packets that have `tones` subcarriers into raw CSI, `[P, 3, tones]`."""

  def __init__(
    self, order: ByteOrder, tones: int, *, marked: bool = False, streams: int = 1
  ) -> None:
    self._layout = _Layout(order)
    self._tones, self._streams = tones, streams
    self._walker = RecordWalker(self._layout, preamble=int(marked))
    self._clock = Clock()
    self._readers: dict[tuple[int, int], Any] = {}

  def feed(self, chunk: bytes) -> Capture:
    return self._decode(*self._walker.split(chunk))

  def finish(self, chunk: bytes = b"") -> Capture:
    return self._decode(*self._walker.split(chunk, final=True))

  def _decode(self, records: list[bytes], skipped: Tally) -> Capture:
    csi = np.zeros((len(records), self._streams, ANTENNAS, self._tones), np.complex64)
    kept: list[_Header] = []
    for record in records:
      header = self._layout.header(record)
      if not header.csi_size:
        skipped.add(NO_CSI, 1)
      elif header.tones != self._tones:
        skipped.add(OTHER_WIDTH, 1, len(record))
      elif (sent := self._unpack(record, header)[: self._streams]).any():
        csi[len(kept), : len(sent), : header.nrx] = sent
        kept.append(header)
      else:
        skipped.add(ALL_ZERO, 1, len(record))
    return Capture.from_array(
      as_antennas(csi[: len(kept)], self._streams),
      time=self._clock.seconds(np.array([h.timestamp for h in kept], np.uint64)),
      bandwidth=_BANDWIDTHS[self._tones],
      streams=np.array([h.ntx for h in kept]),
      format=NAME,
      radio=NAME,
      skipped=skipped,
    )

  def _unpack(self, record: bytes, header: _Header) -> np.ndarray:
    """`[Ntx, Nrx, tones]`, valid until the next call."""
    import csiread

    shape = header.nrx, header.ntx
    if shape not in self._readers:
      self._readers[shape] = csiread.Atheros(None, *shape, tones=self._tones)
    reader = self._readers[shape]
    # csiread takes 16 bits at a time, which may reach past an odd-sized matrix.
    reader.pmsg(record[2:] + bytes(2), self._layout.order)
    # The card runs the receive index fastest; csiread assumes the transmit index.
    return reader.csi[0].reshape(self._tones, header.ntx, header.nrx).transpose(1, 2, 0)
