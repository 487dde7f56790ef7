"""Where live bytes come from. Each is marked with its origin, and none is decoded."""

import contextlib
import dataclasses
import io
import os
import queue
import select
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from wipid_jax.base.errors import WipidError
from wipid_jax.live.sources.address import Address
from wipid_jax.live.sources.datagrams import NEXMON_PORT, as_in_a_log

PATIENCE_S = 3.0
_READ_BYTES = 1 << 16
_MOST_CONNECTIONS = 16
_UDP_BUFFER_BYTES = 1 << 22
_FILE_POLL_S = 0.01
_OVERLAP_BYTES = 256
_BROADCAST = "255.255.255.255"


class Origin(NamedTuple):
  """One connection, one sender of datagrams, or a log until it is restarted."""

  name: str
  number: int = 0


@dataclasses.dataclass(frozen=True)
class Chunk:
  """Some bytes from one origin; none at its end.

  Attributes:
    old: Whether a log held them before it was followed.
    arrived: By `time.monotonic`.
  """

  origin: Origin
  data: bytes
  old: bool = False
  arrived: float = dataclasses.field(default_factory=time.monotonic)


class Source(Protocol):
  name: str
  ended: bool  # Whether nothing more can come.
  advice: str  # What to check if no CSI comes, where there is a likely cause.

  def read(self, timeout: float) -> Iterator[Chunk]:
    """What has arrived, after waiting at most `timeout` seconds for it."""

  def close(self) -> None: ...


def describe_lack_of_csi(source: Source) -> str:
  """For when none has come in `PATIENCE_S`; empty if waiting for a sender is usual."""
  return source.advice and f"No CSI has come from {source.name} yet. {source.advice}"


class LogSource:
  """Follows a file that `log_to_file` writes, or will write, or restarts."""

  ended, advice = False, ""

  def __init__(self, path: Path) -> None:
    if path.exists() and not path.is_file():
      raise WipidError(
        f"{path} is not a file. Name a log, or pipe a device into --source=-."
      )
    if not path.parent.is_dir():
      raise WipidError(f"There is no folder {path.parent}. Check --source.")
    self.name, self._path = str(path), path
    self._origin = Origin(self.name)
    self._file: io.FileIO | None = None
    self._position, self._overlap = 0, b""
    file = self._open()
    self._old_bytes = os.fstat(file.fileno()).st_size if file else 0

  def read(self, timeout: float) -> Iterator[Chunk]:
    file = self._open()
    if file is None:
      time.sleep(_FILE_POLL_S)
      return
    old_left = max(self._old_bytes - self._position, 0)
    known = len(self._overlap)
    size = known + min(old_left or _READ_BYTES, _READ_BYTES)
    # Reading the last bytes again shows a restart even if the log has regrown.
    file.seek(self._position - known)
    data = file.read(size)
    if not data.startswith(self._overlap):
      yield self._restart()
    elif len(data) > known:
      self._position += len(data) - known
      self._overlap = data[-_OVERLAP_BYTES:]
      yield Chunk(self._origin, data[known:], old=bool(old_left))
    elif self._is_replaced(file):
      yield self._restart()
    else:
      self._old_bytes = 0
      time.sleep(_FILE_POLL_S)

  def _open(self) -> io.FileIO | None:
    # Opening a pipe could wait for ever.
    if self._file is None and self._path.is_file():
      with contextlib.suppress(FileNotFoundError):
        self._file = io.FileIO(self._path)
    return self._file

  def _is_replaced(self, file: io.FileIO) -> bool:
    try:
      return not os.path.samestat(os.fstat(file.fileno()), self._path.stat())
    except FileNotFoundError:
      return False  # Its writer may carry on under the new name.

  def _restart(self) -> Chunk:
    end = Chunk(self._origin, b"")
    self.close()
    self._origin = Origin(self.name, self._origin.number + 1)
    self._position, self._overlap, self._old_bytes = 0, b"", 0
    return end

  def close(self) -> None:
    if self._file is not None:
      self._file.close()
      self._file = None


