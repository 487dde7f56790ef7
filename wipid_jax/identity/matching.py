"""Decides who a capture's windows are of, or that it is nobody known."""

import dataclasses
import functools

import jax.numpy as jnp
import numpy as np

from wipid_jax.config import DEFAULT_FALSE_ACCEPT_RATE
from wipid_jax.errors import WipidError
from wipid_jax.identity import scoring
from wipid_jax.identity.calibration import Calibration
from wipid_jax.identity.gallery import Gallery

_CANDIDATES = 5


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
  """

  person: str | None
  nearest: str
  score: float
  threshold: float | None
  windows: int
  empty: bool
  candidates: tuple[tuple[str, float], ...]


class Matcher:
  """Answers for one gallery. With `closed_set`, the nearest person is always named."""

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
    self.gallery, self._closed_set = gallery, closed_set
    self._people, self._room = gallery.people, gallery.find(None)
    self._centroids = jnp.asarray(gallery.centroids)
    # Each centroid of a person is one more chance for a stranger.
    self._chances = len(gallery.names) - gallery.names.count(None)
    self._threshold = functools.cache(
      functools.partial(calibration.threshold, false_accept_rate)
    )
    self.threshold()  # Refuses a bad rate now.
    self.caveat = (
      None if closed_set else calibration.caveat(false_accept_rate, self._chances)
    )

  def threshold(self, windows: int = 1) -> float:
    """What the best of the gallery must exceed, for so many windows combined."""
    return self._threshold(self._chances, windows)

  def answer(self, embeddings: np.ndarray, claim: str | None = None) -> Answer:
    """Combines embeddings `[N, D]` into one decision.

    A `claim` holds if that person passes the threshold for a gallery of them alone,
    and nobody else matches better.
    """
    windows = len(embeddings)
    every = np.asarray(scoring.score(embeddings, self._centroids))
    every = self.gallery.best_by_entry(every)
    scores = every if self._room is None else np.delete(every, self._room)
    ranked = np.argsort(-scores)[:_CANDIDATES]
    candidates = tuple((self._people[row], float(scores[row])) for row in ranked)
    nearest, score = candidates[0]
    if self._closed_set and claim is None:
      return Answer(nearest, nearest, score, None, windows, False, candidates)
    person: str | None = nearest
    threshold = self.threshold(windows)
    if claim is not None:
      entry = self.gallery.index(claim)
      person, score = self.gallery.entries[entry], float(every[entry])
      threshold = self._threshold(int(np.sum(self.gallery.owners == entry)), windows)
    best = float(every.max())
    return Answer(
      person=person if score == best > threshold else None,
      nearest=nearest,
      score=score,
      threshold=threshold,
      windows=windows,
      empty=best > max(threshold, float(scores.max())),
      candidates=candidates,
    )
