"""Decides who is in a capture, or that it is nobody in the gallery.

Axes: N windows, G centroids, D embedding.
"""

import dataclasses
import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import Json
from wipid_jax.base.wording import describe_entry, name_some
from wipid_jax.config import DEFAULT_FALSE_ACCEPT_RATE
from wipid_jax.identity import rule
from wipid_jax.identity.gallery.enrolment import unit
from wipid_jax.identity.gallery.gallery import Gallery

_CANDIDATES = 5


@dataclasses.dataclass(frozen=True)
class Answer:
  """One decision.

  Attributes:
    person: None for a stranger, an empty room or a refused claim.
    nearest: The enrolled person who matches best.
    score: The cosine to `nearest` or, for a claim, to the person claimed.
    threshold: What `score` had to exceed. None for a closed set, and where no score
      would do; `caveat` then says why.
    windows: How many were combined.
    empty: Whether the enrolled empty room matches better than anyone.
    candidates: The best few people and their scores.
    caveat: What to know before trusting it, if anything.
    has_signal: False for a frozen logger or plain noise, which get no name.
    account: For a whole capture, how much was read, used and left out.
  """

  person: str | None
  nearest: str
  score: float
  threshold: float | None
  windows: int
  empty: bool
  candidates: tuple[tuple[str, float], ...]
  caveat: str | None = None
  has_signal: bool = True
  account: Json | None = dataclasses.field(default=None, compare=False)

  def without_signal(self, lack: str | None) -> "Answer":
    """Naming nobody, if there is a `lack` to tell of."""
    if not lack:
      return self
    caveat = f"This capture holds no signal: {lack}. Check it with `wipid inspect`."
    return dataclasses.replace(
      self, person=None, empty=False, caveat=caveat, has_signal=False
    )


class Pooled(NamedTuple):
  """What an answer needs of embeddings `[N, D]`: their sum and N."""

  total: Any = 0.0
  windows: int = 0

  def plus(self, embeddings: np.ndarray) -> "Pooled":
    total = self.total + embeddings.sum(axis=0, dtype=float)
    return Pooled(total, self.windows + len(embeddings))


