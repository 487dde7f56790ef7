"""Nexmon CSI: one UDP datagram for each core and stream of a packet."""

import dataclasses
import struct
from typing import Any, NamedTuple

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.capture.clock import Clock
from wipid_jax.capture.decoder import Decoder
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
from wipid_jax.capture.radios.pcap import Pcap
from wipid_jax.capture.radios.record_walker import RecordWalker

NAME = "nexmon"


class _Chip(NamedTuple):
  cores: int
  bits: range  # How many of a value's 32 bits are in use.
  numbers: tuple[int, ...]  # What its firmware writes in the header's chip field.


CHIPS = {
  "4339": _Chip(1, range(31, 33), (1,)),
  "43455c0": _Chip(1, range(31, 33), (101,)),
  "4358": _Chip(2, range(24), (3, 0xDEAD)),
  "4366c0": _Chip(4, range(24, 31), (106,)),
}
# By MHz: the first and last carrier on each side, and the pilots between them.
_CARRIERS = {
  20: (1, 28, (7, 21)),
  40: (2, 58, (11, 25, 53)),
  80: (2, 122, (11, 39, 75, 103)),
}
_BANDWIDTHS = {64: 20, 128: 40, 256: 80}  # MHz, by the number of bins.
_HEADER = struct.Struct("<4x6sHBB2xH")
# Forks for chips of one core, known by their size: that of 2018, and nexmonster's plus.
_SHORT_HEADER, _LONG_HEADER = 14, 44


def data_carriers(bandwidth: int) -> np.ndarray:
  """The numbers of the carriers that are neither null nor pilot, lowest first."""
  first, last, pilots = _CARRIERS[bandwidth]
  upper = np.setdiff1d(np.arange(first, last + 1), pilots)
  return np.concatenate([-upper[::-1], upper])


class _Row(NamedTuple):
  """One core's view of one stream."""

  microseconds: int
  sender: int
  sequence: int
  core: int
  stream: int
  chip: int
  bandwidth: int
  values: bytes


def _row(microseconds: int, payload: bytes, size: int) -> _Row | str:
  """A datagram's CSI, or the reason why it has none. It was sent with `size` bytes."""
  bins = size // 256 * 64
  if bins not in _BANDWIDTHS:
    return DAMAGED
  if len(payload) < min(size, 4 * bins + _LONG_HEADER):
    return CUT
  sender, sequence, low, high, chip = _HEADER.unpack_from(payload)
  stream, core = divmod((low | high) & 0x3F, 8)  # Firmwares differ in which byte.
  start, rest = _HEADER.size, size % 256  # Some firmware appends a few bytes.
  if rest in (_SHORT_HEADER, _SHORT_HEADER - 4):  # Its last bin may be missing.
    start, core, stream, chip = _SHORT_HEADER, 0, 0, CHIPS["4339"].numbers[0]
  elif rest in (_LONG_HEADER, _LONG_HEADER + 4):
    start, core, stream = _LONG_HEADER, 0, 0
    chip = int.from_bytes(payload[start - 2 : start], "little")
  elif not start <= rest < _LONG_HEADER:
    return f"of {size:,} bytes, a size that no known firmware sends"
  values = payload[start:size][: 4 * bins].ljust(4 * bins, b"\0")
  address = int.from_bytes(sender, "big")
  return _Row(
    microseconds, address, sequence, core, stream, chip, _BANDWIDTHS[bins], values
  )


