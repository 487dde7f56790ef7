"""Packets of one radio, as arrays. Axes: P packets, A antennas, S subcarriers."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.base.wording import counted
from wipid_jax.capture.clock import BREAK_S, packet_rate
from wipid_jax.capture.text.schema import Schema

_PER_PACKET = ("amplitude", "csi", "time", "present", "bandwidth", "streams", "sender")

# Reasons for leaving something out that several formats share.
CUT = "cut short"
DAMAGED = "damaged"
NO_CSI = "without CSI"
ALL_ZERO = "with all-zero CSI"
OTHER_WIDTH = "of another bandwidth"
# The training fields of an ESP32's rows, by their number of subcarriers.
FIELDS = {52: "legacy", 56: "ht20", 114: "ht40", 242: "he20"}


@dataclasses.dataclass(frozen=True)
class Skipped:
  """What was left out for one reason.

  Attributes:
    packets: Records that could be told apart.
    bytes: Bytes lost. Sound records that are not meant to hold CSI count none.
  """

  packets: int = 0
  bytes: int = 0

  def __add__(self, other: "Skipped") -> "Skipped":
    return Skipped(self.packets + other.packets, self.bytes + other.bytes)


class Tally(dict[str, Skipped]):
  """Adds up what was left out, by reason."""

  def add(self, reason: str, packets: Any = 0, size: Any = 0) -> None:
    if packets or size:
      self[reason] = self.get(reason, Skipped()) + Skipped(int(packets), int(size))

  def merge(self, skipped: Mapping[str, Skipped]) -> None:
    for reason, amount in skipped.items():
      self.add(reason, amount.packets, amount.bytes)

  def __str__(self) -> str:
    return "; ".join(_phrase(reason, amount) for reason, amount in self.items())


def _phrase(reason: str, amount: Skipped) -> str:
  size = counted(amount.bytes, "byte")
  if not amount.packets:
    return f"{size} {reason}"
  records = f"{counted(amount.packets, 'record')} {reason}"
  return f"{records} ({size})" if amount.bytes else records


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Capture:
  """The channel as each packet saw it. Further streams are further antennas.

  Attributes:
    amplitude: `[P, A, S]` float32; zero where an antenna is absent.
    csi: `[P, A, S]` complex64; None where the source holds amplitudes only.
    time: `[P]` float64 seconds since the source's first packet. It never
      decreases, and is all zero where the source has no clock.
    present: `[P, A]` bool; whether the antenna took part.
    bandwidth: `[P]` MHz; 0 where unknown.
    streams: `[P]` spatial streams that the packet had.
    sender: `[P]` the transmitter's MAC address as a number, where it is known.
    began: The Unix time at which `time` is zero, where the source tells it.
    format: The kind of file or stream.
    radio: The hardware; "" where unknown.
    skipped: What was left out, by reason.
    schema: How its columns were read, if it was text.
    link: The names of its one link and its one transmitter, where it has them.
    notes: What the reader chose where the source left it open.
  """

  amplitude: np.ndarray
  csi: np.ndarray | None
  time: np.ndarray
  present: np.ndarray
  bandwidth: np.ndarray
  streams: np.ndarray
  sender: np.ndarray | None = None
  began: float | None = None
  format: str = "array"
  radio: str = ""
  skipped: Mapping[str, Skipped] = dataclasses.field(default_factory=dict)
  schema: Schema | None = None
  link: tuple[str, ...] = ()
  notes: tuple[str, ...] = ()

  @classmethod
  def from_array(
    cls,
    values: np.ndarray,
    *,
    time: np.ndarray | None = None,
    present: np.ndarray | None = None,
    bandwidth: np.ndarray | int = 0,
    streams: np.ndarray | int = 1,
    **source: Any,
  ) -> "Capture":
    """Wraps complex CSI or real amplitudes, `[P, A, S]`.

    An antenna counts as present where it is not all zero, unless `present` is
    given. `source` is any of the fields from `sender` on.
    """
    csi = values.astype(np.complex64, copy=False) if np.iscomplexobj(values) else None
    amplitude = values.astype(np.float32, copy=False) if csi is None else np.abs(csi)
    return cls(
      amplitude=amplitude,
      csi=csi,
      time=np.zeros(len(values)) if time is None else np.asarray(time, np.float64),
      present=np.asarray(amplitude.any(axis=2)) if present is None else present,
      bandwidth=np.full(len(values), bandwidth, np.int32),
      streams=np.full(len(values), streams, np.int8),
      **source,
    )

  @classmethod
  def empty(cls, antennas: int = 0, subcarriers: int = 0, **source: Any) -> "Capture":
    return cls.from_array(np.zeros((0, antennas, subcarriers), np.complex64), **source)

  @property
  def antennas(self) -> int:
    """The number of antennas, A."""
    return self.amplitude.shape[1]

  @property
  def subcarriers(self) -> int:
    """The number of subcarriers, S."""
    return self.amplitude.shape[2]

  @property
  def field(self) -> str | None:
    """The training field that was read, if the radio is an ESP32."""
    return FIELDS.get(self.subcarriers) if self.radio == "esp32" else None

  @property
  def skipped_bytes(self) -> int:
    return sum(amount.bytes for amount in self.skipped.values())

  @property
  def rate_hz(self) -> float | None:
    """The mean packets a second, without the gaps; None without a clock."""
    return packet_rate(self.time)

  def __len__(self) -> int:
    return len(self.amplitude)

  def __getitem__(self, packets: slice | np.ndarray) -> "Capture":
    """Some of the packets, by slice, mask or indices. `skipped` stays behind."""
    if isinstance(packets, int | np.integer):
      raise TypeError("Index a capture with a slice, such as capture[3:4].")
    arrays = {name: getattr(self, name) for name in _PER_PACKET}
    chosen = {name: a[packets] for name, a in arrays.items() if a is not None}
    return dataclasses.replace(self, **chosen, skipped={})

  def __repr__(self) -> str:
    shape = f"{len(self)} packets of {self.antennas} x {self.subcarriers}"
    return f"<Capture: {self.format}, {shape}>"


def as_antennas(values: np.ndarray, streams: int) -> np.ndarray:
  """The first streams of `[P, X, A, S]` as `[P, streams * A, S]`, zero if absent."""
  count, held, antennas, subcarriers = values.shape
  if held < streams:
    values = np.pad(values, [(0, 0), (0, streams - held), (0, 0), (0, 0)])
  return values[:, :streams].reshape(count, streams * antennas, subcarriers)


def concatenate(captures: Iterable[Capture]) -> Capture:
  """Joins captures end to end, with a break wherever the time starts again."""
  captures = list(captures)
  if len(captures) < 2:
    return captures[0] if captures else Capture.empty()
  skipped = Tally()
  for capture in captures:
    skipped.merge(capture.skipped)
  parts = [capture for capture in captures if len(capture)] or captures[-1:]
  if len({(part.radio, part.antennas, part.subcarriers) for part in parts}) > 1:
    raise WipidError("Captures of different radios or shapes cannot be joined.")
  joined: dict[str, Any] = {}
  if len(parts) > 1:
    joined = {name: _join([getattr(p, name) for p in parts]) for name in _PER_PACKET}
    joined["time"] = _join_times([part.time for part in parts])
  notes = tuple(dict.fromkeys(note for capture in captures for note in capture.notes))
  return dataclasses.replace(parts[0], **joined, skipped=skipped, notes=notes)


def _join(arrays: list[Any]) -> np.ndarray | None:
  return None if any(array is None for array in arrays) else np.concatenate(arrays)


def _join_times(times: list[np.ndarray]) -> np.ndarray:
  joined = times[:1]
  for time in times[1:]:
    end = joined[-1][-1]
    joined.append(time if time[0] >= end else time - time[0] + end + BREAK_S)
  return np.concatenate(joined)
