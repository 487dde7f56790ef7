"""The source that a flag names."""

import re
import sys

from wipid_jax.base.storage import as_path
from wipid_jax.config import DEFAULT_BAUD
from wipid_jax.live.sources import readers
from wipid_jax.live.sources.address import Address
from wipid_jax.live.sources.serial_port import SerialSource

_SERIAL_PORT = re.compile(r"/dev/(tty|cu\.).*|(\\\\\.\\)?(?i:COM)\d+")


def open_source(text: str, baud: int = DEFAULT_BAUD) -> readers.Source:
  """A path, a serial port, `-`, `tcp://HOST:PORT` or `udp://HOST:PORT`."""
  if address := Address.parse(text, "--source"):
    is_tcp = address.scheme == "tcp"
    return readers.TcpSource(address) if is_tcp else readers.UdpSource(address)
  if text == "-":
    return readers.PipeSource(sys.stdin.fileno())
  if _SERIAL_PORT.fullmatch(text) or as_path(text).is_char_device():
    return SerialSource(text, baud)
  return readers.LogSource(as_path(text))
