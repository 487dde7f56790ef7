"""Decides who a capture's windows are of, or that it is nobody known.

Axes: N windows, G centroids, D embedding.
"""

import dataclasses
import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wipid_jax.config import DEFAULT_FALSE_ACCEPT_RATE
from wipid_jax.errors import WipidError
from wipid_jax.identity.calibration import Calibration
from wipid_jax.identity.enrolment import FEWEST_WINDOWS, unit
from wipid_jax.identity.gallery import Gallery
from wipid_jax.wording import name_some

_CANDIDATES = 5
_LOWEST_THRESHOLD = 0.3  # However far someone scatters, noise can come this near.


@dataclasses.dataclass(frozen=True)
class Answer:
  """One decision.

  Attributes:
    person: None for a stranger, an empty room or a refused claim.
    nearest: The enrolled person who matches best.
    score: The cosine to `nearest` or, for a claim, to the person claimed.
    threshold: What `score` had to exceed; None for a closed set.
    windows: How many were combined.
    empty: Whether the enrolled empty room matches better than anyone.
    candidates: The best few people and their scores.
    caveat: What to know before trusting it, if anything.
  """

  person: str | None
  nearest: str
  score: float
  threshold: float | None
  windows: int
  empty: bool
  candidates: tuple[tuple[str, float], ...]
  caveat: str | None = None

  def without_signal(self, lack: str | None) -> "Answer":
    """Naming nobody, if there is a `lack` to tell of."""
    if not lack:
      return self
    caveat = f"This capture holds no signal: {lack}. Check it with `wipid inspect`."
    return dataclasses.replace(self, person=None, empty=False, caveat=caveat)


class Pooled(NamedTuple):
  """What an answer needs of embeddings `[N, D]`: their sum, total length and N."""

  total: Any = 0.0
  length: float = 0.0
  windows: int = 0

  def plus(self, embeddings: np.ndarray) -> "Pooled":
    return Pooled(
      self.total + embeddings.sum(axis=0, dtype=float),
      self.length + float(np.linalg.norm(embeddings, axis=1).sum()),
      self.windows + len(embeddings),
    )


class Matcher:
  """Answers for one gallery. With `closed_set`, the nearest person is always named.

  Attributes:
    thresholds: What one window's cosine to each centroid must exceed, `[G]`.
  """

  def __init__(
    self,
    gallery: Gallery,
    calibration: Calibration,
    false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
    *,
    closed_set: bool = False,
  ) -> None:
    if not gallery.people:
      raise WipidError("The gallery holds nobody. Add people with `wipid enroll`.")
    self.gallery, self.closed_set = gallery, closed_set
    self._calibration, self.false_accept_rate = calibration, false_accept_rate
    self._directions = unit(gallery.centroids)
    self._is_person = gallery.is_person
    self._scales = calibration.scales(gallery)
    self.thresholds = self._thresholds_among(self._is_person)
    self.caveat = None if closed_set else " ".join(self._doubts()) or None

  def _thresholds_among(self, centroids: np.ndarray) -> np.ndarray:
    """Each centroid in the mask is one more chance for a stranger."""
    limit = self._calibration.limit_at(self.false_accept_rate, int(centroids.sum()))
    return np.maximum(1 - limit * self._scales, _LOWEST_THRESHOLD)

  def threshold(self, windows: int = 1) -> float:
    """A bar for the mean of so many windows that is safe for everyone in the gallery.

    `answer` names more people, since it knows each one's own bar and sees the windows.
    """
    return 1 - float(1 - self.thresholds[self._is_person].max()) / windows

  def cosines(self, embeddings: ArrayLike) -> np.ndarray:
    """`[..., D]` to `[..., G]`."""
    return np.minimum(unit(np.asarray(embeddings)) @ self._directions.T, 1)

  def reach(self, cosines: np.ndarray) -> np.ndarray:
    """How far single windows lie from the nearest person, `[N]`. Under 1 is named."""
    nearest = cosines.argmax(axis=1)
    allowed = np.where(self._is_person, 1 - self.thresholds, 0)[nearest]
    distance = 1 - cosines.max(axis=1)
    return np.divide(
      distance, allowed, out=np.full(len(nearest), np.inf), where=allowed > 0
    )

  def answer(self, embeddings: np.ndarray | Pooled, claim: str | None = None) -> Answer:
    """Combines embeddings `[N, D]` into one decision.

    A `claim` holds if that person passes the threshold for a gallery of them alone,
    and nobody else matches better.
    """
    if not isinstance(embeddings, Pooled):
      embeddings = Pooled().plus(np.asarray(embeddings))
    (total, length, count), gallery = embeddings, self.gallery
    cosines = self.cosines(total)
    candidates = self._candidates(cosines)
    nearest, score = candidates[0]
    if self.closed_set and claim is None:
      return Answer(nearest, nearest, score, None, count, False, candidates)
    eligible, thresholds = self._is_person, self.thresholds
    if claim is not None:
      eligible = gallery.owners == gallery.index(claim)
      thresholds = self._thresholds_among(eligible)
    # Averaging raises a stranger's cosine too, by as much as the windows disagree.
    raised = max(length / (float(np.linalg.norm(total)) + 1e-9), 1)
    thresholds = np.minimum(thresholds * raised, 1)
    own, best = np.where(eligible, cosines, -np.inf).argmax(), cosines.argmax()
    passes = (cosines > thresholds) & (cosines == cosines[best])
    return Answer(
      person=gallery.names[own] if passes[own] else None,
      nearest=nearest,
      score=float(cosines[own]),
      threshold=float(thresholds[own]),
      windows=count,
      empty=bool(passes[best] and not self._is_person[best]),
      candidates=candidates,
      caveat=self.caveat,
    )

  def _candidates(self, cosines: np.ndarray) -> tuple[tuple[str, float], ...]:
    scores = self.gallery.best_by_entry(cosines)
    ranked = np.argsort(-scores, kind="stable")[: _CANDIDATES + 1]
    named = ((self.gallery.entries[entry], float(scores[entry])) for entry in ranked)
    return tuple((n, score) for n, score in named if n is not None)[:_CANDIDATES]

  def _doubts(self) -> list[str]:
    calibration, gallery, doubts = self._calibration, self.gallery, []
    if not calibration.strangers:
      doubts.append(
        "How often a stranger gets a name is an estimate, made without strangers. "
        "`wipid train` on six or more people measures it."
      )
    elif self.false_accept_rate < calibration.supported_rate:
      doubts.append(
        f"The threshold rests on {calibration.strangers} people, so a false-accept "
        f"rate under {calibration.supported_rate:.0%} is an estimate."
      )
    if calibration.guessed:
      doubts.append(
        "The run is from release 0.1.0, so its thresholds are strict guesses. Train "
        "and enrol again to name more people."
      )
    elif calibration.limit_at(DEFAULT_FALSE_ACCEPT_RATE, 2) < 1:
      doubts.append(
        "This model can hardly tell strangers from its own people, so it will often "
        "answer unknown. Use `closed_set=True` where no stranger can come. The default "
        "recipe does best, with more recordings or with six or more people."
      )
    unusable = gallery.best_by_entry(self._scales) == 0
    lacking = list(filter(None, itertools.compress(gallery.entries, unusable)))
    if lacking and gallery.width > 1:
      doubts.append(
        f"Too little is enrolled to name {name_some(lacking)}: enrol about five "
        f"captures, with {FEWEST_WINDOWS} or more windows in all."
      )
    return doubts
