"""Unpacks an Intel 5300's records, and scales their CSI."""

import functools
import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from wipid_jax.capture.clock import Clock
from wipid_jax.capture.decoder import Decoder
from wipid_jax.capture.packets import ALL_ZERO, Capture, Tally
from wipid_jax.capture.radios.intel.records import (
  FRAME_CODE,
  HEADER,
  Framer,
  Records,
  find_headers,
  matrix_size,
  starts_with_header,
)

NAME = "intel5300"
ANTENNAS, SUBCARRIERS = 3, 30
WIDE_CHANNEL = 0x800  # The rate word's flag for 40 MHz.
UNKNOWN_NOISE = -127
_ASSUMED_NOISE_DBM = -92
# Power that the sender divides among 1, 2 or 3 streams: 0, 3 and 4.5 dB.
_STREAM_FACTOR = np.array([np.nan, 1, 2, 10**0.45])
# By the number of receive chains, and then two bits for the port of each: which ports
# are in use, and whether each chain has one to itself.
_PORT_OF_CHAIN = np.arange(256)[:, None] >> np.arange(0, 6, 2) & 3
_IS_CHAIN = np.arange(3) < np.arange(256)[:, None] >> 6
_PORTS = np.stack([(_IS_CHAIN & (n == _PORT_OF_CHAIN)).any(1) for n in range(3)], 1)
_PLACED = _PORTS.sum(axis=1) == np.arange(256) >> 6
_POWER = 10 ** (np.arange(256) / 10)  # By decibels.
_NOISE_DBM = np.arange(256).astype(np.int8)  # By the byte that holds it.
_NOISE_POWER = 10 ** (
  np.where(_NOISE_DBM == UNKNOWN_NOISE, _ASSUMED_NOISE_DBM, _NOISE_DBM) / 10
)
_PORT_POWER = np.append(0, _POWER[1:])  # An RSSI of 0 marks an unused port.


def recognises(head: bytes) -> bool:
  """Whether a CSI record starts anywhere in `head`."""
  return starts_with_header(head) or bool(len(find_headers(bytearray(head))))


def holds_only_frames(head: bytes) -> bool:
  """Whether `head` starts as a log of received frames, two in a row, does."""
  second = 2 + int.from_bytes(head[:2], "big")
  return second > 2 and head[2:3] == head[second + 2 : second + 3] == bytes(
    [FRAME_CODE]
  )


def with_length(datagram: bytes) -> bytes:
  """A record as a log holds it, from a datagram of its code and body."""
  return len(datagram).to_bytes(2, "big") + datagram


def split_records(chunks: Iterable[bytes]) -> Iterator[tuple[float, bytes]]:
  """Each whole CSI record of a log, length included, with its time in seconds."""
  framer, clock = Framer(), Clock()
  for chunk in itertools.chain(chunks, [b""]):
    records, _ = framer.split(chunk, final=not chunk)
    for i, time in enumerate(clock.seconds(records.headers["timestamp"]).tolist()):
      body = records.buffer[records.starts[i] + 2 : records.ends[i]]
      yield time, with_length(bytes(body))


class IntelDecoder(Decoder):
  """Decodes a log or stream into scaled CSI, `[P, 3, 30]`, with ports as antennas.

  `live` releases each record as soon as it is complete; see `Framer`.
  """

  def __init__(self, *, live: bool = False, streams: int = 1) -> None:
    self._streams = streams
    self._framer = Framer(live=live)
    self._clock = Clock()

  def decode(self, chunk: bytes, *, final: bool) -> Capture:
    records, skipped = self._framer.split(chunk, final=final)
    records = records.where(usable(records.headers, skipped))
    if not len(records):
      return Capture.empty(
        self._streams * ANTENNAS, SUBCARRIERS, format=NAME, radio=NAME, skipped=skipped
      )
    return scale(
      *_unpack(records, self._streams), records.headers, self._clock, skipped
    )


def usable(headers: np.ndarray, skipped: Tally) -> np.ndarray:
  """Which of `[P]` headers can be placed and scaled. The others are tallied."""
  placed = _PLACED.take(_wiring(headers))
  heard = functools.reduce(np.bitwise_or, headers["rssi"].T) > 0
  kept = placed & heard
  if not kept.all():
    _tally(skipped, "with a bad antenna order", headers.compress(~placed))
    _tally(skipped, "without signal strength", headers.compress(placed & ~heard))
  return kept


def _tally(skipped: Tally, reason: str, headers: np.ndarray) -> None:
  sizes = HEADER.itemsize + matrix_size(headers["nrx"], headers["ntx"])
  skipped.add(reason, len(headers), sizes.sum())


