"""From the scores that strangers got, to a threshold for a stated false-accept rate.

Axes: N probes, M gallery entries that a probe was scored against, D embedding.
"""

import bisect
import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from wipid_jax.errors import WipidError
from wipid_jax.identity.scoring import cosines

_MOST_PROBES = 2048


@dataclasses.dataclass(frozen=True, eq=False)
class Calibration:
  """Impostor scores, for one window and for several combined.

  Attributes:
    scores: `[N, M]` for each number of windows that a probe combines.
    people: How many people the probes are of.
    unseen: Whether the networks that scored them had never trained on them.
  """

  scores: dict[int, np.ndarray]
  people: int
  unseen: bool

  @classmethod
  def join(
    cls, folds: Sequence[dict[int, np.ndarray]], people: int, *, unseen: bool
  ) -> "Calibration":
    """From what `impostor_scores` gave for each group of people."""
    sizes = set.intersection(*map(set, folds))
    scores = {
      size: np.concatenate([fold[size] for fold in folds]) for size in sorted(sizes)
    }
    return cls(scores, people, unseen)

  def threshold(self, rate: float, gallery_size: int, windows: int = 1) -> float:
    """The score to exceed, so that a share `rate` of strangers match anyone.

    For a rate below what the scores can show, it is the highest of them.
    """
    if not 0 < rate < 1:
      raise WipidError(f"--false_accept_rate is {rate}. Use a share such as 0.05.")
    scores = self._scores_for(windows)
    bars = np.unique(scores)
    index = bisect.bisect_left(
      bars, True, key=lambda bar: _accepted(scores > bar, gallery_size) <= rate
    )
    return float(bars[index])

  def supported_rate(self, gallery_size: int) -> float:
    """The lowest rate that the scores can vouch for: one probe, or one person."""
    scores = self.scores[1]
    return max(_accepted(scores == scores.max(), gallery_size), 1 / (self.people + 1))

  def caveat(self, rate: float, gallery_size: int) -> str | None:
    """Why more strangers than `rate` may pass, if there is a reason."""
    supported = self.supported_rate(gallery_size)
    reasons = []
    if rate < supported:
      reasons.append(
        f"rests on {self.people} people, which supports a false-accept rate no lower "
        f"than about {supported:.0%} for a gallery of {gallery_size}"
      )
    if not self.unseen:
      reasons.append(
        "comes from people whom the model trained on, who score low as impostors"
      )
    if not reasons:
      return None
    return (
      f"The threshold {', and '.join(reasons)}. "
      f"More than {rate * 100:g}% of strangers may pass."
    )

  def _scores_for(self, windows: int) -> np.ndarray:
    # Combining windows raises everyone's scores, so rounding up is the safe side.
    enough = [size for size in self.scores if size >= windows]
    return self.scores[min(enough) if enough else max(self.scores)]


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


def impostor_scores(
  embeddings: np.ndarray,
  person: np.ndarray,
  recording: np.ndarray,
  centroids: np.ndarray,
) -> dict[int, np.ndarray]:
  """Scores runs of 1, 2, 4... windows of a recording against everyone else.

  Args:
    embeddings: `[N, D]`, each recording's in order.
    person: Each window's row of `centroids`, `[N]`.
    recording: `[N]`.
    centroids: `[M + 1, D]`.
  """
  recordings = [np.flatnonzero(recording == own) for own in np.unique(recording)]
  scores = {}
  for size in (2**power for power in itertools.count()):
    runs = np.concatenate(
      [r[: len(r) // size * size].reshape(-1, size) for r in recordings]
    )
    if 2 * len(np.unique(person[runs])) < len(np.unique(person)):
      break
    runs = runs[:: -(-len(runs) // _MOST_PROBES)]
    every = np.asarray(cosines(embeddings[runs].mean(axis=1), centroids))
    others = np.arange(len(centroids)) != person[runs[:, :1]]
    scores[size] = every[others].reshape(len(runs), -1)
  return scores
