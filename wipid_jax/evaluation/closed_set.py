"""How often the logits name the right one of the people trained on.

Axes: N windows, K people, R repeats with other seeds.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from wipid_jax.base.table import Cell, Interval, Table
from wipid_jax.base.wording import name_some
from wipid_jax.data import Dataset, Windows
from wipid_jax.data.sessions import Sessions
from wipid_jax.evaluation import metrics


@dataclasses.dataclass(frozen=True)
class Sample:
  """Test windows, and which of them succeed or fail together. Arrays are `[N]`.

  Attributes:
    session: Equal for windows of one session or, where none is named, of one date.
    sessions: How they stand to those of the fit. A new one is one trial of the model
      for each person, however many recordings it has.
  """

  person: np.ndarray
  session: np.ndarray
  recording: np.ndarray
  sessions: Sessions = "unknown"

  @classmethod
  def from_windows(
    cls, dataset: Dataset, windows: Windows, sessions: Sessions
  ) -> "Sample":
    labels = [segment.session_or_date for segment in dataset.segments]
    session = np.unique(labels, return_inverse=True)[1][windows.segment]
    return cls(windows.person, session, windows.recording, sessions)

  @property
  def unit(self) -> str:
    """What one trial is."""
    return "session" if self.sessions == "new" else "recording"

  @property
  def trial(self) -> np.ndarray:
    if self.sessions == "new":
      return self.person * (self.session.max() + 1) + self.session
    return self.recording

  @property
  def chance(self) -> float:
    """What the best guess scores: always naming whoever has the most windows."""
    return float(np.bincount(self.person).max() / len(self.person))

  def interval(self, values: np.ndarray, lowest: float = 0) -> Interval | None:
    """For the mean of `[N]` or `[R, N]`: for these people, on new trials and seeds."""
    return metrics.cluster_interval(values, self.trial, *self._days, lowest=lowest)

  def interval_for_others(
    self, values: np.ndarray, lowest: float = 0
  ) -> Interval | None:
    """The same for other people like these."""
    wider = self.trial, *self._days
    return metrics.cluster_interval(values, self.person, *wider, lowest=lowest)

  @property
  def _days(self) -> list[np.ndarray]:
    """Everyone's windows of one new day may fail together."""
    return [self.session] if self.sessions == "new" else []

  def beats_guessing(self, named: np.ndarray, tries: int = 1) -> bool:
    """Whether `[N]` or `[R, N]`, the best of `tries`, has an interval above chance."""
    hit = named == self.person
    interval = metrics.cluster_interval(hit, self.trial, *self._days, tries=tries)
    return bool(interval and interval[0] > self.chance)


@dataclasses.dataclass(frozen=True)
class PersonScore:
  """One person's figures. Their `recall` is the accuracy on their own windows.

  Attributes:
    precision: None if they were never named.
    mistaken_for: The commonest wrong name of their windows, if any.
    mistakes: Each wrong name that is as common as that, with its count.
  """

  person: str
  windows: int
  precision: float | None
  recall: float
  f1: float
  recall_interval: Interval | None
  mistaken_for: str | None
  mistakes: dict[str, float]


@dataclasses.dataclass(frozen=True)
class ClosedSet:
  """Precision, recall and F1 are macro averages.

  Attributes:
    chance: What always naming the person with the most windows scores.
    intervals: 95%, for these people on new recordings or sessions. They are of
      accuracy, precision, recall, f1, baseline_accuracy, and the paired `lead` over the
      baseline. None where the data cannot support one.
    intervals_for_other_people: The same for other people like these.
    confusion: Counts `[K, K]`, a row for each true person. Of seeds, their mean.
  """

  accuracy: float
  precision: float
  recall: float
  f1: float
  chance: float
  baseline_accuracy: float
  intervals: dict[str, Interval | None]
  intervals_for_other_people: dict[str, Interval | None]
  per_person: list[PersonScore]
  confusion: np.ndarray


