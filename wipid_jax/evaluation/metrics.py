"""Pure functions from predictions and scores to figures.

Axes: N windows, G gallery entries.
"""

import numpy as np
from scipy import special
from sklearn.metrics import roc_curve

from wipid_jax.base.table import Interval

_FEWEST_CLUSTERS = 3
# If n clusters all look alike, up to 3 / n of the next ones may not: the rule of three.
_UNSEEN_CLUSTERS = 3


def cluster_interval(
  values: np.ndarray,
  clusters: np.ndarray,
  *wider: np.ndarray,
  lowest: float = 0,
  tries: int = 1,
) -> Interval | None:
  """A 95% t interval for a mean, or None if there are too few clusters to tell one.

  Args:
    values: From `lowest` to 1: `[N]`, or `[R, N]` for R seeds. For a paired interval,
      differences.
    clusters: Equal for values that move together, such as those of a recording, `[N]`.
    *wider: Other such labels. The one that gives the widest interval counts.
    lowest: 0 for shares, and -1 for their differences.
    tries: Of how many means this is the highest. The interval widens to allow for that.
  """

  def t(degrees: float) -> float:
    return float(special.stdtrit(max(degrees, 1), 1 - 0.025 / tries))

  values = np.atleast_2d(values).astype(float)
  mean, seeds = values.mean(), len(values)
  if len(np.unique(clusters)) < _FEWEST_CLUSTERS:
    return None
  if lowest and not values.any():  # The two are one model, as far as this test goes.
    return 0.0, 0.0
  of_seeds = t(seeds - 1) * values.mean(axis=1).std() / np.sqrt(max(seeds - 1, 1))
  room, widest = np.array([mean - lowest, 1 - mean]).clip(0, 1), np.zeros(2)
  for labels in (clusters, *wider):
    _, cluster, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(sizes) < _FEWEST_CLUSTERS:
      continue
    errors = np.bincount(cluster, values.mean(axis=0) - mean) / sizes.sum()
    variance = np.sum(errors**2 / (1 - sizes / sizes.sum()))
    count = sizes.sum() ** 2 / np.sum(sizes**2)  # So many equal clusters are as good.
    # Each doubt keeps its own t value: pooling them covers too little with three seeds.
    half = np.hypot(t(count - 1) * np.sqrt(variance), of_seeds)
    unseen = _UNSEEN_CLUSTERS * room / count if labels is clusters else 0
    widest = np.maximum(widest, np.hypot(half, unseen))
  return float(max(mean - widest[0], lowest)), float(min(mean + widest[1], 1))


def retrieval(scores: np.ndarray, same: np.ndarray) -> dict[str, np.ndarray]:
  """Each probe's `rank1`, `rank5` and average precision `map`, `[N]`.

  Args:
    scores: `[N, G]`.
    same: Whether probe and gallery window are of one person, `[N, G]`.
  """
  ranked = np.take_along_axis(same, np.argsort(-scores, axis=1, kind="stable"), 1)
  precision = ranked.cumsum(axis=1) / np.arange(1, ranked.shape[1] + 1)
  return {
    "rank1": ranked[:, 0],
    "rank5": ranked[:, :5].max(axis=1),
    "map": (precision * ranked).sum(axis=1) / np.maximum(ranked.sum(axis=1), 1),
  }


def det_curve(scores: np.ndarray, same: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
  """False accept and false reject rates over all pairs `[N, G]`, as the bar falls."""
  false_accepts, true_accepts, _ = roc_curve(
    same.ravel(), scores.ravel(), drop_intermediate=False
  )
  return false_accepts, 1 - true_accepts


def equal_error_rate(false_accepts: np.ndarray, false_rejects: np.ndarray) -> float:
  """Where the two rates of `det_curve` cross."""
  return float(np.interp(0, false_accepts - false_rejects, false_accepts))
