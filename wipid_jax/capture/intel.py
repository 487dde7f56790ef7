"""Intel 5300 logs, as the Linux 802.11n CSI Tool writes and streams them."""

import dataclasses
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from wipid_jax.capture.clock import Clock
from wipid_jax.capture.intel_records import Framer, Records, find_headers
from wipid_jax.capture.packets import Capture, Tally

NAME = "intel5300"
ANTENNAS, SUBCARRIERS = 3, 30
WIDE_CHANNEL = 0x800  # The rate word's flag for 40 MHz.
UNKNOWN_NOISE = -127
_ASSUMED_NOISE_DBM = -92
# Power that the sender divides among 1, 2 or 3 streams: 0, 3 and 4.5 dB.
_STREAM_FACTOR = np.array([np.nan, 1, 2, 10**0.45])


def recognises(head: bytes) -> bool:
  """Whether a CSI record starts anywhere in `head`."""
  return bool(len(find_headers(bytearray(head))))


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

  def __init__(self, *, live: bool = False) -> None:
    self._framer = Framer(live=live)
    self._clock = Clock()

  def feed(self, chunk: bytes) -> Capture:
    return self._decode(*self._framer.split(chunk))

  def finish(self) -> Capture:
    return self._decode(*self._framer.split(b"", final=True))

  def _decode(self, records: Records, skipped: Tally) -> Capture:
    def require(good: np.ndarray, reason: str) -> Records:
      skipped.add(reason, (~good).sum(), records.sizes[~good].sum())
      return records if good.all() else records[good]

    if len(records):
      ports = ports_in_use(records.headers)
      records = require(
        ports.sum(axis=1) == records.headers["nrx"], "bad antenna order"
      )
      records = require(records.headers["rssi"].any(axis=1), "no signal strength")
    if not len(records):
      return Capture.empty(
        ANTENNAS, SUBCARRIERS, format=NAME, radio=NAME, skipped=skipped
      )
    raw = _unpack(records)
    power = total_power(raw)
    if not power.all():
      records, raw, power = (
        require(power > 0, "all-zero CSI"),
        raw[power > 0],
        power[power > 0],
      )
    capture = scaled_capture(
      raw[..., 0].swapaxes(1, 2), power, records.headers, self._clock
    )
    return dataclasses.replace(capture, skipped=skipped)


def ports_in_use(headers: np.ndarray) -> np.ndarray:
  """Which ports the receive chains were wired to, `[P, 3]` bool."""
  mask = np.zeros(len(headers), np.uint8)
  for chain in range(ANTENNAS):
    port = headers["antenna_sel"] >> 2 * chain & 3
    mask |= (chain < headers["nrx"]).view(np.uint8) << port
  return np.unpackbits(mask[:, None], axis=1, count=ANTENNAS, bitorder="little") > 0


def total_power(raw: np.ndarray) -> np.ndarray:
  """The sum of squared magnitudes in each packet of complex128 `[P, ...]`."""
  parts = raw.reshape(len(raw), -1).view(np.float64)
  return np.einsum("pi,pi->p", parts, parts)


def scaled_capture(
  raw: np.ndarray, power: np.ndarray, headers: np.ndarray, clock: Clock
) -> Capture:
  """Scales stream 0, `[P, 3, 30]`, given the `[P]` power of all streams."""
  csi = raw.astype(np.complex64, order="C")
  csi.view(np.float32)[...] *= _gain(power, headers).astype(np.float32)[:, None, None]
  return Capture.from_array(
    csi,
    time=clock.seconds(headers["timestamp"]),
    present=ports_in_use(headers),
    bandwidth=np.where(headers["rate"] & WIDE_CHANNEL, 40, 20),
    streams=headers["ntx"],
    format=NAME,
    radio=NAME,
  )


def _gain(power: np.ndarray, headers: np.ndarray) -> np.ndarray:
  """The factor of the CSI Tool's `get_scaled_csi`: it makes |H|^2 a linear SNR."""
  rssi, noise = headers["rssi"], headers["noise"]
  received = np.where(rssi > 0, 10 ** (rssi / 10), 0).sum(axis=1)
  received *= 10 ** (-(44.0 + headers["agc"]) / 10)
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
  with tempfile.TemporaryDirectory(prefix="wipid-") as folder:
    path = Path(folder, "checked.dat")
    path.write_bytes(records.as_log())
    reader = csiread.Intel(
      str(path), ANTENNAS, streams, if_report=False, bufsize=len(records)
    )
    reader.read()
  return reader.csi
