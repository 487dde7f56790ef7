"""Network addresses, as flags give them and as messages show them."""

import contextlib
import ipaddress
import os
import socket
from typing import NamedTuple
from urllib.parse import urlsplit

from wipid_jax.base.errors import WipidError

_KINDS = {"tcp": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM}


class Address(NamedTuple):
  scheme: str
  host: str
  port: int

  @classmethod
  def parse(cls, text: str, flag: str) -> "Address | None":
    """`tcp://HOST:PORT` or `udp://HOST:PORT`; None for what can only be a path."""
    if "://" not in text:
      return None
    with contextlib.suppress(ValueError):
      url = urlsplit(text)
      if url.scheme in _KINDS and url.hostname and url.port is not None:
        return cls(url.scheme, url.hostname, url.port)
    raise WipidError(
      f"{flag} is {text}. Use a file, -, tcp://HOST:PORT or udp://HOST:PORT, as in "
      "tcp://127.0.0.1:8090."
    )

  def __str__(self) -> str:
    host = f"[{self.host}]" if ":" in self.host else self.host
    return f"{self.scheme}://{host}:{self.port}"

  def new_socket(self) -> tuple[socket.socket, tuple]:
    """A socket of the right kind, and this address as that socket takes it."""
    kind = _KINDS.get(self.scheme, socket.SOCK_STREAM)
    try:
      found = socket.getaddrinfo(self.host, self.port, type=kind)
    except (OSError, UnicodeError):
      raise WipidError(f"The host of {self} is unknown. Check its spelling.") from None
    # IPv4 first, so that "localhost" means the same at both ends.
    family, *_, place = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    return socket.socket(family, kind), place

  def listen(self, flag: str) -> tuple[socket.socket, "Address"]:
    """A socket on this address alone, and the address with any port 0 filled in."""
    listener, place = self.new_socket()
    stream = listener.type == socket.SOCK_STREAM
    try:
      if listener.family == socket.AF_INET6:
        listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, True)
      if stream and os.name == "posix":  # A restart need not wait for the old port.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
      listener.bind(place)
      if stream:
        listener.listen()
    except OSError as error:
      listener.close()
      raise WipidError(
        f"Cannot listen on {self}: {error.strerror}. Give {flag} an address of this "
        "computer and a free port."
      ) from None
    listener.setblocking(False)
    return listener, self._replace(port=listener.getsockname()[1])


def ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
  """None for a name."""
  try:
    return ipaddress.ip_address(host)
  except ValueError:
    return None
