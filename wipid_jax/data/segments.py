"""Which packets of a dataset belong together, and whose they are."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.data.windows import find_starts

# The parts that a manifest or layout may give. Probes and gallery are both test data.
PARTS = ("train", "validation", "test", "probe", "gallery")


@dataclasses.dataclass(frozen=True)
class Segment:
  """An unbroken run of one recording's packets, `[start, stop)` in the dataset.

  Attributes:
    session: Empty where the data names none.
    rate_hz: As `Reading.median_rates` says; None where packets carry no time.
    bandwidth: In MHz; None where unknown.
    antennas: For each antenna, the share of packets that hold it.
    event: Shared by recordings of one moment, such as several receivers' logs.
    part: One of `PARTS` where the data came with a split, else empty.
    streams: How many transmit streams its packets had on average, if known.
    began: The Unix time at which its recording's clock read zero, if known.
  """

  start: int
  stop: int
  person: str
  session: str
  recording: str
  rate_hz: float | None = None
  bandwidth: int | None = None
  antennas: tuple[float, ...] = ()
  event: str = ""
  part: str = ""
  streams: float | None = None
  began: float | None = None

  @property
  def minute(self) -> str:
    """That of its clock in UTC, as in 2024-01-31T09:30; empty if that does not tell."""
    return "" if self.began is None else str(np.datetime64(int(self.began // 60), "m"))

  @property
  def session_or_date(self) -> str:
    """Its session, or else its date; empty if it has neither."""
    return self.session or self.minute[:10]

  @property
  def group(self) -> tuple[str, str, str]:
    """Equal for segments that are not independent: one recording, or one event."""
    return self.person, self.session, self.event or self.recording


class Span(NamedTuple):
  """Packets `[start, stop)` of the dataset, all in the segment of that index."""

  segment: int
  start: int
  stop: int

  @property
  def packets(self) -> int:
    return self.stop - self.start


@dataclasses.dataclass(frozen=True, eq=False)
class Windows:
  """Where windows lie and whose they are; every field is int64 `[N]`.

  Attributes:
    start: The index of the window's first packet.
    person: An index into `Dataset.people`.
    session: An index into `Dataset.sessions`.
    recording: Equal for windows of one recording or event.
    segment: An index into `Dataset.segments`.
    first: The lowest start that a random crop may take.
    last: The highest.
  """

  start: np.ndarray
  person: np.ndarray
  session: np.ndarray
  recording: np.ndarray
  segment: np.ndarray
  first: np.ndarray
  last: np.ndarray

  def __len__(self) -> int:
    return len(self.start)

  @classmethod
  def join(cls, parts: Sequence["Windows"]) -> "Windows":
    return cls(
      *map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True))
    )

  def __getitem__(self, which: Any) -> "Windows":
    """The windows that a mask, a slice or indices select."""
    return Windows(**{name: values[which] for name, values in vars(self).items()})


def list_windows(
  segments: Sequence[Segment],
  people: Sequence[str],
  sessions: Sequence[str],
  length: int,
  spans: Iterable[Span],
) -> Windows:
  """Lays whole windows end to end from the start of each span."""
  person, session, recording = (
    {label: index for index, label in enumerate(dict.fromkeys(labels))}
    for labels in (people, sessions, [segment.group for segment in segments])
  )
  rows = []
  for index, first, stop in as_spans(spans):
    own, last = segments[index], stop - length
    labels = person[own.person], session[own.session], recording[own.group], index
    starts = first + find_starts(stop - first, length)
    rows += [(start, *labels, first, last) for start in starts.tolist()]
  return Windows(*np.array(rows, np.int64).reshape(-1, 7).T.copy())


def as_spans(spans: Iterable[Iterable[int]]) -> tuple[Span, ...]:
  try:
    return tuple(Span(*map(int, span)) for span in spans)
  except (TypeError, ValueError):
    raise WipidError(
      "Expected spans, each a segment's index with a first and an end packet. Take "
      "them from dataset.spans, or from a part of a split, such as split.train."
    ) from None
