"""The one rule for "unknown": how near to a centroid a visit must lie to get its name.

A distance is one less a cosine. A centroid's *spread* is the distance that its own
windows typically have from it, and its *gap* is its mean distance to other people of
the same session. The limit is a multiple of their geometric mean. Both come from the
gallery, so they follow the room where a fixed cosine would not.

`python -m tools.rule` derives the constants. Axes: G centroids, D embedding.
"""

import dataclasses
import functools

import numpy as np
from numpy.typing import ArrayLike

from wipid_jax.base.errors import WipidError
from wipid_jax.config import DEFAULT_FALSE_ACCEPT_RATE
from wipid_jax.identity.gallery.enrolment import (
  FEWEST_WINDOWS,
  Centroid,
  measure_spread,
  unit,
)
from wipid_jax.identity.gallery.gallery import Gallery
from wipid_jax.identity.whitening import Whitening, fit_whitening

_TINY = 1e-9
_FULL_WINDOWS = 10  # A session with so many of each of two people is full.
_FURTHEST = 0.5  # However far someone scatters, noise could pass a higher limit.


@dataclasses.dataclass(frozen=True)
class Rule:
  """The constants.

  Attributes:
    limit: In spreads, for a long visit, where people lie as far apart as is usual.
    window_noise: By what share the limit is higher for one window, which is noisier.
    gain_from_people: A run turns more strangers away, the more people it has learnt
      from for each one in the gallery. The limit changes by at most this share.
    power_of_rate: How the limit follows the false-accept rate that is asked for.
    directions_per_root: Without a run, so many directions are whitened for the square
      root of the number of windows.
    separation_per_direction: Without a run, the usual separation for each of those. A
      fit makes its own windows look the closer, the fewer it has.
  """

  limit: float = 1.0
  window_noise: float = 0.4
  gain_from_people: float = 0.5
  power_of_rate: float = 0.22
  directions_per_root: float = 2.0
  separation_per_direction: float = 0.11


@dataclasses.dataclass(frozen=True)
class Calibration:
  """What the rule needs to know of a model.

  Attributes:
    separation: The typical gap of a run's people, in spreads. None without a run.
    people: How many the run's network has learnt from, if it has a say in naming.
    openness: A factor of the limit. It is under 1 for those runs of formats 1 to 3
      whose embeddings show little of how strangers differ. At 0 nobody is named.
    own_width: How many of an embedding's values are the model's own, if the statistics
      that turn strangers away follow them.
  """

  separation: float | None = None
  people: int = 0
  openness: float = 1.0
  own_width: int | None = None
  rule: Rule = Rule()


@dataclasses.dataclass(frozen=True, eq=False)
class Geometry:
  """Where the centroids of a gallery with one or more people lie."""

  gallery: Gallery
  rule: Rule = Rule()

  @functools.cached_property
  def _is_current(self) -> np.ndarray:
    """People from the last full session on, `[G]`. Earlier sessions mislead."""
    gallery = self.gallery
    is_full = gallery.is_person & (gallery.counts >= _FULL_WINDOWS)
    is_full &= self._sum_over_peers(is_full[:, None])[:, 0] > 0
    first = gallery.sessions[is_full].max(initial=0)
    return gallery.is_person & (gallery.sessions >= first)

  @functools.cached_property
  def whitening(self) -> Whitening | None:
    """None for a run's gallery, since the run has done this."""
    if self.gallery.needs_run:
      return None
    people = [self.gallery.groups[index] for index in np.flatnonzero(self._is_current)]
    return fit_whitening(people, self.rule.directions_per_root)

  def project(self, embeddings: ArrayLike) -> np.ndarray:
    """`[..., D]`, as the vectors whose cosines are compared."""
    vectors = np.asarray(embeddings, float)
    return self.whitening.apply(vectors) if self.whitening else vectors

  @functools.cached_property
  def directions(self) -> np.ndarray:
    """The projected centroids, at unit length."""
    return unit(self.project(self.gallery.centroids))

  @functools.cached_property
  def spreads(self) -> np.ndarray:
    """`[G]`; NaN where unknown."""
    return np.array([self._spread_of(group) for group in self.gallery.groups], float)

  def _spread_of(self, group: Centroid) -> float | None:
    if group.summary:
      return group.summary.spread
    spread, count = measure_spread(self.project(group.embeddings)), group.windows
    if self.whitening:  # `Rule.separation_per_direction` allows for few windows.
      return spread
    return spread * (count + 1) / max(count - 1, 1)  # That of a further window.

  @functools.cached_property
  def typical_spread(self) -> float:
    return _geometric_mean(self.spreads[self._is_current])

  def _sum_over_peers(self, values: np.ndarray) -> np.ndarray:
    """For `[G, X]`, each centroid's sum over the other people of its session."""
    gallery = self.gallery
    values = values * gallery.is_person[:, None]
    own = gallery.sessions * len(gallery.entries) + gallery.owners
    return _sum_by(gallery.sessions, values) - _sum_by(own, values)

  @functools.cached_property
  def gaps(self) -> np.ndarray:
    """`[G]`; NaN for someone who is alone in their session."""
    cosines = np.sum(self.directions * self._sum_over_peers(self.directions), axis=1)
    peers = self._sum_over_peers(np.ones((len(cosines), 1)))[:, 0]
    return np.maximum(1 - cosines / np.where(peers, peers, np.nan), 0)

  @functools.cached_property
  def separation(self) -> float:
    """The typical gap in typical spreads; NaN where unknown."""
    return _geometric_mean(self.gaps[self._is_current]) / self.typical_spread

  def look_alikes(self, name: str | None) -> list[str | None]:
    """The entries that lie as near to this one as the own windows of either do."""
    gallery, spreads = self.gallery, self.spreads
    own = gallery.owners == gallery.index(name)
    distances = 1 - self.directions[own] @ self.directions.T
    near = (distances < np.fmax(spreads[own, None], spreads)).any(axis=0)
    return [gallery.entries[entry] for entry in np.unique(gallery.owners[near & ~own])]


