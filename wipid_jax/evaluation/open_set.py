"""How well a gallery names its own people and turns others away.

Axes: N probe windows, G gallery entries.
"""

import dataclasses

import numpy as np

from wipid_jax.base.wording import counted
from wipid_jax.evaluation import metrics

# A share of strangers means little where it rests on fewer of them.
_FEWEST_STRANGERS = 5


@dataclasses.dataclass(frozen=True)
class Trials:
  """Windows scored against a gallery.

  Attributes:
    scores: Cosines, `[N, G]`.
    reach: As `Matcher.reach` gives it: under 1 is named, `[N]`.
    own: Each probe's entry, or -1 for a stranger, `[N]`.
    person: `[N]`.
    recording: `[N]`.
  """

  scores: np.ndarray
  reach: np.ndarray
  own: np.ndarray
  person: np.ndarray
  recording: np.ndarray

  @property
  def same(self) -> np.ndarray:
    return self.own[:, None] == np.arange(self.scores.shape[1])

  @property
  def has_wrong_pairs(self) -> bool:
    return not self.same.all()

  def _supports(self, rate: float) -> bool:
    """Whether there are strangers enough, and recordings of them, to show `rate`."""
    people, recordings = (
      len(np.unique(labels[self.own < 0])) for labels in (self.person, self.recording)
    )
    return people >= _FEWEST_STRANGERS and recordings * rate >= 1

  def figures(self) -> dict[str, float | None]:
    """Shares of windows; None where the data cannot support one."""
    enrolled, reach = self.own >= 0, self.reach
    right = self.scores.argmax(axis=1) == self.own

    def named_under(bar: float) -> float:
      return float(np.mean((right & (reach < bar))[enrolled]))

    def named_at(rate: float) -> float | None:
      if not self._supports(rate):
        return None
      return named_under(np.quantile(reach[~enrolled], rate, method="lower"))

    equal_errors = None
    if self.has_wrong_pairs:
      equal_errors = metrics.equal_error_rate(
        *metrics.det_curve(self.scores, self.same)
      )
    accepted = float(np.mean(reach[~enrolled] < 1)) if self._supports(1) else None
    return {
      "gallery_rank1": float(right[enrolled].mean()),
      "equal_error_rate": equal_errors,
      "named_at_1_percent": named_at(0.01),
      "named_at_5_percent": named_at(0.05),
      "named_at_threshold": named_under(1),
      "false_accept_rate": accepted,
    }

  def caveat(self) -> str | None:
    """Why there is no false-accept rate, if there is none."""
    strange = self.own < 0
    if self._supports(1):
      return None
    found = "No window is a stranger's"
    if strange.any():
      people = counted(len(np.unique(self.person[strange])), "stranger")
      named = np.sum(self.reach[strange] < 1)
      found = f"Of {counted(strange.sum(), 'window')} of {people}, {named} got a name"
    return (
      f"{found}. A false-accept rate needs other data, with {_FEWEST_STRANGERS} or "
      "more people who are not in the gallery."
    )
