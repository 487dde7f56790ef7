"""pcap files of Nexmon CSI: one UDP frame for each core and stream of a packet."""

import dataclasses
import re
import struct
from typing import Any, NamedTuple

import numpy as np

from wipid_jax.capture.clock import Clock
from wipid_jax.capture.framing import RecordWalker
from wipid_jax.capture.packets import (
  ALL_ZERO,
  CUT,
  DAMAGED,
  NO_CSI,
  OTHER_WIDTH,
  Capture,
  Tally,
  as_antennas,
)
from wipid_jax.errors import WipidError

NAME = "nexmon"


class _Chip(NamedTuple):
  cores: int
  bits: range  # How many of a value's 32 bits are in use.
  version: int | None = None  # The version field in this chip's public captures.


CHIPS = {
  "4339": _Chip(1, range(31, 33)),
  "43455c0": _Chip(1, range(31, 33), 0x0065),
  "4358": _Chip(2, range(24), 0xDEAD),
  "4366c0": _Chip(4, range(24, 31), 0x006A),
}
# By MHz: the first and last carrier on each side, and the pilots between them.
_CARRIERS = {
  20: (1, 28, (7, 21)),
  40: (2, 58, (11, 25, 53)),
  80: (2, 122, (11, 39, 75, 103)),
}
_BANDWIDTHS = {64: 20, 128: 40, 256: 80}  # MHz, by the number of bins.
# By a pcap's first bytes: its byte order, and its clock's ticks in a microsecond.
_MAGICS = {
  b"\xd4\xc3\xb2\xa1": ("<", 1),
  b"\xa1\xb2\xc3\xd4": (">", 1),
  b"\x4d\x3c\xb2\xa1": ("<", 1000),
  b"\xa1\xb2\x3c\x4d": (">", 1000),
}
_LINK_SIZES = {1: 14, 113: 16, 276: 20}  # Ethernet, and `tcpdump -i any` old and new.
_FILE_HEADER, _IP_HEADER, _UDP_HEADER, _LONGEST_FRAME = 24, 20, 8, 1 << 18
_CSI_HEADER = struct.Struct("<4x6sHBB2xH")


def data_carriers(bandwidth: int) -> np.ndarray:
  """The numbers of the carriers that are neither null nor pilot, lowest first."""
  first, last, pilots = _CARRIERS[bandwidth]
  upper = np.setdiff1d(np.arange(first, last + 1), pilots)
  return np.concatenate([-upper[::-1], upper])


def recognises(head: bytes) -> bool:
  """Whether `head` holds a pcap's file header."""
  return head[:4] in _MAGICS and len(head) >= _FILE_HEADER


@dataclasses.dataclass(frozen=True)
class _Row:
  """One core's view of one stream."""

  microseconds: int
  sender: int
  sequence: int
  core: int
  stream: int
  version: int
  bandwidth: int
  values: bytes


class _Pcap:
  signature = re.compile(rb"\x15\x7c....\x11\x11", re.DOTALL)  # Port 5500; magic.

  def __init__(self, head: bytes) -> None:
    order, self._ticks = _MAGICS[head[:4]]
    self._fields = struct.Struct(order + "4I")
    (link,) = struct.unpack_from(order + "I", head, 20)
    if link not in _LINK_SIZES:
      raise WipidError(
        f"This pcap has link type {link}, which carries no Nexmon CSI. "
        "Capture with `tcpdump -i wlan0 dst port 5500`."
      )
    self._udp_at = self._fields.size + _LINK_SIZES[link] + _IP_HEADER
    self.signature_at = self._udp_at + 2
    self.header_size = self._udp_at + _UDP_HEADER + 2

  def size(self, header: bytes) -> int | None:
    if len(header) < self._fields.size:
      return None
    _, fraction, kept, sent = self._fields.unpack_from(header)
    sound = fraction <= 10**6 * self._ticks and 0 < kept <= sent <= _LONGEST_FRAME
    return self._fields.size + kept if sound else None

  def row(self, record: bytes) -> _Row | str:
    """A record's CSI, or the reason why it has none."""
    if not self.signature.match(record, self.signature_at):
      return NO_CSI
    (udp_size,) = struct.unpack_from(">H", record, self._udp_at + 4)
    # Some firmware appends a few bytes, so round down to a multiple of 64 bins.
    bins = (udp_size - _UDP_HEADER - _CSI_HEADER.size) // 256 * 64
    if bins not in _BANDWIDTHS:
      return DAMAGED
    payload = record[self._udp_at + _UDP_HEADER :]
    values = payload[_CSI_HEADER.size :][: 4 * bins]
    if len(values) < 4 * bins:
      return CUT
    seconds, fraction, _, _ = self._fields.unpack_from(record)
    sender, sequence, low, high, version = _CSI_HEADER.unpack_from(payload)
    stream, core = divmod((low | high) & 0x3F, 8)  # Firmwares differ in which byte.
    time = seconds * 10**6 + fraction // self._ticks
    address = int.from_bytes(sender, "big")
    return _Row(
      time, address, sequence, core, stream, version, _BANDWIDTHS[bins], values
    )


