"""Finds the UDP datagrams of one kind in a pcap or pcapng stream."""

import re
import struct

from wipid_jax.base.errors import WipidError

# By a pcap's first bytes: its byte order, and its clock's ticks in a second.
_MAGICS = {
  b"\xd4\xc3\xb2\xa1": ("<", 10**6),
  b"\xa1\xb2\xc3\xd4": (">", 10**6),
  b"\x4d\x3c\xb2\xa1": ("<", 10**9),
  b"\xa1\xb2\x3c\x4d": (">", 10**9),
}
_NG_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_SECTION, _INTERFACE, _PACKET, _LAST_BLOCK, _RESOLUTION = 0x0A0D0D0A, 1, 6, 10, 9
# Ethernet, bare IP, and `tcpdump -i any` old and new.
_LINK_SIZES = {1: 14, 101: 0, 228: 0, 113: 16, 276: 20}
_FILE_HEADER, _IP_HEADER, _UDP_HEADER, _LONGEST_FRAME = 24, 20, 8, 1 << 18


class Pcap:
  """The layout of a classic pcap. `preamble` bytes come before its first record."""

  signature = re.compile(rb"\x15\x7c....\x11\x11", re.DOTALL)  # Port 5500; magic.
  _FIELDS = "4I"

  def __init__(self, order: str, ticks: int, link: int, preamble: int) -> None:
    if link not in _LINK_SIZES:
      raise WipidError(
        f"This pcap has link type {link}, which carries no Nexmon CSI. "
        "Capture with `tcpdump -i wlan0 dst port 5500`."
      )
    self._order, self._ticks, self.preamble = order, ticks, preamble
    self._fields = struct.Struct(order + self._FIELDS)
    self._udp_at = self._fields.size + _LINK_SIZES[link] + _IP_HEADER
    self.signature_at = self._udp_at + 2
    self.header_size = self._udp_at + _UDP_HEADER + 2

  def size(self, header: bytes) -> int | None:
    if len(header) < self._fields.size:
      return None
    _, fraction, kept, sent = self._fields.unpack_from(header)
    sound = fraction <= self._ticks and 0 < kept <= sent <= _LONGEST_FRAME
    return self._fields.size + kept if sound else None

  def datagram(self, record: bytes) -> tuple[int, bytes, int] | None:
    """Its microseconds, the payload as kept, and the payload's size as sent."""
    if not self.signature.match(record, self.signature_at):
      return None
    ticks, kept = self._ticks_and_kept(record)
    (size,) = struct.unpack_from(">H", record, self._udp_at + 4)
    payload = record[self._udp_at + _UDP_HEADER : self._fields.size + kept]
    return ticks * 10**6 // self._ticks % 2**62, payload, size - _UDP_HEADER

  def _ticks_and_kept(self, record: bytes) -> tuple[int, int]:
    seconds, fraction, kept, _ = self._fields.unpack_from(record)
    return seconds * self._ticks + fraction, kept


class _PcapNg(Pcap):
  _FIELDS = "7I"

  def size(self, header: bytes) -> int | None:
    if len(header) < 12:
      return None
    kind, size = struct.unpack_from(self._order + "2I", header)
    known = 0 < kind <= _LAST_BLOCK or kind == _SECTION
    return size if known and size % 4 == 0 and 12 <= size <= _LONGEST_FRAME else None

  def _ticks_and_kept(self, record: bytes) -> tuple[int, int]:
    kind, _, _, high, low, kept, _ = self._fields.unpack_from(record)
    return high << 32 | low, kept if kind == _PACKET else 0


def recognise(head: bytes) -> Pcap | None:
  """The layout of the stream that starts with `head`, once its header is whole."""
  if head[:4] in _MAGICS and len(head) >= _FILE_HEADER:
    order, ticks = _MAGICS[head[:4]]
    (link,) = struct.unpack_from(order + "I", head, 20)
    return Pcap(order, ticks, link & 0xFFFF, _FILE_HEADER)
  if int.from_bytes(head[:4]) != _SECTION or head[8:12] not in _NG_ORDERS:
    return None
  order, at, kind = _NG_ORDERS[head[8:12]], 0, _SECTION
  try:
    while kind != _INTERFACE:
      start, (kind, size) = at, struct.unpack_from(order + "2I", head, at)
      at += max(size, 12)
    link, options = struct.unpack_from(f"{order}8xH6x{max(size - 20, 0)}s", head, start)
    return _PcapNg(order, _resolution(options, order), link, at)
  except struct.error:
    return None


def _resolution(options: bytes, order: str) -> int:
  """An interface's ticks in a second."""
  at = 0
  while at + 8 <= len(options):
    code, size, value = struct.unpack_from(order + "HHB", options, at)
    if code == _RESOLUTION:
      return 2 ** (value & 0x7F) if value & 0x80 else 10**value
    at += 4 + size + -size % 4
  return 10**6
