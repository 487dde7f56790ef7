"""Logs of FeitCSI, from an Intel AX200 or AX210: the card's header, then its values."""

import re
import struct

import numpy as np

from wipid_jax.capture.radios.record_decoder import Frame, FrameDecoder, on_antennas
from wipid_jax.capture.radios.record_walker import holds_records

NAME = "feitcsi"
ANTENNAS = 2
HEADER = struct.Struct("<I42xBB4xI12x6s14xII")  # As far as it is read.
_HEADER_SIZE = 272
# At 160 MHz the firmware leaves a gap after the lower half's tones. By the total:
_HALVES = {498: 242, 2020: 996}
TONES = {52, 56, 114, 242, 484, 996, 1992, *_HALVES}


class _Format:
  name = NAME
  header_size = HEADER.size
  signature = re.compile(rb"[\x01\x02]{2}.{4}[^\0].\0\0", re.DOTALL)  # Nrx to tones.
  signature_at = 46

  def size(self, header: bytes) -> int | None:
    if len(header) < HEADER.size or not self.signature.match(header, self.signature_at):
      return None
    size, nrx, ntx, tones, *_ = HEADER.unpack_from(header)
    sound = tones in TONES and size == 4 * nrx * ntx * tones
    return _HEADER_SIZE + size if sound else None

  def frame(self, record: bytes) -> Frame:
    _, nrx, ntx, tones, sender, microseconds, rate = HEADER.unpack_from(record)
    csi = bridged(unpack(record[_HEADER_SIZE:], ntx, nrx, tones))
    bandwidth = 20 << (rate >> 11 & 7)
    return Frame(csi, microseconds, bandwidth, int.from_bytes(sender, "big"))


def unpack(matrix: bytes, ntx: int, nrx: int, tones: int) -> np.ndarray:
  """The card's pairs of int16 as `[Ntx, 2, subcarriers]`."""
  parts = np.frombuffer(matrix, "<i2", 2 * nrx * ntx * tones).astype(np.float32)
  csi = parts.view(np.complex64).reshape(nrx, ntx, tones).swapaxes(0, 1)
  if half := _HALVES.get(tones):
    csi = np.concatenate([csi[..., :half], csi[..., -half:]], axis=2)
  return on_antennas(csi, ANTENNAS)


def bridged(csi: np.ndarray) -> np.ndarray:
  """The card measures no pilots. Where they are zero, the carrier below stands in."""
  csi[..., 1:] = np.where(csi[..., 1:] == 0, csi[..., :-1], csi[..., 1:])
  return csi


def recognise(head: bytes, streams: int) -> FrameDecoder | None:
  found = holds_records(_Format(), head)
  return FrameDecoder(_Format(), head, streams) if found else None
