"""How packets were captured, so that a model can refuse what it never saw."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from wipid_jax.capture import Capture, packet_rate
from wipid_jax.data import stretches
from wipid_jax.errors import WipidError

if TYPE_CHECKING:
  from wipid_jax.data.dataset import Dataset
  from wipid_jax.data.segments import Span

RATE_TOLERANCE = 2.0


@dataclasses.dataclass(frozen=True)
class CaptureProfile:
  """Radio, bandwidths in MHz and packet rates. An unknown matches anything."""

  radio: str | None = None
  bandwidths: tuple[int, ...] = ()
  lowest_rate_hz: float | None = None
  highest_rate_hz: float | None = None

  @classmethod
  def of(cls, dataset: Dataset, spans: Iterable[Span]) -> CaptureProfile:
    """The profile of some of a dataset's packets, such as its training part."""
    segments = [dataset.segments[span.segment] for span in spans]
    rates = [s.rate_hz for s in segments if s.rate_hz]
    bandwidths = tuple(sorted({s.bandwidth for s in segments if s.bandwidth}))
    lowest, highest = min(rates, default=None), max(rates, default=None)
    return cls(dataset.radio, bandwidths, lowest, highest)

  @classmethod
  def of_capture(cls, capture: Capture) -> CaptureProfile:
    """The profile of the packets that `capture_windows` uses."""
    bandwidth = stretches.commonest_bandwidth(capture.bandwidth)
    rate = packet_rate(capture.time[capture.bandwidth == bandwidth])
    return cls(capture.radio or None, (bandwidth,) if bandwidth else (), rate, rate)

  def check(self, other: CaptureProfile | Capture, name: object) -> None:
    """Refuses `other`, called `name`, if a model of this profile cannot judge it."""
    if not isinstance(other, CaptureProfile):
      other = CaptureProfile.of_capture(other)
    if difference := self._difference(other):
      theirs, ours = difference
      raise WipidError(
        f"{name} was captured {theirs}, but the model was trained {ours}. "
        "Capture it the same way, or train on captures like it."
      )

  def _difference(self, other: CaptureProfile) -> tuple[str, str] | None:
    if self.radio and other.radio and self.radio != other.radio:
      return f"with the {other.radio} radio", f"with the {self.radio} radio"
    if self.bandwidths and not set(other.bandwidths) <= set(self.bandwidths):
      return other._describe_bandwidths(), self._describe_bandwidths()
    ours, theirs = self._rates(), other._rates()
    if ours and theirs:
      too_slow = theirs[0] < ours[0] / RATE_TOLERANCE
      if too_slow or theirs[1] > ours[1] * RATE_TOLERANCE:
        return f"at {describe_rates(*theirs)}", f"at {describe_rates(*ours)}"
    return None

  def _rates(self) -> tuple[float, float] | None:
    if self.lowest_rate_hz and self.highest_rate_hz:
      return self.lowest_rate_hz, self.highest_rate_hz
    return None

  def _describe_bandwidths(self) -> str:
    return f"at {' and '.join(map(str, self.bandwidths))} MHz"

  def to_json(self) -> dict[str, Any]:
    return dataclasses.asdict(self) | {"bandwidths": list(self.bandwidths)}

  @classmethod
  def from_json(cls, document: Mapping[str, Any]) -> CaptureProfile:
    return cls(**{**document, "bandwidths": tuple(document["bandwidths"])})


def describe_rates(lowest: float, highest: float) -> str:
  """As in "20 packets/s" or "50-140 packets/s"."""
  ends = (f"{rate:.0f}" if rate >= 10 else f"{rate:.2g}" for rate in (lowest, highest))
  return f"{'-'.join(dict.fromkeys(ends))} packets/s"
