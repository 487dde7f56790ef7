"""What every format's reader takes, gives and raises."""

import dataclasses
import re
from typing import ClassVar, Self

from wipid_jax.base.errors import WipidError
from wipid_jax.capture.packets import FIELDS, Capture
from wipid_jax.capture.text.schema import Schema

MAC_PATTERN = r"(?:[0-9A-Fa-f]{2}:){5}[0-9A-Fa-f]{2}"
MOST_STREAMS = 4
EVERY = "all"  # As a sender or a link, it keeps them mixed.
TIME_UNITS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}  # In microseconds.
FIELD_CHOICES = [*FIELDS.values(), "ht"]
_RANGES = r"\d{1,6}-\d{1,6}(, ?\d{1,6}(-\d{1,6})?)*"


class NotACapture(WipidError):
  """A stray file: not a damaged capture, but something else altogether."""


class OtherField(WipidError):
  """Most of an ESP32's rows lack the training field that is read."""


@dataclasses.dataclass(frozen=True)
class ReadOptions:
  """What a file's content may leave open. Other formats ignore each option.

  Attributes:
    chip: The chip that made a Nexmon capture that does not say, such as "43455c0".
    key: The variable to read from a `.mat`, `.npz` or HDF5 file.
    axes: An array's axes in order, such as "AST": T time, A antennas,
      S subcarriers, X transmit streams, N samples. Where antennas and subcarriers share
      an axis, commas divide the axes and a number stands for A, as in "3S,T".
    sender: The MAC address of the one transmitter to keep, where packets name theirs.
    link: The one link to keep, where a table's columns name receivers or other nodes.
      It is their cells, joined by "/". Of a MATLAB cell array with a row for each
      receiver, it is the row's number. This and `sender` may also be "all".
    time_unit: The unit of a table's or an array's clock: "s", "ms", "us" or "ns".
    streams: How many transmit streams to keep; one by default. Each further stream is
      a further set of antennas, which are absent where a packet lacks it.
    columns: The columns of a table that hold the CSI, counted from 1, such as "2-91"
      or "6-33,35-61".
    field: The training field to read of an ESP32's rows: "legacy", "ht20", "ht40",
      "he20", or "ht" for the commoner HT field. By default it is the HT field where
      most rows hold one.
    schemas: How earlier tables were read. A similar one is read in the same way.
    usual_links: The senders and links of earlier captures. A mix keeps one of these.
  """

  chip: str | None = None
  key: str | None = None
  axes: str | None = None
  sender: str | None = None
  streams: int | None = None
  columns: str | None = None
  link: str | None = None
  time_unit: str | None = None
  schemas: tuple[Schema, ...] = ()
  usual_links: tuple[str, ...] = ()
  field: str | None = None
  # Whether one transmitter of several is kept even without `sender`, as a model needs.
  chooses_sender: ClassVar[bool] = False

  def overridden(self, given: "ReadOptions") -> Self:
    """With whatever `given` sets. Other columns or axes set the schemas aside."""
    changes = {name: value for name, value in vars(given).items() if value}
    if {given.columns, given.axes} - {None, self.columns, self.axes}:
      changes["schemas"] = given.schemas
    return dataclasses.replace(self, **changes)

  def after(self, capture: Capture) -> Self:
    """So that later captures are read as this one was."""
    schemas = dict.fromkeys(filter(None, (*self.schemas, capture.schema)))
    links = dict.fromkeys(self.usual_links + capture.link)
    return dataclasses.replace(self, schemas=tuple(schemas), usual_links=tuple(links))

  def __post_init__(self) -> None:
    if self.streams is not None and not 1 <= self.streams <= MOST_STREAMS:
      raise WipidError(f"`streams=` is {self.streams}. Use 1 to {MOST_STREAMS}.")
    if self.columns is not None and not re.fullmatch(_RANGES, self.columns):
      raise WipidError(f"`columns={self.columns}` is no range. Write it as 2-91.")
    for name, choices in {"time_unit": [*TIME_UNITS], "field": FIELD_CHOICES}.items():
      if (given := getattr(self, name)) not in (None, *choices):
        raise WipidError(f"`{name}=` is {given}. Use one of {', '.join(choices)}.")
    if self.sender not in (None, EVERY) and not re.fullmatch(
      MAC_PATTERN, str(self.sender)
    ):
      raise WipidError(
        f"`sender={self.sender}` is not a MAC address. Write it as 3c:71:bf:6d:2a:78."
      )


class Decoder:
  """Turns one stream's bytes into packets, however the stream is divided."""

  def feed(self, chunk: bytes) -> Capture:
    """The packets that `chunk` settles, maybe none, and what was newly skipped."""
    return self.decode(chunk, final=False)

  def finish(self, chunk: bytes = b"") -> Capture:
    """The rest, now that the stream has ended, with `chunk` if there is one."""
    return self.decode(chunk, final=True)

  def decode(self, chunk: bytes, *, final: bool) -> Capture:
    raise NotImplementedError
