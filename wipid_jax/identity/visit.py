"""Judges a stream by the mean of its latest windows, which is surer than each one."""

import collections

import numpy as np

from wipid_jax.identity.matching import Matcher

STEPS_PER_WINDOW = 4  # Windows start a quarter of their length apart.
_REMEMBERED_STEPS = 4 * STEPS_PER_WINDOW
_FAR = 2.0  # In limits. A window beyond it shows someone else, or nobody.


class Visit:
  """The latest windows that may be of one person."""

  def __init__(self) -> None:
    self._embeddings = collections.deque[np.ndarray](maxlen=_REMEMBERED_STEPS)
    self._near: int | None = None  # The gallery's entry that they all lie near.

  def add(self, matcher: Matcher, embedding: np.ndarray) -> list[int | None]:
    """Takes the next window's `[D]`. Which centroid does it pass, and which the visit?

    A stranger who stays gets many chances. So the noise of a young visit lowers its
    limit, where it would raise that of a file.
    """
    cosines, gallery = matcher.cosines(embedding), matcher.gallery
    best = int(cosines.argmax())
    own, own_limit = 1 - cosines[best], 1 - matcher.thresholds[best]
    near = int(gallery.owners[best]) if own < _FAR * own_limit else None
    if near != self._near:
      self._embeddings.clear()
    self._near = near
    self._embeddings.append(embedding)
    if near is None:
      return [None, None]
    distance = 1 - matcher.cosines(np.mean(self._embeddings, axis=0))[best]
    windows = 1 + (len(self._embeddings) - 1) / STEPS_PER_WINDOW
    long_visit, this_visit = matcher.limits(np.array([[np.inf], [windows]]))[:, best]
    limit = long_visit**2 / this_visit
    return [best if own < own_limit else None, best if distance < limit else None]
