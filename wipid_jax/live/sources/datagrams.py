"""Gives a datagram the framing that it would have in its radio's log."""

import struct
import time

from wipid_jax.capture.radios import atheros
from wipid_jax.capture.radios.intel import decoding as intel
from wipid_jax.capture.radios.intel.records import CSI_CODE, FRAME_CODE

_NEXMON_MAGIC, NEXMON_PORT, _BARE_IP = b"\x11\x11", 5500, 101
_PCAP_HEADER = struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, 1 << 18, _BARE_IP)


def as_in_a_log(datagram: bytes, *, first: bool) -> bytes:
  """`first` says that it opens its stream."""
  if record := atheros.with_length(datagram):  # Its first byte may be any.
    return record
  if datagram[0] in (CSI_CODE, FRAME_CODE):  # No record's length starts so.
    return intel.with_length(datagram)
  if datagram.startswith(_NEXMON_MAGIC) and len(datagram) < 1 << 12:
    return (_PCAP_HEADER if first else b"") + _as_pcap_record(datagram)
  return datagram + b"\n" if datagram.isascii() else datagram


def _as_pcap_record(payload: bytes) -> bytes:
  """Nexmon's payload has no time of its own, so it gets that of its arrival."""
  size = 28 + len(payload)
  ip = struct.pack(">BxH4xBB10x", 0x45, size, 1, 17)
  udp = struct.pack(">3H2x", NEXMON_PORT, NEXMON_PORT, size - len(ip))
  moment = divmod(time.time_ns() // 1000, 10**6)
  return struct.pack("<4I", *moment, size, size) + ip + udp + payload
