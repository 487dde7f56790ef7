"""Logs of PicoScenes: frames of named segments, followed by the packet itself.

csiread is not used here. It trusts every size in a frame, and of an AX200's carriers it
drops the pilots' neighbours in place of the pilots.
"""

import re
import struct
from typing import NamedTuple

import numpy as np

from wipid_jax.capture.packets import DAMAGED, NO_CSI
from wipid_jax.capture.radios import atheros, feitcsi
from wipid_jax.capture.radios.intel import decoding as intel
from wipid_jax.capture.radios.intel.records import matrix_size
from wipid_jax.capture.radios.record_decoder import Frame, FrameDecoder, on_antennas
from wipid_jax.capture.radios.record_walker import holds_records

NAME = "picoscenes"
_START = struct.Struct("<I4xHB")  # The length, the version, the number of segments.
_LONGEST_FRAME = 1 << 24  # A software radio can log its samples too.
_QCA9300, _IWL5300, _AX200, _AX210, _USRP = 0x9300, 0x5300, 0x2000, 0x2100, 0x1234
_CSI_HEADERS = {  # By the segment's version.
  1: struct.Struct("<HxH20xHBBBBI"),
  2: struct.Struct("<HxH20xHBBBB2xI"),
  3: struct.Struct("<HxH20xHBBB2xB2xI"),
  4: struct.Struct("<H2xH20xHBBB2xB2xI"),
  **dict.fromkeys((5, 6, 7), struct.Struct("<H2xH29xHBBB2xB2xI")),
}
_WITHOUT_SENDER = (b"\xc4", b"\xd4")  # A CTS and an ACK name only their receiver.
_UNIX_NANOSECONDS = 10**17  # As microseconds, this would be 3,000 years.
# Where the pilots lie among the lower half of the tones, by their number and the MHz.
_PILOTS = {
  (52, 20): (5, 19),
  (56, 20): (7, 21),
  (114, 40): (5, 33, 47),
  (242, 80): (19, 47, 83, 111),
  (242, 20): (6, 32, 74, 100),
  (484, 40): (6, 32, 74, 100, 140, 166, 208, 234),
  (996, 80): (32, 100, 166, 234, 274, 342, 408, 476),
}


class _Header(NamedTuple):
  version: int
  device: int
  bandwidth: int
  tones: int
  ntx: int
  nrx: int
  extra_streams: int
  wiring: int
  size: int


class _Format:
  name = NAME
  header_size = 26
  # A packet that PicoScenes sent repeats the magic number, but not the first segment.
  signature = re.compile(
    rb"\x15\x03\x15\x20(?:\x01\0.{6}|\x02\0.{8})RxSBasi", re.DOTALL
  )
  signature_at = 4

  def size(self, header: bytes) -> int | None:
    if not self.signature.match(header, self.signature_at):
      return None
    size = 4 + _START.unpack_from(header)[0]
    return size if self.header_size < size <= _LONGEST_FRAME else None

  def frame(self, record: bytes) -> Frame | str:
    try:
      segments, packet = _segments(record)
      if b"CSI" not in segments:
        return NO_CSI
      version, body = segments[b"CSI"]
      fields = _CSI_HEADERS.get(version)
      if not fields:
        return f"of CSI version {version}, which is unknown"
      header = _Header(version, *fields.unpack_from(body))
      unpack = _DEVICES.get(header.device)
      if not unpack:
        return f"from device {header.device:#x}, which is unknown"
      if not (header.tones and header.ntx and header.nrx):
        return DAMAGED
      csi = unpack(body[fields.size :][: header.size], header)
      sender = 0 if packet[:1] in _WITHOUT_SENDER else int.from_bytes(packet[10:16])
      return Frame(csi, _microseconds(segments, header), header.bandwidth, sender)
    except (struct.error, ValueError, LookupError):  # Its sizes do not add up.
      return DAMAGED


_Segments = dict[bytes, tuple[int, bytes]]


