"""How near to a centroid a window must lie, for a stated share of strangers to pass.

A distance is one less a cosine. A centroid's *spread* is the distance that its own
person's windows typically have, and a *ratio* is a distance in spreads. A new day
shrinks distances and spreads alike, so ratios carry over where cosines do not.
docs/enrolment.md says where the constants come from.

Axes: N probes, M centroids that a probe was scored against, G a gallery's centroids.
"""

import bisect
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from wipid_jax.config import DEFAULT_FALSE_ACCEPT_RATE
from wipid_jax.errors import WipidError
from wipid_jax.identity.gallery import Gallery

# The limit grows as these powers of the rate, and of how far apart people lie.
_POWER_OF_RATE, _POWER_OF_SEPARATION = 0.12, 0.3
_POWER_OF_SIZE, _POWER_OF_ROOM = -0.04, 0.7
# Calibration mixes days, but a real stranger shares the day with those enrolled.
_SPARE_CENTROIDS = 12
# The gallery's typical spread counts as so many windows of each centroid's own.
_POOLED_WINDOWS = 8
_MOST_OF_OWN_SPREAD, _MOST_OF_TYPICAL_SPREAD = 1.5, 3.0
_MOST_ROOM = 1.5
_TINY = 1e-6  # Cosines in float32 cannot tell smaller distances.


@dataclasses.dataclass(frozen=True, eq=False)
class Calibration:
  """What a run learnt of its people and of strangers.

  Attributes:
    spread: The typical one of the run's people.
    separation: Their typical ratio to one another.
    drift: A spread between captures, as a multiple of that within one.
    ratios: Of people whom the model that scored them had never met, `[N, M]`.
    strangers: How many such people.
    leeway: By what factor the limit differs for people who were only enrolled.
    limit: Without `ratios`, the highest ratio that is named, at the default rate.
    guessed: Whether the run is of format 1, which measured no spreads.
    unit_length: Whether every embedding has length one.
  """

  spread: float
  separation: float
  drift: float = 1.0
  ratios: np.ndarray | None = None
  strangers: int = 0
  leeway: float = 1.0
  limit: float = 0.0
  guessed: bool = False
  unit_length: bool = False

  def to_json(self) -> dict[str, Any]:
    """All but `ratios`."""
    return {key: value for key, value in vars(self).items() if key != "ratios"}

  @classmethod
  def from_version_1(
    cls, about: Mapping[str, Any], cosines: np.ndarray, *, openness: float, blend: bool
  ) -> "Calibration":
    """It kept impostors' cosines `[N, M]` but no spreads, so these are guessed low."""
    distances = 1 - cosines
    if about["unseen"]:
      spread = max(usual_limit(distances) / 1.5, _TINY)
      separation = float(distances.mean()) / spread
      ratios, people = distances / spread, about["people"]
      return cls(spread, separation, 1, ratios, people, guessed=True, unit_length=blend)
    # Its `lda` kept only the directions that part its people. Other models kept less.
    limit, separation = (0.9, 4.0) if openness == 1 else (0.1 * bool(openness), 100.0)
    spread = max(float(distances.mean()) / separation, _TINY)
    return cls(spread, separation, limit=limit, guessed=True, unit_length=blend)

  def limit_at(self, rate: float, gallery_size: int) -> float:
    """The ratio to stay under, so that a share `rate` of strangers match anyone."""
    if not 0 < rate < 1:
      raise WipidError(f"`false_accept_rate=` is {rate}. Use a share such as 0.05.")
    if self.ratios is None:
      shown = DEFAULT_FALSE_ACCEPT_RATE
      limit = self.limit * (gallery_size / 2) ** _POWER_OF_SIZE
    else:
      shown = max(rate, self.supported_rate)
      limit = _quantile(self.ratios, shown, gallery_size + _SPARE_CENTROIDS)
    return limit * (rate / shown) ** _POWER_OF_RATE

  @property
  def supported_rate(self) -> float:
    """The lowest rate that the strangers can vouch for."""
    return 1 / (self.strangers + 1)

  def spreads(self, gallery: Gallery) -> np.ndarray:
    """The spread to judge each centroid by, `[G]`; NaN where nothing tells it."""
    groups = gallery.groups
    own = np.array([g.spread * (self.drift if g.lone else 1) for g in groups])
    own = np.maximum(own, _TINY)
    known, is_person = np.isfinite(own), gallery.is_person
    if (known & is_person).any():
      pooled = typical(own[known & is_person])
      windows = np.array([group.measured_on for group in groups])
      pull = _POOLED_WINDOWS / (windows + _POOLED_WINDOWS)
      own *= np.minimum((pooled / own) ** pull, _MOST_OF_OWN_SPREAD)
      # An empty room is stiller than anyone, and taking much for it names nobody.
      own = np.where(is_person, own, np.maximum(own, pooled))
    guess = gallery.distances_to_others() / self.separation
    if self.unit_length:
      guess = np.where(np.isnan(guess), _spread_by_length(gallery), guess)
    return np.where(
      known,
      np.minimum(own, _MOST_OF_TYPICAL_SPREAD * self.spread),
      np.minimum(guess, self.spread),
    )

  def scales(self, gallery: Gallery) -> np.ndarray:
    """What to multiply a limit by for each centroid, `[G]`; zero names nobody.

    It is the spread, made less where people lie closer together than the run's did.
    Only a calibration on strangers can vouch for more where they lie further apart.
    """
    spreads = self.spreads(gallery)
    room = gallery.distances_to_others() / np.maximum(spreads, _TINY) / self.separation
    room = np.nan_to_num(room, nan=1)
    if not self.strangers and gallery.is_person.any():
      room = np.minimum(room / max(typical(room[gallery.is_person]), 1), 1)
    scales = spreads * np.minimum(room, _MOST_ROOM) ** _POWER_OF_ROOM
    scales *= [1 if group.is_summary else self.leeway for group in gallery.groups]
    # Along a single axis every cosine is 1 or -1.
    return np.where((spreads > _TINY) & (gallery.width > 1), scales, 0)


