"""What every format's reader takes, gives and raises."""

import dataclasses
from typing import Protocol

from wipid_jax.capture.packets import Capture
from wipid_jax.errors import WipidError


class NotACapture(WipidError):
  """A stray file: not a damaged capture, but something else altogether."""


@dataclasses.dataclass(frozen=True)
class ReadOptions:
  """What a file's content may leave open. Other formats ignore each option.

  Attributes:
    chip: The chip that made a Nexmon capture, such as "43455c0".
    key: The variable to read from a `.mat` or `.npz` file.
    axes: An array's axes in order, such as "AST": T time, A antennas,
      S subcarriers, X transmit streams, N samples.
  """

  chip: str | None = None
  key: str | None = None
  axes: str | None = None


class Decoder(Protocol):
  """Turns one stream's bytes into packets, however the stream is divided."""

  def feed(self, chunk: bytes) -> Capture:
    """The packets that `chunk` settles, maybe none, and what was newly skipped."""

  def finish(self) -> Capture:
    """What was held back, now that the stream has ended."""
