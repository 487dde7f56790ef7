"""Keeps a stranger who stays from being named by one lucky window."""

import collections

import numpy as np

from wipid_jax.identity.matching import Matcher

STEPS_PER_WINDOW = 4  # Windows start a quarter of their length apart.
_REMEMBERED_STEPS = 32 * STEPS_PER_WINDOW
# Windows this many times further off than a name allows show someone else, or nobody.
_FAR = 1.5
# The first window of a visit must lie this much nearer than a name needs.
_FIRST_MARGIN = 0.15


class Visit:
  """The latest windows of one stream."""

  def __init__(self) -> None:
    self._embeddings = collections.deque[np.ndarray](maxlen=_REMEMBERED_STEPS)

  def add(self, embedding: np.ndarray) -> None:
    """The next window's, `[D]`."""
    self._embeddings.append(embedding)

  def confirms(self, matcher: Matcher) -> bool:
    """Whether the name of the last window holds for all since that person came."""
    cosines = matcher.cosines(np.stack(self._embeddings))
    nearest = matcher.gallery.owners[cosines.argmax(axis=1)]
    reach = np.where(nearest == nearest[-1], matcher.reach(cosines), np.inf)
    far = np.convolve(reach > _FAR, np.ones(STEPS_PER_WINDOW))[: len(reach)]
    enough = np.arange(1, len(far) + 1).clip(max=STEPS_PER_WINDOW)
    if len(absent := np.flatnonzero(far >= enough)):
      reach = reach[absent[-1] + 1 :]
      # The windows that span the arrival still hold some of what was before.
      reach = reach[min(STEPS_PER_WINDOW - 1, len(reach) - 1) :]
    margin = _FIRST_MARGIN / np.sqrt(1 + (len(reach) - 1) / STEPS_PER_WINDOW)
    return bool(np.minimum(reach, _FAR).mean() < 1 - margin)
