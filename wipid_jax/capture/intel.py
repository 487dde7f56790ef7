"""Intel 5300 logs, as the Linux 802.11n CSI Tool writes and streams them."""

import contextlib
import functools
import math
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from wipid_jax.capture.clock import Clock
from wipid_jax.capture.intel_records import (
  FRAME_CODE,
  HEADER,
  Framer,
  Records,
  find_headers,
  matrix_size,
)
from wipid_jax.capture.packets import ALL_ZERO, Capture, Tally, as_antennas

NAME = "intel5300"
ANTENNAS, SUBCARRIERS = 3, 30
WIDE_CHANNEL = 0x800  # The rate word's flag for 40 MHz.
UNKNOWN_NOISE = -127
_ASSUMED_NOISE_DBM = -92
# Power that the sender divides among 1, 2 or 3 streams: 0, 3 and 4.5 dB.
_STREAM_FACTOR = np.array([np.nan, 1, 2, 10**0.45])
_PORTS_OF_MASK = np.arange(8)[:, None] >> np.arange(ANTENNAS) & 1 == 1
_DESCRIPTORS = Path("/proc/self/fd")
_POWER = 10 ** (np.arange(256) / 10)  # By decibels.
_PORT_POWER = np.append(0, _POWER[1:])  # An RSSI of 0 marks an unused port.


def recognises(head: bytes) -> bool:
  """Whether a CSI record starts anywhere in `head`."""
  return any(len(find_headers(bytearray(part))) for part in (head[:4096], head))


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

  def timed(records: Records) -> Iterator[tuple[float, bytes]]:
    for i, time in enumerate(clock.seconds(records.headers["timestamp"]).tolist()):
      yield (
        time,
        with_length(bytes(records.buffer[records.starts[i] + 2 : records.ends[i]])),
      )

  for chunk in chunks:
    yield from timed(framer.split(chunk)[0])
  yield from timed(framer.split(b"", final=True)[0])


class IntelDecoder:
  """Decodes a log or stream into scaled CSI, `[P, 3, 30]`, with ports as antennas.

  `live` releases each record as soon as it is complete; see `Framer`.
  """

  def __init__(self, *, live: bool = False, streams: int = 1) -> None:
    self._streams = streams
    self._framer = Framer(live=live)
    self._clock = Clock()

  def feed(self, chunk: bytes) -> Capture:
    return self._decode(*self._framer.split(chunk))

  def finish(self, chunk: bytes = b"") -> Capture:
    return self._decode(*self._framer.split(chunk, final=True))

  def _decode(self, records: Records, skipped: Tally) -> Capture:
    if len(records):
      records = records.where(usable(records.headers, skipped))
    if not len(records):
      return Capture.empty(
        self._streams * ANTENNAS, SUBCARRIERS, format=NAME, radio=NAME, skipped=skipped
      )
    return scale(_unpack(records), records.headers, self._clock, skipped, self._streams)


def usable(headers: np.ndarray, skipped: Tally) -> np.ndarray:
  """Which of `[P]` headers can be placed and scaled. The others are tallied."""
  placed = np.bitwise_count(_port_masks(headers)) == headers["nrx"]
  heard = functools.reduce(np.bitwise_or, headers["rssi"].T) > 0
  _tally(skipped, "with a bad antenna order", headers.compress(~placed))
  _tally(skipped, "without signal strength", headers.compress(placed & ~heard))
  return placed & heard


def _tally(skipped: Tally, reason: str, headers: np.ndarray) -> None:
  sizes = HEADER.itemsize + matrix_size(headers["nrx"], headers["ntx"])
  skipped.add(reason, len(headers), sizes.sum())


def _port_masks(headers: np.ndarray) -> np.ndarray:
  """A bit for each port that a receive chain was wired to, `[P]` uint8."""
  wiring, nrx = headers["antenna_sel"].copy(), headers["nrx"].copy()
  masks = np.zeros(len(headers), np.uint8)
  for chain in range(ANTENNAS):
    masks |= (chain < nrx).view(np.uint8) << (wiring >> 2 * chain & 3)
  return masks & 0b111


def scale(
  raw: np.ndarray, headers: np.ndarray, clock: Clock, skipped: Tally, streams: int
) -> Capture:
  """The scaled first streams of complex128 raw CSI, `[P, 30, 3, Ntx]`."""
  parts = raw.reshape(len(raw), math.prod(raw.shape[1:])).view(np.float64)
  power = np.vecdot(parts, parts)
  if not power.all():
    _tally(skipped, ALL_ZERO, headers[power == 0])
    raw, headers, power = (array[power > 0] for array in (raw, headers, power))
  csi = as_antennas(
    raw[..., :streams].swapaxes(1, 3).astype(np.complex64, order="C"), streams
  )
  csi.view(np.float32)[...] *= _gain(power, headers).astype(np.float32)[:, None, None]
  ports = _PORTS_OF_MASK.take(_port_masks(headers), axis=0)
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
  thermal = 10 ** (np.where(noise == UNKNOWN_NOISE, _ASSUMED_NOISE_DBM, noise) / 10)
  quantisation = unit * headers["nrx"] * headers["ntx"]
  return np.sqrt(_STREAM_FACTOR[headers["ntx"]] * unit / (thermal + quantisation))


def _unpack(records: Records) -> np.ndarray:
  """Raw CSI in port order, `[P, 30, 3, Ntx]`.

  csiread crashes on bytes that are not checked, and reads in bulk only from a
  file, so it gets a file that holds checked records and nothing else.
  """
  import csiread

  streams = int(records.headers["ntx"].max())
  with _scratch_file(records.as_log()) as path:
    reader = csiread.Intel(
      path, ANTENNAS, streams, if_report=False, bufsize=len(records)
    )
    reader.read()
  return reader.csi


@contextlib.contextmanager
def _scratch_file(content: bytearray) -> Iterator[str]:
  """The path of a file that holds `content`: in memory, where the system can."""
  if hasattr(os, "memfd_create") and _DESCRIPTORS.is_dir():
    with os.fdopen(os.memfd_create("wipid"), "wb") as file:
      file.write(content)
      file.flush()
      yield str(_DESCRIPTORS / str(file.fileno()))
  else:
    with tempfile.TemporaryDirectory(prefix="wipid-") as folder:
      path = Path(folder, "checked.dat")
      path.write_bytes(content)
      yield str(path)