class Matcher:
  """Answers for one gallery. With `closed_set`, the nearest person is always named.

  Attributes:
    thresholds: What one window's cosine to each centroid must exceed, `[G]`.
    caveat: Why some people cannot be named, and what to do about it; or None.
  """

  def __init__(
    self,
    gallery: Gallery,
    calibration: rule.Calibration,
    false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
    *,
    closed_set: bool = False,
  ) -> None:
    if not gallery.people:
      raise WipidError("The gallery holds nobody. Add people with `wipid enroll`.")
    rule.require_share(false_accept_rate)
    self.gallery, self.closed_set = gallery, closed_set
    self.calibration, self.false_accept_rate = calibration, false_accept_rate
    self.geometry = rule.Geometry(gallery, calibration.rule)
    # Where no stranger can come, the model's own embedding decides.
    self._width = calibration.own_width if closed_set else None
    self._directions = unit(self.geometry.directions[:, : self._width])
    self._scales = rule.scale_centroids(self.geometry, calibration)
    self.thresholds = 1 - self.limits()
    self.caveat = None if closed_set else self._find_caveat()

  def limits(
    self, windows: float | np.ndarray = 1, people: int | None = None
  ) -> np.ndarray:
    """The distances to stay under, `[G]`, for the mean of so many `windows`.

    `people` is how many could be named; by default everyone in the gallery.
    """
    return rule.find_limits(
      self._scales,
      self.calibration,
      people=people or len(self.gallery.people),
      windows=windows,
      false_accept_rate=self.false_accept_rate,
    )

  def threshold(self, windows: int = 1) -> float:
    """A cosine for the mean of so many windows that is safe for everyone's centroid."""
    return 1 - float(self.limits(windows)[self.gallery.is_person].min())

  def cosines(self, embeddings: ArrayLike) -> np.ndarray:
    """Scores each embedding against each centroid.

    Args:
      embeddings: `[..., D]`.

    Returns:
      `[..., G]`, in the order of `gallery.names`.
    """
    compared = unit(self.geometry.project(embeddings)[..., : self._width])
    return np.minimum(compared @ self._directions.T, 1)

  def reach(self, cosines: np.ndarray, windows: ArrayLike = 1) -> np.ndarray:
    """From `[N, G]`, the distances to the nearest person in limits, `[N]`.

    One under 1 is named. Each row is of the mean of so many `windows`.
    """
    limits = self.limits(np.reshape(windows, (-1, 1))) * self.gallery.is_person
    nearest = cosines.argmax(axis=1)[:, None]
    limits = np.take_along_axis(limits, nearest, axis=1)[:, 0]
    never = np.full(len(cosines), np.inf)
    return np.divide(1 - cosines.max(axis=1), limits, out=never, where=limits > 0)

  def answer(self, embeddings: np.ndarray | Pooled, claim: str | None = None) -> Answer:
    """Combines windows into one decision.

    Args:
      embeddings: Of one capture's windows, `[N, D]`.
      claim: A name to check. It holds if that person passes the threshold for a gallery
        of them alone, and nobody else matches better.
    """
    if not isinstance(embeddings, Pooled):
      embeddings = Pooled().plus(np.asarray(embeddings))
    (total, windows), gallery = embeddings, self.gallery
    cosines = self.cosines(total / windows)
    candidates = self._candidates(cosines)
    nearest, score = candidates[0]
    if self.closed_set and claim is None:
      return Answer(nearest, nearest, score, None, windows, False, candidates)
    if claim is None:
      eligible, limits = gallery.is_person, self.limits(windows)
    else:
      eligible = gallery.owners == gallery.index(claim)
      limits = self.limits(windows, people=1)
    own, best = np.where(eligible, cosines, -np.inf).argmax(), cosines.argmax()
    passes = (1 - cosines < limits) & (cosines == cosines[best])
    return Answer(
      person=gallery.names[own] if passes[own] else None,
      nearest=nearest,
      score=float(cosines[own]),
      threshold=float(1 - limits[own]) if limits[own] else None,
      windows=windows,
      empty=bool(passes[best] and not gallery.is_person[best]),
      candidates=candidates,
      caveat=self.caveat,
    )

  def describe_look_alikes(self, name: str | None) -> str | None:
    """Who is hard to tell from an entry and what to do about it, if anyone is."""
    alike = name_some(map(describe_entry, self.geometry.look_alikes(name)))
    if not alike:
      return None
    return (
      f"Hard to tell apart: {describe_entry(name)} and {alike}. Check that each was "
      "enrolled under the right name. Then enrol each for longer, standing between the "
      "transmitter and the receiver."
    )

  def _candidates(self, cosines: np.ndarray) -> tuple[tuple[str, float], ...]:
    scores = self.gallery.best_by_entry(cosines)
    ranked = np.argsort(-scores, kind="stable")[: _CANDIDATES + 1]
    named = ((self.gallery.entries[entry], float(scores[entry])) for entry in ranked)
    return tuple((n, score) for n, score in named if n is not None)[:_CANDIDATES]

  def _find_caveat(self) -> str | None:
    calibration, gallery = self.calibration, self.gallery
    if not calibration.openness:
      return (
        "This run of an earlier release cannot tell strangers from its own people, so "
        "it names nobody. Train it again, or use `closed_set=True` where no stranger "
        "can come."
      )
    if not gallery.needs_run and np.isnan(self.geometry.gaps[gallery.is_person]).all():
      return (
        "Nobody can be named yet. Only two people who are recorded in one session, "
        "within hours of each other, show how people differ. Enrol a second person."
      )
    is_unusable = gallery.best_by_entry(self._scales) == 0
    if lacking := list(filter(None, itertools.compress(gallery.entries, is_unusable))):
      return (
        f"Too little is enrolled to name {name_some(lacking)}. Enrol about half a "
        "minute of each person."
      )
    return None
