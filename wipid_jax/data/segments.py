"""Which packets of a dataset belong together, and whose they are."""

import dataclasses
from typing import NamedTuple

# The parts that a manifest or layout may give. Probes and gallery are both test data.
PARTS = ("train", "validation", "test", "probe", "gallery")


@dataclasses.dataclass(frozen=True)
class Segment:
  """An unbroken run of one recording's packets, `[start, stop)` in the dataset.

  Attributes:
    session: Empty where the data names none.
    rate_hz: One over the median interval; None where packets carry no time.
    bandwidth: In MHz; None where unknown.
    antennas: For each antenna, the share of packets that hold it.
    event: Shared by recordings of one moment, such as several receivers' logs.
    part: One of `PARTS` where the data came with a split, else empty.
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
