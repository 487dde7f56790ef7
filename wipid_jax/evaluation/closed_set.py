"""How often the logits name the right one of the people trained on."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from wipid_jax import metrics
from wipid_jax.metrics import Interval


@dataclasses.dataclass(frozen=True)
class PersonScore:
  """One person's figures. Their `recall` is the accuracy on their own windows."""

  person: str
  windows: int
  precision: float
  recall: float
  f1: float
  precision_interval: Interval | None
  recall_interval: Interval


@dataclasses.dataclass(frozen=True)
class ClosedSet:
  """Precision, recall and F1 are macro averages. Intervals are 95%, by recording.

  Attributes:
    intervals: For accuracy, precision, recall, f1 and baseline_accuracy; and, paired
      and bootstrapped by person, for the lead over the baseline, `lead`.
    confusion: Counts `[K, K]`, a row for each true person.
  """

  accuracy: float
  precision: float
  recall: float
  f1: float
  chance: float
  baseline_accuracy: float
  intervals: dict[str, Interval]
  per_person: list[PersonScore]
  confusion: np.ndarray


def score_closed_set(
  people: Sequence[str],
  truth: np.ndarray,
  predicted: np.ndarray,
  baseline: np.ndarray,
  recording: np.ndarray,
) -> ClosedSet:
  """All arrays are `[N]`; the first three index `people`."""
  count, hit, baseline_hit = len(people), predicted == truth, baseline == truth
  each = metrics.PerPerson.of(truth, predicted, count)
  macro = metrics.macro_intervals(truth, predicted, count, recording)

  def interval(chosen: np.ndarray) -> Interval:
    return metrics.share_interval(hit[chosen], recording[chosen])

  per_person = [
    PersonScore(
      person=people[own],
      windows=int(each.windows[own]),
      precision=float(each.precision[own]),
      recall=float(each.recall[own]),
      f1=float(each.f1[own]),
      precision_interval=interval(predicted == own) if own in predicted else None,
      recall_interval=interval(truth == own),
    )
    for own in np.unique(truth)
  ]
  precision, recall, f1 = map(float, each.macro())
  return ClosedSet(
    accuracy=float(hit.mean()),
    precision=precision,
    recall=recall,
    f1=f1,
    chance=1 / count,
    baseline_accuracy=float(baseline_hit.mean()),
    intervals={
      "accuracy": metrics.share_interval(hit, recording),
      **dict(zip(("precision", "recall", "f1"), macro, strict=True)),
      "baseline_accuracy": metrics.share_interval(baseline_hit, recording),
      "lead": metrics.mean_interval(hit.astype(float) - baseline_hit, truth),
    },
    per_person=per_person,
    confusion=metrics.confusion(truth, predicted, count),
  )
