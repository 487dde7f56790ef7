"""How packets were captured and read, so that a model gets more of the same.

Axes: N windows, A antennas, S subcarriers, T packets in a window.
"""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import Json
from wipid_jax.capture import Capture, ReadOptions, packet_rate
from wipid_jax.capture.clock import median_rate
from wipid_jax.capture.text.schema import Schema
from wipid_jax.data.segments import Segment
from wipid_jax.data.windows import commonest_bandwidth

RATE_TOLERANCE, _LEVEL_TOLERANCE = 2.0, 8.0


@dataclasses.dataclass(frozen=True)
class Reading(ReadOptions):
  """What conversion did to each capture.

  Attributes:
    step: Only every `step`-th packet was kept.
    median_rates: Whether the stored packet rates are one over the median interval, as
      in formats 1 and 2, and not means.
  """

  step: int = 1
  median_rates: bool = False
  chooses_sender = True

  @classmethod
  def from_json(cls, document: Json) -> Self:
    schemas = tuple(map(Schema.from_json, document.get("schemas", ())))
    tuples = {"schemas": schemas, "usual_links": tuple(document.get("usual_links", ()))}
    return cls(**{"median_rates": True, **document, **tuples})

  @classmethod
  def from_version_1(cls, shows: str) -> Self:
    """Format 1 stored none. The split's sentence tells its one layout that thinned."""
    if shows.startswith("Tested on the published test folder"):
      return cls(key="CSIamp", axes="3S,T", step=4, median_rates=True)
    return cls(median_rates=True)