class NexmonDecoder:
  """Decodes a pcap that starts with `head` into `[P, cores of the chip, carriers]`."""

  def __init__(self, head: bytes, chip: str | None, streams: int = 1) -> None:
    self._streams = streams
    self._pcap = _Pcap(head)
    self._walker = RecordWalker(self._pcap, preamble=_FILE_HEADER)
    self._clock = Clock(wraps=False)
    self._chip = (chip or "").lower().removeprefix("bcm")
    self._reader: Any = None
    self._open: list[_Row] = []  # A packet whose further rows may still come.

  def feed(self, chunk: bytes) -> Capture:
    records, skipped = self._walker.split(chunk)
    return self._capture(self._group(records, skipped), skipped)

  def finish(self, chunk: bytes = b"") -> Capture:
    records, skipped = self._walker.split(chunk, final=True)
    packets = self._group(records, skipped)
    return self._capture([*packets, self._open] if self._open else packets, skipped)

  def _group(self, records: list[bytes], skipped: Tally) -> list[list[_Row]]:
    """The packets that `records` complete."""
    packets = []
    for record in records:
      row = self._checked(self._pcap.row(record))
      if isinstance(row, str):
        skipped.add(row, 1, 0 if row == NO_CSI else len(record))
        continue
      if any(_of_another_packet(row, earlier) for earlier in self._open):
        packets.append(self._open)
        self._open = []
      self._open.append(row)
    return packets

  def _checked(self, row: _Row | str) -> _Row | str:
    if isinstance(row, str):
      return row
    if not any(row.values):
      return ALL_ZERO
    if self._reader is None:
      import csiread

      _check_chip(self._chip, row)
      self._reader = csiread.Nexmon(None, self._chip, row.bandwidth)
    if row.bandwidth != self._reader.bw:
      return OTHER_WIDTH
    return row if row.core < CHIPS[self._chip].cores else DAMAGED

  def _capture(self, packets: list[list[_Row]], skipped: Tally) -> Capture:
    usable = [rows for rows in packets if any(row.stream == 0 for row in rows)]
    skipped.add("without the first stream", len(packets) - len(usable))
    if not usable:
      return Capture.empty(format=NAME, radio=NAME, skipped=skipped)
    return Capture.from_array(
      as_antennas(self._unpack(usable), self._streams),
      time=self._clock.seconds(np.array([rows[0].microseconds for rows in usable])),
      began=self._clock.began,
      bandwidth=self._reader.bw,
      streams=np.array([1 + max(row.stream for row in rows) for rows in usable]),
      sender=np.array([rows[0].sender for rows in usable]),
      format=NAME,
      radio=NAME,
      skipped=skipped,
    )

  def _unpack(self, packets: list[list[_Row]]) -> np.ndarray:
    carriers = data_carriers(self._reader.bw)
    csi = np.zeros(
      (len(packets), self._streams, CHIPS[self._chip].cores, len(carriers)),
      np.complex64,
    )
    # csiread knows only the older header, which is all magic where the RSSI now is.
    header = b"\x11" * _CSI_HEADER.size
    for packet, rows in zip(csi, packets, strict=True):
      for row in rows:
        if row.stream < self._streams:
          self._reader.pmsg(header + row.values)
          packet[row.stream, row.core] = self._reader.csi[
            0, carriers
          ]  # Bins are in FFT order.
    return csi


def _of_another_packet(row: _Row, earlier: _Row) -> bool:
  repeats = (row.core, row.stream) == (earlier.core, earlier.stream)
  return repeats or (row.sender, row.sequence) != (earlier.sender, earlier.sequence)


def _check_chip(chip: str, row: _Row) -> None:
  """The wrong chip decodes to plausible nonsense, and no field names the chip."""
  likely = next((name for name in CHIPS if CHIPS[name].version == row.version), None)
  advice = f"Pass `chip=` with one of {', '.join(CHIPS)}"
  advice += f"; its version field suggests `chip={likely}`." if likely else "."
  if not chip:
    raise WipidError(f"A Nexmon capture does not say which chip made it. {advice}")
  if chip not in CHIPS:
    raise WipidError(f"There is no Nexmon chip {chip!r}. {advice}")
  words = np.frombuffer(row.values, "<u4")[data_carriers(row.bandwidth)]
  if chip != likely and int(words.max()).bit_length() not in CHIPS[chip].bits:
    raise WipidError(f"Its values are not packed as chip {chip} packs them. {advice}")