class PipeSource:
  """Reads a file descriptor to its end, in a thread: Windows cannot poll a pipe."""

  name, advice = "standard input", ""

  def __init__(self, descriptor: int) -> None:
    self._descriptor = descriptor
    self._chunks = queue.Queue[Chunk](1)
    self.ended = False
    threading.Thread(target=self._pump, name="pipe", daemon=True).start()

  def _pump(self) -> None:
    origin = Origin(self.name)
    with contextlib.suppress(OSError):
      while not self.ended and (data := os.read(self._descriptor, _READ_BYTES)):
        self._chunks.put(Chunk(origin, data))
    self._chunks.put(Chunk(origin, b""))

  def read(self, timeout: float) -> Iterator[Chunk]:
    with contextlib.suppress(queue.Empty):
      chunk = self._chunks.get(timeout=timeout)
      self.ended = not chunk.data
      yield chunk

  def close(self) -> None:
    """The descriptor stays its owner's."""
    self.ended = True


class TcpSource:
  """Listens, since `log_to_server` and livestreamcsi connect out.

  A second sender stays connected, as neither tool would try again.
  """

  ended, advice = False, ""

  def __init__(self, address: Address) -> None:
    self._listener, address = address.listen("--source")
    self.name = str(address)
    self._origins: dict[socket.socket, Origin] = {}  # Oldest first.
    self._heard: dict[socket.socket, float] = {}
    self._accepted = 0

  def read(self, timeout: float) -> Iterator[Chunk]:
    ready, _, _ = select.select([*self._origins, self._listener], [], [], timeout)
    for connection in ready:
      is_new = connection is self._listener
      yield from self._accept() if is_new else self._receive(connection)

  def _accept(self) -> Iterator[Chunk]:
    try:
      connection, (host, *_) = self._listener.accept()
    except (BlockingIOError, ConnectionError):  # It has left already.
      return
    if len(self._origins) == _MOST_CONNECTIONS:
      yield self._hang_up(min(self._origins, key=self._heard.__getitem__))
    connection.setblocking(False)
    self._accepted += 1
    self._origins[connection] = Origin(f"the sender at {host}", self._accepted)
    self._heard[connection] = 0.0

  def _receive(self, connection: socket.socket) -> Iterator[Chunk]:
    """Reads on for a while, so that a sender's end comes before its return."""
    for _ in range(16):
      try:
        data = connection.recv(_READ_BYTES)
      except BlockingIOError:
        return
      except OSError:
        data = b""
      if not data:
        yield self._hang_up(connection)
        return
      self._heard[connection] = time.monotonic()
      yield Chunk(self._origins[connection], data)

  def _hang_up(self, connection: socket.socket) -> Chunk:
    connection.close()
    del self._heard[connection]
    return Chunk(self._origins.pop(connection), b"")

  def close(self) -> None:
    for connection in (*self._origins, self._listener):
      connection.close()


class UdpSource:
  """Takes one record or row of any radio in each datagram."""

  ended, advice = False, ""

  def __init__(self, address: Address) -> None:
    self._socket, address = address.listen("--source")
    self.name = str(address)
    if address.port == NEXMON_PORT and address.host not in (_BROADCAST, "0.0.0.0"):
      self.advice = f"Nexmon broadcasts: for it, use udp://{_BROADCAST}:{NEXMON_PORT}."
    self._known: list[Origin] = []  # The last heard comes first.
    with contextlib.suppress(OSError):  # Some systems refuse what Linux would cap.
      self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _UDP_BUFFER_BYTES)

  def read(self, timeout: float) -> Iterator[Chunk]:
    select.select([self._socket], [], [], timeout)
    for _ in range(256):
      try:
        datagram, (host, port, *_) = self._socket.recvfrom(_READ_BYTES - 1)
      except BlockingIOError:
        return
      if datagram:
        origin = Origin(f"the sender at {host}", port)
        yield Chunk(origin, as_in_a_log(datagram, first=origin not in self._known))
        others = [each for each in self._known if each != origin]
        self._known = [origin, *others[: _MOST_CONNECTIONS - 1]]

  def close(self) -> None:
    self._socket.close()