def score_closed_set(
  people: Sequence[str], sample: Sample, predicted: np.ndarray, baseline: np.ndarray
) -> ClosedSet:
  """`predicted`, `[N]` or `[R, N]`, and `baseline`, `[N]`, index `people`."""
  truth, predicted = sample.person, np.atleast_2d(predicted)
  hit, baseline_hit = predicted == truth, baseline == truth
  pairs = np.tile(truth, len(predicted)), predicted.ravel()
  labels = range(len(people))
  counts = confusion_matrix(*pairs, labels=labels)
  counts = counts / len(predicted) if len(predicted) > 1 else counts
  present = np.unique(truth)
  precision, recall, f1, _ = precision_recall_fscore_support(
    *pairs, labels=labels, average=None, zero_division=0
  )
  each = {"precision": precision, "recall": recall, "f1": f1}
  wrong = counts * (1 - np.eye(len(people), dtype=int))
  per_person = [
    PersonScore(
      person=people[own],
      windows=int(np.sum(truth == own)),
      precision=float(each["precision"][own]) if counts[:, own].any() else None,
      recall=float(each["recall"][own]),
      f1=float(each["f1"][own]),
      recall_interval=metrics.cluster_interval(
        hit[:, truth == own], sample.trial[truth == own]
      ),
      mistaken_for=people[wrong[own].argmax()] if wrong[own].any() else None,
      mistakes={
        people[int(other)]: wrong[own, other].item()
        for other in np.flatnonzero((wrong[own] == wrong[own].max()) & (wrong[own] > 0))
      },
    )
    for own in present
  ]
  # Each figure is the mean of a value for each window, with its lowest possible one.
  means = {
    "accuracy": (hit, 0),
    "baseline_accuracy": (baseline_hit, 0),
    "lead": (hit.astype(float) - baseline_hit, -1),
  }
  for name, values in _share_out(truth, predicted, len(people)).items():
    means[name] = (values + each[name][present].mean(), 0)
  return ClosedSet(
    accuracy=float(hit.mean()),
    chance=sample.chance,
    baseline_accuracy=float(baseline_hit.mean()),
    intervals={name: sample.interval(*mean) for name, mean in means.items()},
    intervals_for_other_people={
      name: sample.interval_for_others(*mean) for name, mean in means.items()
    },
    per_person=per_person,
    confusion=counts,
    **{name: float(values[present].mean()) for name, values in each.items()},
  )


def _share_out(
  truth: np.ndarray, named: np.ndarray, people: int
) -> dict[str, np.ndarray]:
  """Each window's effect `[R, N]` on the macro averages, by the delta method.

  A person's figure is their hits over their windows, over the times that they were
  named, or over the mean of both.
  """
  hit, present = named == truth, np.bincount(truth, minlength=people) > 0
  windows = np.bincount(truth, minlength=people)
  times = np.bincount(named.ravel(), minlength=people) / len(named)
  hits = np.bincount(truth, hit.mean(axis=0), minlength=people)
  effects = {}
  for name, of_named in {"recall": 0, "precision": 1, "f1": 0.5}.items():
    below = np.maximum((1 - of_named) * windows + of_named * times, 1)
    loss = present * hits / below**2
    effect = hit / below[truth] - (1 - of_named) * loss[truth] - of_named * loss[named]
    # Those effects leave out how far each person lies from the average.
    between = (hits / below - np.mean((hits / below)[present]))[truth] / windows[truth]
    effects[name] = (effect - effect.mean() + between) * len(truth) / present.sum()
  return effects


def tabulate_confusion(scores: ClosedSet, people: Sequence[str]) -> Table:
  rows = [
    [name, *row] for name, row in zip(people, scores.confusion.tolist(), strict=True)
  ]
  return Table("confusion", "Who was named as whom", ["True person", *people], rows)


def tabulate_people(scores: ClosedSet) -> Table:
  rows: list[list[Cell]] = []
  for own in sorted(scores.per_person, key=lambda person: person.recall):
    mistakes = name_some(f"{name} ({count:g})" for name, count in own.mistakes.items())
    recall = own.recall, own.recall_interval
    rows.append(
      [own.person, *recall, mistakes or None, own.precision, own.f1, own.windows]
    )
  header = "Person", "Recall", "95% interval", "Most often mistaken for"
  title = "Each person, the worst recognised first"
  return Table("people", title, (*header, "Precision", "F1", "Windows"), rows)
