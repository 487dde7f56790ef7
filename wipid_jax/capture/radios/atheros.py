"""Logs of the Atheros CSI Tool, in any byte order."""

import re
import struct
from typing import NamedTuple

import numpy as np

from wipid_jax.capture.packets import NO_CSI
from wipid_jax.capture.radios.record_decoder import Frame, FrameDecoder, on_antennas
from wipid_jax.capture.radios.record_walker import holds_records

NAME = "atheros"
ANTENNAS = 3
_BANDWIDTHS = {56: 20, 114: 40}  # MHz, by the number of tones.
_BITS = 10  # Of a real or an imaginary part.
_WEIGHTS = np.r_[2 ** np.arange(_BITS - 1), -(2 ** (_BITS - 1))].astype(np.float32)
_MARKERS = {">": b"\xff", "<": b"\x00"}  # An optional first byte.


class _Header(NamedTuple):
  timestamp: int
  csi_size: int
  channel_mhz: int
  tones: int
  nrx: int
  ntx: int
  payload_size: int


class _Format:
  name = NAME
  header_size = 27
  signature = re.compile(rb"[\x38\x72][\x01-\x03]{2}")  # Tones, Nrx, Ntx.
  signature_at = 18

  def __init__(self, writer: str, radio: str) -> None:
    """The computer that writes the length may differ in byte order from the radio's."""
    self.marker = _MARKERS[radio]
    self._length = struct.Struct(writer + "H")
    self._fields = struct.Struct(radio + "2xQHH4xBBB4xH")

  def size(self, header: bytes) -> int | None:
    if len(header) < self.header_size:
      return None
    h, size = self._header(header), 2 + self._length.unpack_from(header)[0]
    if size != self.header_size + h.csi_size + h.payload_size:
      return None
    padding = h.csi_size - matrix_size(h.ntx, h.nrx, h.tones)
    shaped = self.signature.match(header, self.signature_at) and 0 <= padding < 4
    return size if shaped or not h.csi_size else None

  def frame(self, record: bytes) -> Frame | str:
    h = self._header(record)
    if not h.csi_size:
      return NO_CSI
    csi = unpack(record[self.header_size :], h.ntx, h.nrx, h.tones)
    return Frame(csi, h.timestamp, _BANDWIDTHS[h.tones])

  def starts_a_log(self, data: bytes) -> bool:
    """Whether a record comes first, which need not hold CSI."""
    return bool(self.size(data)) and 2000 < self._header(data).channel_mhz < 7000

  def _header(self, record: bytes) -> _Header:
    return _Header(*self._fields.unpack_from(record))


def matrix_size(ntx: int, nrx: int, tones: int) -> int:
  return ntx * nrx * tones * 2 * _BITS // 8


def unpack(matrix: bytes, ntx: int, nrx: int, tones: int) -> np.ndarray:
  """The card's bit stream as `[Ntx, 3, tones]`. Its receive index runs fastest."""
  octets = np.frombuffer(matrix, np.uint8, matrix_size(ntx, nrx, tones))
  bits = np.unpackbits(octets, bitorder="little").reshape(tones, ntx, nrx, 2, _BITS)
  imaginary, real = (bits @ _WEIGHTS).transpose(3, 1, 2, 0)
  return on_antennas(real + 1j * imaginary, ANTENNAS)


def with_length(body: bytes) -> bytes | None:
  """The record of a datagram that lacks its length, if it is one."""
  for order in "<>":
    record = struct.pack(order + "H", len(body) % 2**16) + body
    if _Format(order, order).starts_a_log(record):
      return record
  return None


def recognise(head: bytes, streams: int) -> FrameDecoder | None:
  """A decoder for the byte order of `head`, if any fits."""
  for writer, radio in ("<<", ">>", "<>", "><"):
    format = _Format(writer, radio)
    marked = head[:1] == format.marker and format.starts_a_log(head[1:28])
    if holds_records(format, head) or marked or format.starts_a_log(head):
      return FrameDecoder(format, head, streams, preamble=int(marked))
  return None
