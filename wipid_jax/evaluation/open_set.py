"""How well a gallery names its own people and turns others away.

Axes: N probe windows, G gallery entries.
"""

import dataclasses

import numpy as np

from wipid_jax import metrics


@dataclasses.dataclass(frozen=True)
class Trials:
  """Windows scored against a gallery.

  Where no probe is a stranger's, each stands in for one with its own entry hidden.

  Attributes:
    scores: `[N, G]`.
    own: Each probe's entry, or -1 for a stranger, `[N]`.
    threshold: The one that ships with the model.
  """

  scores: np.ndarray
  own: np.ndarray
  threshold: float

  @property
  def same(self) -> np.ndarray:
    return self.own[:, None] == np.arange(self.scores.shape[1])

  @property
  def has_strangers(self) -> bool:
    return bool(np.any(self.own < 0))

  @property
  def is_scorable(self) -> bool:
    """Whether there are both right and wrong pairs."""
    return bool(self.same.any() and not self.same.all())

  def figures(self, weight: np.ndarray | None = None) -> dict[str, float]:
    """Shares of windows. `weight` `[N]` serves the bootstrap."""
    weight = np.ones(len(self.own)) if weight is None else weight
    enrolled = self.own >= 0
    strange = ~enrolled if self.has_strangers else enrolled
    intruding = np.where(self.same, -np.inf, self.scores).max(axis=1)[strange]
    right = (self.scores.argmax(axis=1) == self.own)[enrolled]
    best = self.scores.max(axis=1)[enrolled]

    def named_above(bar: float) -> float:
      return float(np.average(right & (best > bar), weights=weight[enrolled]))

    strict, lenient = np.quantile(
      intruding, [0.99, 0.95], weights=weight[strange], method="inverted_cdf"
    )
    curve = metrics.det_curve(self.scores, self.same, weight)
    return {
      "gallery_rank1": named_above(-np.inf),
      "equal_error_rate": metrics.equal_error_rate(*curve),
      "named_at_1_percent": named_above(strict),
      "named_at_5_percent": named_above(lenient),
      "named_at_threshold": named_above(self.threshold),
      "false_accept_rate": float(
        np.average(intruding > self.threshold, weights=weight[strange])
      ),
    }