class NexmonDecoder(Decoder):
  """Decodes a pcap into `[P, cores of the chip, carriers]`."""

  def __init__(self, pcap: Pcap, chip: str | None, streams: int = 1) -> None:
    self._pcap, self._streams = pcap, streams
    self._walker = RecordWalker(pcap, preamble=pcap.preamble)
    self._clock = Clock(wraps=False)
    self._chip = (chip or "").lower().removeprefix("bcm")
    self._reader: Any = None
    self._open: list[_Row] = []  # A packet whose further rows may still come.
    self._usual_widths: dict[int, np.intp] = {}  # By sender, as its first packets show.

  def decode(self, chunk: bytes, *, final: bool) -> Capture:
    records, skipped = self._walker.split(chunk, final=final)
    packets = self._group(records, skipped)
    if final and self._open:
      packets.append(self._open)
    return self._capture(packets, skipped)

  def _group(self, records: list[bytes], skipped: Tally) -> list[list[_Row]]:
    """The packets that `records` complete."""
    packets = []
    for record in records:
      datagram = self._pcap.datagram(record)
      row = self._checked(_row(*datagram)) if datagram else NO_CSI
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

      self._chip = _chip_of(row, self._chip)
      self._reader = csiread.Nexmon(None, self._chip, row.bandwidth)
    if row.bandwidth != self._reader.bw:
      return OTHER_WIDTH
    return row if row.core < CHIPS[self._chip].cores else DAMAGED

  def _capture(self, packets: list[list[_Row]], skipped: Tally) -> Capture:
    usable = [rows for rows in packets if any(row.stream == 0 for row in rows)]
    skipped.add("without the first stream", len(packets) - len(usable))
    if not usable:
      return Capture.empty(format=NAME, radio=NAME, skipped=skipped)
    capture = Capture.from_array(
      as_antennas(self._unpack(usable), self._streams),
      time=self._clock.seconds(np.array([rows[0].microseconds for rows in usable])),
      began=self._clock.began,
      bandwidth=self._reader.bw,
      streams=np.array([1 + max(row.stream for row in rows) for rows in usable]),
      sender=np.array([rows[0].sender for rows in usable]),
      format=NAME,
      radio=NAME,
    )
    # The header gives the width that is listened on, also for a narrower frame.
    widths, senders = _filled_widths(capture), [rows[0].sender for rows in usable]
    for sender in set(senders) - self._usual_widths.keys():
      self._usual_widths[sender] = np.bincount(
        widths[capture.sender == sender]
      ).argmax()
    is_usual = widths == [self._usual_widths[sender] for sender in senders]
    skipped.add(OTHER_WIDTH, np.sum(~is_usual))
    return dataclasses.replace(capture[is_usual], skipped=skipped)

  def _unpack(self, packets: list[list[_Row]]) -> np.ndarray:
    carriers = data_carriers(self._reader.bw)
    shape = len(packets), self._streams, CHIPS[self._chip].cores, len(carriers)
    csi = np.zeros(shape, np.complex64)
    # csiread knows only the older header, which is all magic where the RSSI now is.
    header = b"\x11" * _HEADER.size
    for packet, rows in zip(csi, packets, strict=True):
      for row in rows:
        if row.stream < self._streams:
          self._reader.pmsg(header + _words(row, self._chip).tobytes())
          # Bins are in FFT order.
          packet[row.stream, row.core] = self._reader.csi[0, carriers]
    return csi


def _filled_widths(capture: Capture) -> np.ndarray:
  """In how many channels of 20 MHz each packet lies, `[P]`. The rest hold noise."""
  parts = np.array_split(capture.amplitude.max(axis=1), capture.bandwidth[0] // 20, 1)
  levels = np.array([np.median(part, axis=1) for part in parts])
  count = np.sum(levels > levels.max(axis=0) / 10, axis=0)
  return np.where(count == 3, 4, count)  # No frame takes three.


def _of_another_packet(row: _Row, earlier: _Row) -> bool:
  repeats = (row.core, row.stream) == (earlier.core, earlier.stream)
  return repeats or (row.sender, row.sequence) != (earlier.sender, earlier.sequence)


def _words(row: _Row, chip: str) -> np.ndarray:
  """A row's bins without the three status words that newer firmware writes over them.

  One lies on a carrier, for which a neighbour stands in. They must go before csiread
  scales a row by its largest value.
  """
  words = np.frombuffer(row.values, "<u4").copy()
  status, carrier, neighbour = (
    (slice(28, 31), 28, 27) if row.bandwidth == 20 else (slice(0, 3), 2, 3)
  )
  bits = CHIPS[chip].bits[-1]
  if bits == 32:  # Pairs of 14 bits.
    foreign = np.abs(words[status].view(np.int16).astype(int)) > 2**13
  else:
    foreign = words[status] >= 2**bits
  if foreign.any():
    words[status] = 0
    words[carrier] = words[neighbour]
  return words


def _chip_of(row: _Row, given: str) -> str:
  """That `given`, or the header's. The wrong chip decodes to plausible nonsense."""
  named = next((name for name in CHIPS if row.chip in CHIPS[name].numbers), None)
  advice = f"Pass `chip=` with one of {', '.join(CHIPS)}"
  advice += f"; its header says `chip={named}`." if named else "."
  chip = given or named
  if not chip:
    raise WipidError(f"Its header names no known chip ({row.chip:#x}). {advice}")
  if chip not in CHIPS:
    raise WipidError(f"There is no Nexmon chip {chip!r}. {advice}")
  words = _words(row, chip)[data_carriers(row.bandwidth)]
  if chip != named and int(words.max()).bit_length() not in CHIPS[chip].bits:
    raise WipidError(f"Its values are not packed as chip {chip} packs them. {advice}")
  return chip
