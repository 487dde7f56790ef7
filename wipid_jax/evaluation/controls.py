"""Simple models and measures that ask what else a score could be of.

Axes: N windows, A antennas, S subcarriers, T packets, C channels, F features.
"""

import collections
import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.base.table import Cell, Table
from wipid_jax.data import Dataset, Windows, folds
from wipid_jax.data.sessions import Sessions
from wipid_jax.evaluation import metrics
from wipid_jax.evaluation.closed_set import Sample
from wipid_jax.identity.gallery.enrolment import unit
from wipid_jax.models import discriminants
from wipid_jax.runs.model_folder import Traits
from wipid_jax.runs.traits import choose_some, measure_traits

QUESTIONS = {
  "mean_profile": ("The mean profile alone", "Does the static channel beat guessing?"),
  "motion": ("Motion alone", "Do the signal's changes beat guessing?"),
  "setup": ("The set-up alone", "Do the logger's settings reveal the person?"),
  "another_session": (
    "The mean profile, on a session left out",
    "Does that still work in another session?",
  ),
  "session_from_embedding": (
    "The session, from the embedding",
    "Does the model know the day?",
  ),
  "nearest_in_time": (
    "The most similar person was recorded just before or after",
    "Did the room change while people took turns?",
  ),
  "people_on_several_dates": (
    "People recorded on several dates",
    "Can person and date be told apart?",
  ),
}
_FEWEST_FOR_DRIFT, _PLACES_IN_TIME = 8, 2


class Control(NamedTuple):
  """A figure, what luck would give, and whether it is more than luck explains."""

  figure: float
  chance: float | None = None
  found: bool = False

  @property
  def answer(self) -> str:
    return "Yes" if self.found else "No" if self.chance is None else "Not shown"


Controls = dict[str, Control]


def tabulate_controls(controls: Controls, title: str = "Controls") -> Table:
  rows: list[list[Cell]] = [
    [label, own.figure, own.chance, question, own.answer]
    for name, (label, question) in QUESTIONS.items()
    if (own := controls.get(name))
  ]
  return Table(
    "controls", title, ("Control", "Value", "Chance", "Asks", "Answer"), rows
  )


def _by_lda(train: np.ndarray, person: np.ndarray, test: np.ndarray) -> np.ndarray:
  fitted = discriminants.fit_lda(train.astype(float), person, person.max() + 1)
  return np.argmax(discriminants.apply_lda(fitted, test)[0], axis=1)


def _by_trees(train: np.ndarray, person: np.ndarray, test: np.ndarray) -> np.ndarray:
  from sklearn.ensemble import ExtraTreesClassifier

  trees = ExtraTreesClassifier(30, min_samples_leaf=2, random_state=0)
  with warnings.catch_warnings(action="ignore"):  # Of many people with few windows.
    return trees.fit(train, person).predict(test)


_FITTED: dict[str, Callable[..., np.ndarray]] = {
  "mean_profile": _by_lda,
  "motion": _by_lda,
  "setup": _by_trees,
}


def name_by_controls(known: Traits, tested: Traits) -> dict[str, np.ndarray]:
  """Whom each fitted control names in `tested`, `[N]`, among the `known` people."""
  return {
    name: classify(known[name], known["person"], tested[name])
    for name, classify in _FITTED.items()
  }


def score_control(named: np.ndarray, sample: Sample) -> Control:
  accuracy = float(np.mean(named == sample.person))
  return Control(accuracy, sample.chance, sample.beats_guessing(named))


def measure_data(dataset: Dataset, sessions: Sessions) -> Controls:
  """The controls that need no model."""
  controls = {}
  if sessions != "new":
    with contextlib.suppress(WipidError):  # Some people have one session only.
      controls["another_session"] = _another_session(dataset)
  dates = collections.defaultdict(set)
  for segment in dataset.segments:
    dates[segment.person].add(segment.session_or_date)
  if all(all(own) for own in dates.values()):
    share = float(np.mean([len(own) > 1 for own in dates.values()]))
    controls["people_on_several_dates"] = Control(share, found=share == 1)
  return controls


def _another_session(dataset: Dataset) -> Control:
  splits, windows = folds(dataset, "session"), dataset.windows()
  if any(split.relate_sessions(dataset) != "new" for split in splits):
    raise WipidError("The sessions lie too close together.")
  windows = windows[choose_some(windows)]
  profile = measure_traits(dataset, windows)["mean_profile"]
  named = np.zeros(len(windows), int)
  for split in splits:
    tested = np.isin(windows.segment, [span.segment for span in split.test])
    if tested.any():
      named[tested] = _by_lda(
        profile[~tested], windows.person[~tested], profile[tested]
      )
  return score_control(named, Sample.from_windows(dataset, windows, "new"))


@dataclasses.dataclass(frozen=True, eq=False)
class Embedded:
  """Held-out windows of a dataset, and their embeddings `[N, D]` under one model."""

  dataset: Dataset
  windows: Windows
  embeddings: np.ndarray

  @functools.cached_property
  def dates(self) -> np.ndarray:
    """Each window's, as `Segment.session_or_date` gives it, `[N]`."""
    of_segments = np.array([each.session_or_date for each in self.dataset.segments])
    return of_segments[self.windows.segment]

  def controls(self) -> Controls:
    found = {
      "session_from_embedding": self._session(),
      "nearest_in_time": self._drift(),
    }
    return {name: control for name, control in found.items() if control}

  def _session(self) -> Control | None:
    """Which of one person's sessions a recording is of, by their nearest mean."""
    windows, hits, chances = self.windows, [], []
    for person in np.unique(windows.person):
      own = windows.person == person
      _, first, row = np.unique(
        windows.recording[own], return_index=True, return_inverse=True
      )
      means = discriminants.person_means(unit(self.embeddings[own]), row, len(first))
      dates = self.dates[own][first]
      member = np.unique(dates)[:, None] == dates  # [sessions, recordings]
      member = member[member.sum(axis=1) > 1]
      for index in np.flatnonzero(member.any(axis=0)) if len(member) > 1 else ():
        others = member & (np.arange(len(dates)) != index)
        centres = others @ means / others.sum(axis=1, keepdims=True)
        hits.append(
          member[np.linalg.norm(centres - means[index], axis=1).argmin(), index]
        )
        chances.append(1 / len(member))
    return _tested(hits, chances)

  def _drift(self) -> Control | None:
    """Whether each person's nearest other was recorded within two places of them."""
    began = np.array([s.began for s in self.dataset.segments], float)
    began = began[self.windows.segment]
    people, row = np.unique(self.windows.person, return_inverse=True)
    if len(people) < _FEWEST_FOR_DRIFT or np.isnan(began).any():
      return None
    centroids = unit(discriminants.person_means(self.embeddings, row, len(people)))
    nearest = np.argmax(centroids @ centroids.T - 3 * np.eye(len(people)), axis=1)
    when = [np.median(began[row == own]) for own in range(len(people))]
    place = np.argsort(np.argsort(when))
    close = np.abs(place[:, None] - place) <= _PLACES_IN_TIME
    chances = (close.sum(axis=1) - 1) / (len(people) - 1)
    return _tested(close[np.arange(len(people)), nearest].tolist(), chances.tolist())


def _tested(hits: Sequence[bool], chances: Sequence[float]) -> Control | None:
  if not hits:
    return None
  # Two count as one trial, since being nearest is often mutual.
  interval = metrics.cluster_interval(np.array(hits), np.arange(len(hits)) // 2)
  chance = float(np.mean(chances))
  return Control(float(np.mean(hits)), chance, bool(interval and interval[0] > chance))
