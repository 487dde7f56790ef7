"""Plays recorded logs at their own pace, as the tools that feed a source would."""

import contextlib
import dataclasses
import functools
import itertools
import socket
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from wipid_jax.base import storage
from wipid_jax.base.errors import WipidError
from wipid_jax.capture import ReadOptions, stream_capture
from wipid_jax.capture.arrays import containers
from wipid_jax.capture.detection import decoder_for
from wipid_jax.capture.radios.intel import decoding as intel
from wipid_jax.capture.reading import CHUNK_BYTES
from wipid_jax.capture.text import decoding, tokens
from wipid_jax.live.sources.address import Address

Send = Callable[[bytes], object]

_PIECE_BYTES = 512
_RETRY_S = 0.1


@dataclasses.dataclass(frozen=True)
class Log:
  """A radio's own file. `rate_hz` is None where it has no clock."""

  path: Path
  options: ReadOptions
  format: str
  rate_hz: float | None

  @classmethod
  def open(cls, path: Path, options: ReadOptions | None = None) -> "Log":
    options = options or ReadOptions()
    first = next(stream_capture(path, options))
    if first.format in containers.KINDS:
      raise WipidError(
        f"{path} holds arrays, not a radio's own bytes. Give it to `wipid predict`."
      )
    return cls(path, options, first.format, first.rate_hz)

  def pieces(self, fallback_rate_hz: float) -> Iterator[tuple[float, bytes]]:
    """Its bytes, each piece with the seconds after the start at which it is due."""
    timed: Iterable[tuple[int, tuple[float, bytes]]]
    if self.format == intel.NAME:
      timed = enumerate(intel.split_records(self._blocks(1 << 16)))
    else:
      timed = self._timed_by_decoding()
    for packets, (seconds, piece) in timed:
      yield seconds if self.rate_hz else packets / fallback_rate_hz, piece

  def _blocks(self, size: int) -> Iterator[bytes]:
    with self.path.open("rb") as file:
      yield from iter(functools.partial(file.read, size), b"")

  def _rows(self) -> Iterator[bytes]:
    lines = tokens.Lines()
    for block in itertools.chain(self._blocks(1 << 16), [b""]):
      rows, _ = lines.split(block, final=not block)
      yield from (f"{row}\n".encode("ascii", "replace") for row in rows)

  def _timed_by_decoding(self) -> Iterator[tuple[int, tuple[float, bytes]]]:
    options = dataclasses.replace(self.options, sender=None)
    decoder = decoder_for(next(self._blocks(CHUNK_BYTES)), options)
    assert decoder
    count, seconds = 0, 0.0
    rows = self.format in decoding.FORMATS
    for piece in self._rows() if rows else self._blocks(_PIECE_BYTES):
      packets = decoder.feed(piece)
      if len(packets):
        seconds = float(packets.time[-1])
      yield count, (seconds, piece)
      count += len(packets)


def play(pieces: Iterable[tuple[float, bytes]], send: Send, speed: float = 1) -> None:
  """Sends each piece when it is due. A late one does not delay the rest."""
  began = time.monotonic()
  for seconds, piece in pieces:
    if (early := began + seconds / speed - time.monotonic()) > 0:
      time.sleep(early)
    send(piece)


def open_target(
  text: str, logs: Sequence[Log], *, wait_s: float = 0, overwrite: bool = False
) -> contextlib.AbstractContextManager[Send]:
  """Opens a path, `-`, `tcp://HOST:PORT` or `udp://HOST:PORT` for `logs`' pieces."""
  if address := Address.parse(text, "--to"):
    return _tcp(address, wait_s) if address.scheme == "tcp" else _udp(address, logs)
  if text == "-":
    return contextlib.nullcontext(_print)
  return _file(storage.as_path(text), logs, overwrite)


def _print(piece: bytes) -> None:
  sys.stdout.buffer.write(piece)
  sys.stdout.buffer.flush()


@contextlib.contextmanager
def _file(path: Path, logs: Sequence[Log], overwrite: bool) -> Iterator[Send]:
  storage.require_unreserved(path)
  if path.is_file() and path.stat().st_size:
    if any(path.samefile(log.path) for log in logs):
      raise WipidError(f"{path} is the log to play. Give --to another path.")
    if not overwrite:
      raise WipidError(f"{path} already exists. Choose another name, or --overwrite.")
  with open(path, "wb", buffering=0, opener=storage.private_opener) as file:
    yield file.write


@contextlib.contextmanager
def _tcp(address: Address, wait_s: float) -> Iterator[Send]:
  with _connect(address, wait_s) as connection:
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    try:
      yield connection.sendall
    except ConnectionError:
      raise WipidError(f"{address} hung up. Is its listener still running?") from None


def _connect(address: Address, wait_s: float) -> socket.socket:
  deadline = time.monotonic() + wait_s
  while True:
    connection, place = address.new_socket()
    connection.settimeout(max(deadline - time.monotonic(), 1))
    try:
      connection.connect(place)
    except OSError as error:
      connection.close()
      if time.monotonic() >= deadline:
        raise WipidError(
          f"Cannot connect to {address}: {error.strerror or error}. Start "
          f"`wipid live --source={address}` first."
        ) from None
      time.sleep(_RETRY_S)
    else:
      return connection


@contextlib.contextmanager
def _udp(address: Address, logs: Sequence[Log]) -> Iterator[Send]:
  formats = {log.format for log in logs}
  if formats != {intel.NAME} and not formats <= set(decoding.FORMATS):
    raise WipidError(
      "Datagrams carry either Intel 5300 records or rows of text. Use --to=tcp://..."
    )
  length_bytes = 2 if intel.NAME in formats else 0  # csiserver.py sends none.
  sender, place = address.new_socket()
  with sender:
    yield lambda piece: sender.sendto(piece[length_bytes:], place)