def typical(values: np.ndarray) -> float:
  """The geometric mean."""
  return float(np.exp(np.log(np.maximum(values, _TINY)).mean()))


def separation_of(gallery: Gallery, spreads: np.ndarray) -> float:
  """The typical ratio of a gallery's people to one another."""
  return typical(gallery.distances_to_others() / np.maximum(spreads, _TINY))


def limit_without_strangers(separation: float, openness: float) -> float:
  """For `Calibration.limit`.

  Whitened statistics keep every way in which a stranger can differ. A network of a few
  people, whose `openness` is 0, keeps little but what parts those, and takes many
  strangers for them.
  """
  limit = 1.2 * separation**_POWER_OF_SEPARATION
  return max(openness * limit, min(limit, separation / 25))


def usual_limit(ratios: np.ndarray) -> float:
  """For a gallery of ten at the default rate, from strangers' ratios `[N, M]`."""
  return _quantile(ratios, DEFAULT_FALSE_ACCEPT_RATE, 10)


def _spread_by_length(gallery: Gallery) -> np.ndarray:
  """A mean of unit vectors is the shorter, the more they scatter."""
  count = np.where(gallery.counts > 2, gallery.counts, np.nan)
  squared = np.sum(gallery.centroids**2, axis=1)
  return 1 - (count * squared - 1) / (count - 1) / np.sqrt(squared + _TINY)


def _quantile(ratios: np.ndarray, rate: float, gallery_size: int) -> float:
  """The highest of `[N, M]` under which at most `rate` of the probes match anyone."""
  bars = np.unique(ratios)
  index = bisect.bisect_left(
    bars, True, key=lambda bar: _accepted(ratios < bar, gallery_size) > rate
  )
  return float(bars[index - 1])


def _accepted(passes: np.ndarray, gallery_size: int) -> float:
  """The share of probes that match anyone in a random gallery drawn from `[N, M]`."""
  entries = passes.shape[1]
  drawn = min(gallery_size, entries)
  failing, probes = np.unique(entries - passes.sum(axis=1), return_counts=True)
  taken = np.arange(drawn)
  all_fail = np.prod(
    np.maximum(failing[:, None] - taken, 0) / (entries - taken), axis=1
  )
  # A larger gallery counts as several independent ones of the size that was scored.
  return float(1 - np.average(all_fail, weights=probes) ** (gallery_size / drawn))