@dataclasses.dataclass(frozen=True)
class CaptureProfile:
  """Radio, bandwidths in MHz and packet rates. An unknown matches anything.

  Attributes:
    values: For arrays of no known radio: what they hold, if it is not amplitudes.
    level: For such arrays: their typical size.
  """

  radio: str | None = None
  bandwidths: tuple[int, ...] = ()
  lowest_rate_hz: float | None = None
  highest_rate_hz: float | None = None
  reading: Reading = dataclasses.field(default_factory=Reading)
  values: str | None = None
  level: float | None = None

  @classmethod
  def from_segments(
    cls, segments: Sequence[Segment], radio: str | None, reading: Reading
  ) -> Self:
    rates = [s.rate_hz for s in segments if s.rate_hz]
    bandwidths = tuple(sorted({s.bandwidth for s in segments if s.bandwidth}))
    lowest, highest = min(rates, default=None), max(rates, default=None)
    return cls(radio, bandwidths, lowest, highest, reading)

  def with_values(self, windows: np.ndarray) -> Self:
    """With what some windows `[N, A, S, T]` show of the values."""
    return dataclasses.replace(self, values=_kind_of(windows), level=_level(windows))

  def check_capture(
    self, capture: Capture, name: object, *, any_rate: bool = False
  ) -> None:
    """As `check`, for the packets that `capture_windows` uses."""
    bandwidth = commonest_bandwidth(capture.bandwidth)
    time = capture.time[capture.bandwidth == bandwidth][:: self.reading.step]
    rate = None if any_rate else self.measure_rate(time)
    bandwidths = (bandwidth,) if bandwidth else ()
    self.check(CaptureProfile(capture.radio or None, bandwidths, rate, rate), name)
    if capture.radio and self.level:
      level = _level(capture.amplitude[:: len(capture) // 50 + 1])
      if not 1 / _LEVEL_TOLERANCE < level / self.level < _LEVEL_TOLERANCE:
        raise _unlike_arrays(name, f"values of about {self.level:.2g}, not {level:.2g}")

  def have_known_rate(self, times: np.ndarray) -> np.ndarray:
    """For windows' seconds `[N, T]`, whether the model knows their rate, `[N]`."""
    if self.reading.median_rates:
      return np.array([self._knows_rate(self.measure_rate(t)) for t in times], bool)
    spans, steps = times[:, -1].tolist(), times.shape[1] - 1  # A window has no gap.
    return np.array([self._knows_rate(span and steps / span) for span in spans], bool)

  def measure_rate(self, time: np.ndarray) -> float | None:
    """The mean rate at these seconds, unless a stored median rate is all that fits."""
    rate = packet_rate(time)
    if self.reading.median_rates and not self._knows_rate(rate):
      return median_rate(time) if self._knows_rate(median_rate(time)) else rate
    return rate

  def _knows_rate(self, rate: float | None) -> bool:
    lowest, highest = self._rates() or (0, np.inf)
    return not rate or lowest / RATE_TOLERANCE <= rate <= highest * RATE_TOLERANCE

  def check_clocks(
    self, other: "CaptureProfile", clocks: Iterable[np.ndarray], name: object
  ) -> None:
    """As `check`. Where the two store unlike rates, it measures `clocks` anew."""
    if self.reading.median_rates != other.reading.median_rates:
      rates = list(filter(None, map(self.measure_rate, clocks)))
      lowest, highest = min(rates, default=None), max(rates, default=None)
      other = dataclasses.replace(other, lowest_rate_hz=lowest, highest_rate_hz=highest)
    self.check(other, name)

  def check(self, other: "CaptureProfile", name: object) -> None:
    """Refuses `other`, called `name`, if a model of this profile cannot judge it."""
    if other.radio and self.values:
      raise _unlike_arrays(name, self.values)
    if difference := self._difference(other):
      theirs, ours = difference
      raise WipidError(
        f"{name} was captured {theirs}, but the earlier captures were made {ours}. "
        "Capture it the same way."
      )

  def _difference(self, other: "CaptureProfile") -> tuple[str, str] | None:
    if self.radio and other.radio and self.radio != other.radio:
      return f"with the {other.radio} radio", f"with the {self.radio} radio"
    if self.bandwidths and not set(other.bandwidths) <= set(self.bandwidths):
      return other._describe_bandwidths(), self._describe_bandwidths()
    ours, theirs = self._rates(), other._rates()
    if ours and theirs and not all(map(self._knows_rate, theirs)):
      return f"at {describe_rates(*theirs)}", f"at {describe_rates(*ours)}"
    return None

  def _rates(self) -> tuple[float, float] | None:
    if self.lowest_rate_hz and self.highest_rate_hz:
      return self.lowest_rate_hz, self.highest_rate_hz
    return None

  def _describe_bandwidths(self) -> str:
    return f"at {' and '.join(map(str, self.bandwidths))} MHz"

  def to_json(self) -> Json:
    return json.loads(json.dumps(dataclasses.asdict(self)))  # Lists for tuples.

  @classmethod
  def from_json(cls, document: Json) -> Self:
    reading = Reading.from_json(document.get("reading", {}))
    nested = {"bandwidths": tuple(document["bandwidths"]), "reading": reading}
    return cls(**{**document, **nested})


def _unlike_arrays(name: object, values: str) -> WipidError:
  return WipidError(
    f"{name} holds a radio's own amplitudes, but the earlier captures are arrays of "
    f"{values}. Prepare it as those were, or start again from the radio's own files."
  )


def _level(values: np.ndarray) -> float:
  return float(np.median(np.abs(values[values != 0]))) if values.any() else 0.0


def _kind_of(windows: np.ndarray) -> str | None:
  if np.mean(windows < 0) > 0.001:
    return "signed values, such as phases, decibels or features"
  # Noise moves a strong subcarrier's amplitude no less than a weak one's. A logarithm
  # turns that around, though steps of gain, which move all subcarriers, may hide it.
  level, steps = windows.mean(axis=3), np.diff(windows)
  without_gain = steps - np.median(steps, axis=2, keepdims=True)
  for noise, most in ((steps, -0.45), (without_gain, -0.2)):
    if _correlation(level, np.median(np.abs(noise), axis=3)) < most:
      return "what look like decibels"
  return None


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
  """The median of those across the subcarriers of `[N, A, S]`."""
  a, b = (each - each.mean(axis=2, keepdims=True) for each in (a, b))
  lengths = np.linalg.norm(a, axis=2) * np.linalg.norm(b, axis=2)
  found = np.sum(a * b, axis=2)[lengths > 0] / lengths[lengths > 0]
  # A few subcarriers or windows can correlate by chance.
  return float(np.median(found)) if len(found) * (a.shape[2] - 2) >= 300 else 0.0


def describe_rates(lowest: float, highest: float) -> str:
  """As in "20 packets/s" or "50-140 packets/s"."""
  ends = (f"{rate:.0f}" if rate >= 10 else f"{rate:.2g}" for rate in (lowest, highest))
  return f"{'-'.join(dict.fromkeys(ends))} packets/s"