def _segments(record: bytes) -> tuple[_Segments, bytes]:
  """Each segment's version and body by its name, and the first packet after them."""
  _, frame_version, count = _START.unpack_from(record)
  # Version 2 counts its packets, of which it may have none, and gives each a length.
  segments, at = {}, _START.size + (2 if frame_version == 2 else 0)
  for _ in range(count):
    size, letters = struct.unpack_from("<IB", record, at)
    name, version = struct.unpack_from(f"<{letters}sH", record, at + 5)
    segments[name.rstrip(b"\0")] = version, record[at + 7 + letters : at + 4 + size]
    at += 4 + size
  if frame_version == 1:
    return segments, record[at:]
  return segments, record[at + 4 :][: int.from_bytes(record[at : at + 4], "little")]


def _microseconds(segments: _Segments, header: _Header) -> int:
  # Of an AX200's two clocks, older releases leave RxSBasic's blank, and newer this one.
  extra = segments.get(b"MVMExtra")
  if extra and (clock := feitcsi.HEADER.unpack_from(extra[1], 2)[-2]):
    return clock
  (clock,) = struct.unpack_from("<Q", segments[b"RxSBasic"][1], 2)  # In every version.
  # A USRP gave Unix time in nanoseconds in 2021, and its own microseconds by 2023.
  in_nanoseconds = header.device == _USRP and clock >= _UNIX_NANOSECONDS
  return clock // 1000 if in_nanoseconds else clock


def _qca9300(matrix: bytes, h: _Header) -> np.ndarray:
  if h.tones not in (56, 114):
    raise ValueError("The card has no such mode.")
  streams = len(matrix) // atheros.matrix_size(1, h.nrx, h.tones)
  return atheros.unpack(matrix, max(streams, h.ntx), h.nrx, h.tones)[: h.ntx]


def _iwl5300(matrix: bytes, h: _Header) -> np.ndarray:
  streams = max((len(matrix) - 12) // 60 // h.nrx, h.ntx)
  end = np.array([1 + matrix_size(h.nrx, streams)])
  (chains,) = intel.unpack_matrices(b"\0" + matrix, end, h.nrx, streams)
  csi = np.zeros((h.ntx, 3, 30), np.complex64)
  ports = [h.wiring >> 2 * chain & 3 for chain in range(h.nrx)]
  if len(set(ports)) < h.nrx:
    ports = list(range(h.nrx))
  csi[:, ports] = chains[: h.ntx]
  return csi


def _ax2xx(matrix: bytes, h: _Header) -> np.ndarray:
  csi = feitcsi.unpack(matrix, h.ntx, h.nrx, h.tones)
  halves = np.split(csi, 2, axis=2) if h.bandwidth == 160 else [csi]
  for half in halves:
    pilots = np.array(_PILOTS.get((half.shape[2], min(h.bandwidth, 80)), ()), int)
    half[..., np.r_[pilots, -1 - pilots]] = 0
  return feitcsi.bridged(csi)


def _usrp(matrix: bytes, h: _Header) -> np.ndarray:
  """A matrix that describes itself. Before version 7, the carriers' numbers lead."""
  at = 2 * h.tones if h.version < 7 else 0
  version, axes = struct.unpack_from("<3xcB", matrix, at)
  at += 5 + axes * (4 if version == b"1" else 8)
  kind, bits, order = struct.unpack_from("<cxBc", matrix, at)
  if kind + order != b"CC" or bits not in (32, 64):
    raise ValueError("It is not complex, or not stored by columns.")
  shape = h.nrx, h.ntx + h.extra_streams, h.tones
  csi = np.frombuffer(matrix, f"<c{bits // 4}", np.prod(shape), at + 4).reshape(shape)
  if not (np.abs(csi.view(f"<f{bits // 8}")) < 1e30).all():
    raise ValueError("It holds NaN or infinity.")
  return on_antennas(csi.swapaxes(0, 1)[: h.ntx], h.nrx)


_DEVICES = {
  _QCA9300: _qca9300,
  _IWL5300: _iwl5300,
  _AX200: _ax2xx,
  _AX210: _ax2xx,
  _USRP: _usrp,
}


def recognise(head: bytes, streams: int) -> FrameDecoder | None:
  found = holds_records(_Format(), head)
  return FrameDecoder(_Format(), head, streams) if found else None