def _wiring(headers: np.ndarray) -> np.ndarray:
  """Each one's index into `_PORTS` and `_PLACED`, `[P]`."""
  return headers["nrx"] << 6 | headers["antenna_sel"] & 63


def scale(
  raw: np.ndarray, power: np.ndarray, headers: np.ndarray, clock: Clock, skipped: Tally
) -> Capture:
  """Scales complex64 `[P, streams, 3, 30]` in place, by all streams' `power` `[P]`."""
  if not power.all():
    _tally(skipped, ALL_ZERO, headers[power == 0])
    raw, headers, power = (array[power > 0] for array in (raw, headers, power))
  streams = raw.shape[1]
  csi = raw.reshape(len(raw), streams * ANTENNAS, SUBCARRIERS)
  csi.view(np.float32)[...] *= _gain(power, headers).astype(np.float32)[:, None, None]
  ports = _PORTS.take(_wiring(headers), axis=0)
  sent = np.arange(streams) < headers["ntx"][:, None]
  return Capture.from_array(
    csi,
    time=clock.seconds(headers["timestamp"]),
    present=(sent[:, :, None] & ports[:, None]).reshape(-1, streams * ANTENNAS),
    bandwidth=np.where(headers["rate"] & WIDE_CHANNEL, 40, 20),
    streams=headers["ntx"],
    format=NAME,
    radio=NAME,
    skipped=skipped,
  )


def _gain(power: np.ndarray, headers: np.ndarray) -> np.ndarray:
  """The factor of the CSI Tool's `get_scaled_csi`: it makes |H|^2 a linear SNR."""
  rssi, noise = headers["rssi"], headers["noise"]
  received = sum(_PORT_POWER.take(rssi.T)) / _POWER.take(headers["agc"]) / 10**4.4
  unit = received / (power / SUBCARRIERS)
  thermal = _NOISE_POWER.take(noise.view(np.uint8))
  quantisation = unit * headers["nrx"] * headers["ntx"]
  return np.sqrt(_STREAM_FACTOR[headers["ntx"]] * unit / (thermal + quantisation))


@functools.cache
def _bit_places(nrx: int, ntx: int) -> tuple[np.ndarray, np.ndarray]:
  """For each of `[Ntx, Nrx, 30]`, the word that holds its two parts, and their shift.

  A subcarrier has three spare bits, and then two bytes for each antenna and stream.
  Words count from the byte before the matrix, so that the last ends inside it.
  """
  stream, chain, subcarrier = np.indices((ntx, nrx, SUBCARRIERS)).reshape(3, -1)
  bit = subcarrier * (3 + 16 * nrx * ntx) + 3 + 16 * (chain * ntx + stream)
  return bit // 8, (bit % 8 + 8).astype(np.uint32)


def unpack_matrices(
  buffer: bytes | bytearray, ends: np.ndarray, nrx: int, ntx: int
) -> np.ndarray:
  """The bit streams that end at `ends` `[P]`, as complex64 `[P, Ntx, Nrx, 30]`."""
  size = int(matrix_size(nrx, ntx)) + 1
  word, shift = _bit_places(nrx, ntx)
  everywhere = np.ndarray(len(buffer) - size + 1, f"V{size}", buffer, strides=1)
  matrices = everywhere[ends - size]
  words = np.ndarray((len(ends), size - 3), "<u4", matrices, strides=(size, 1))
  pairs = (words[:, word] >> shift).astype("<u2", order="C")
  parts = pairs.view(np.int8).astype(np.float32)
  return parts.view(np.complex64).reshape(len(ends), ntx, nrx, SUBCARRIERS)


def _unpack(records: Records, streams: int) -> tuple[np.ndarray, np.ndarray]:
  """Raw CSI in port order, `[P, streams, 3, 30]`, and all streams' power, `[P]`."""
  headers, buffer = records.headers, records.buffer
  csi = np.zeros((len(records), streams, ANTENNAS, SUBCARRIERS), np.complex64)
  power, kinds = np.zeros(len(records)), headers["nrx"] * 4 + headers["ntx"]
  for kind in np.bincount(kinds).nonzero()[0].tolist():
    nrx, ntx = divmod(kind, 4)
    own = np.flatnonzero(kinds == kind)
    chains = unpack_matrices(buffer, records.ends[own], nrx, ntx)
    parts = chains.reshape(len(own), -1).view(np.float32)
    power[own] = np.vecdot(parts, parts)
    ports = headers["antenna_sel"][own, None] >> np.arange(0, 2 * nrx, 2) & 3
    csi[own[:, None], :ntx, ports] = chains[:, :streams].swapaxes(1, 2)
  return csi, power