def scale_centroids(geometry: Geometry, calibration: Calibration) -> np.ndarray:
  """The distances of which the limits are a multiple, `[G]`; 0 names nobody."""
  is_lone = np.isnan(geometry.gaps)
  if geometry.whitening:
    # The noise of one or two windows would pass for a wide gap.
    is_lone |= geometry.gallery.counts < FEWEST_WINDOWS
    per_direction = calibration.rule.separation_per_direction
    usual = per_direction * geometry.whitening.rank or np.nan
    for_the_lone = geometry.separation
  else:
    usual = for_the_lone = calibration.separation or np.nan
  # One capture can understate a spread, so a small one is drawn towards the typical. A
  # large one earns no more room, since strangers would use it.
  typical = geometry.typical_spread
  spreads = np.sqrt(np.fmin(geometry.spreads, typical) * typical)
  spreads = np.where(np.isnan(spreads), geometry.gaps / usual, spreads)
  gaps = np.where(is_lone, spreads * for_the_lone, geometry.gaps)
  scales = np.sqrt(spreads * gaps / usual)
  # An empty room is stiller and further off than anyone, so it gets a person's limit.
  is_person = geometry.gallery.is_person
  scales[~is_person] = _geometric_mean(scales[is_person])
  return np.nan_to_num(scales) * calibration.openness


def find_limits(
  scales: np.ndarray,
  calibration: Calibration,
  *,
  people: int,
  windows: float | np.ndarray,
  false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
) -> np.ndarray:
  """The distances that a visit must stay under.

  Args:
    scales: From `scale_centroids`.
    calibration: The model's.
    people: How many could be named. Each is one more chance for a stranger.
    windows: How many the visit's embedding is the mean of.
    false_accept_rate: The share of strangers that may get a name.
  """
  rule = calibration.rule
  learnt = calibration.people or people
  multiple = (
    rule.limit
    * (1 + rule.gain_from_people * (learnt - people) / (learnt + people))
    * (false_accept_rate / DEFAULT_FALSE_ACCEPT_RATE) ** rule.power_of_rate
  )
  return np.minimum(multiple * scales, _FURTHEST) * (1 + rule.window_noise / windows)


def find_separation(run_gallery: Gallery) -> float | None:
  """From a run's own people, whose spreads are those of validation windows."""
  separation = Geometry(run_gallery).separation
  return separation if np.isfinite(separation) else None


def require_share(false_accept_rate: float) -> None:
  if not 0 < false_accept_rate < 1:
    raise WipidError(
      f"`false_accept_rate=` is {false_accept_rate}. Use a share such as 0.05."
    )


def _sum_by(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
  """For each row of `[G, X]`, the sum of the rows that have its key."""
  _, group = np.unique(keys, return_inverse=True)
  sums = np.zeros((group.max() + 1, values.shape[1]))
  np.add.at(sums, group, values)
  return sums[group]


def _geometric_mean(values: np.ndarray) -> float:
  """Of those that are known; NaN if none is."""
  known = values[np.isfinite(values)]
  return float(np.exp(np.log(known + _TINY).mean())) if len(known) else np.nan
