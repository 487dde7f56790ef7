"""Pure functions from predictions and scores to figures.

Axes: N windows, K people, G gallery entries.
"""

import dataclasses
from collections.abc import Callable

import numpy as np

Interval = tuple[float, float]
_Z = 1.96
_DRAWS = 1000


def confusion(truth: np.ndarray, predicted: np.ndarray, people: int) -> np.ndarray:
  """Counts `[K, K]`, a row for each true person."""
  counts = np.bincount(truth * people + predicted, minlength=people * people)
  return counts.reshape(people, people)


@dataclasses.dataclass(frozen=True)
class PerPerson:
  """Arrays `[K]`. A figure whose denominator is zero is zero."""

  windows: np.ndarray
  precision: np.ndarray
  recall: np.ndarray
  f1: np.ndarray

  @classmethod
  def of(
    cls,
    truth: np.ndarray,
    predicted: np.ndarray,
    people: int,
    weight: np.ndarray | None = None,
  ) -> "PerPerson":
    weight = np.ones(len(truth)) if weight is None else weight
    hits = np.bincount(truth, weight * (truth == predicted), people)
    own, named = (np.bincount(who, weight, people) for who in (truth, predicted))
    ratios = (_ratio(hits, named), _ratio(hits, own), _ratio(2 * hits, own + named))
    return cls(own, *ratios)

  def macro(self, weight: np.ndarray | None = None) -> np.ndarray:
    """Precision, recall and F1, each averaged over the people who have windows."""
    weight = (self.windows > 0) * (1 if weight is None else weight)
    return np.average([self.precision, self.recall, self.f1], axis=1, weights=weight)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
  return top / np.where(bottom > 0, bottom, 1)


def share_interval(hit: np.ndarray, group: np.ndarray) -> Interval:
  """A 95% Wilson interval for the mean of `hit` `[N]`, whose groups move together.

  The sample size is the effective one: between the number of groups and N, by how
  much groups differ. Where that cannot be told, each group counts once.
  """
  _, group = np.unique(group, return_inverse=True)
  share, groups = hit.mean(), group.max() + 1
  size = groups
  if groups > 1 and 0 < share < 1:
    errors = np.bincount(group, hit - share) / len(hit)
    variance = np.sum(errors**2) * groups / (groups - 1)
    size = np.clip(share * (1 - share) / max(variance, 1e-12), groups, len(hit))
  centre = share + _Z**2 / (2 * size)
  reach = _Z * np.sqrt(share * (1 - share) / size + _Z**2 / (4 * size**2))
  low, high = np.array([centre - reach, centre + reach]) / (1 + _Z**2 / size)
  return max(float(low), 0.0), min(float(high), 1.0)


def bootstrap(
  figure: Callable[[np.ndarray], np.ndarray], group: np.ndarray
) -> np.ndarray:
  """95% limits `[2, ...]` of `figure(weights [N])`, as whole groups are reweighted.

  This is the Bayesian bootstrap: no group drops out, so no figure becomes undefined.
  """
  _, group = np.unique(group, return_inverse=True)
  weights = np.random.default_rng(0).exponential(size=(_DRAWS, group.max() + 1))
  return np.quantile([figure(w[group]) for w in weights], [0.025, 0.975], axis=0)


def mean_interval(values: np.ndarray, group: np.ndarray) -> Interval:
  """Bootstrapped limits of a mean. For a paired interval, pass differences."""
  low, high = bootstrap(lambda weight: np.average(values, weights=weight), group)
  return float(low), float(high)


def macro_intervals(
  truth: np.ndarray, predicted: np.ndarray, people: int, recording: np.ndarray
) -> list[Interval]:
  """95% intervals of macro precision, recall and F1, bootstrapped by recording."""
  if np.all(truth == predicted):  # Reweighting cannot show errors that were not met.
    return [share_interval(truth == predicted, recording)] * 3
  windows = np.bincount(truth, minlength=people)

  def figure(weight: np.ndarray) -> np.ndarray:
    reweighted = PerPerson.of(truth, predicted, people, weight)
    # Otherwise people with one recording each would show no spread at all.
    return reweighted.macro(_ratio(reweighted.windows, windows))

  return [(float(low), float(high)) for low, high in bootstrap(figure, recording).T]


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
    "map": _ratio((precision * ranked).sum(axis=1), ranked.sum(axis=1)),
  }


def det_curve(scores: np.ndarray, same: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
  """False accept and false reject rates over all pairs `[N, G]`, as the bar falls."""
  order = np.argsort(-scores, axis=None)
  ends = np.diff(scores.flat[order], append=-np.inf) != 0  # Ties pass together.
  genuine, impostor = (
    np.append(0, np.cumsum(pairs.flat[order])[ends]) for pairs in (same, ~same)
  )
  return impostor / impostor[-1], 1 - genuine / genuine[-1]


def equal_error_rate(false_accepts: np.ndarray, false_rejects: np.ndarray) -> float:
  """Where the two rates of `det_curve` cross."""
  return float(np.interp(0, false_accepts - false_rejects, false_accepts))
