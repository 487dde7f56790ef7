"""A gallery with the visits that are shown to it, and who of those gets a name.

Axes: N windows or visits, G centroids, D embedding.
"""

import dataclasses
import datetime
from typing import NamedTuple

import numpy as np

from wipid_jax import Gallery
from wipid_jax.identity.matching import Matcher
from wipid_jax.identity.rule import Calibration
from wipid_jax.identity.visit import STEPS_PER_WINDOW, Visit
from wipid_jax.live.tracking.steady import Steady


@dataclasses.dataclass(frozen=True, eq=False)
class Trial:
  """One gallery's test.

  Attributes:
    source: The public data set.
    row: Of the table that it counts in.
    part: Trials of one part of a row are averaged first.
    visits: Each one's person, and the embeddings that `live` would see, `[N, D]`.
  """

  source: str
  row: str
  part: str
  gallery: Gallery
  calibration: Calibration
  visits: list[tuple[str, np.ndarray]]


class Reaches(NamedTuple):
  """Distances in limits, so that one under 1 is named.

  Attributes:
    own: Of the gallery's people; infinite where someone else is nearer.
    strangers: Of everyone else.
  """

  own: np.ndarray
  strangers: np.ndarray


class Shares(NamedTuple):
  """What gets a name; for a gallery's own people, the right one.

  `live` names a stranger by ever showing a name, and an own person by ending on theirs.
  """

  strangers_windows: float
  strangers_visits: float
  strangers_live: float
  own_windows: float
  own_visits: float
  own_live: float


def draw(people, size, count):
  """`count` different groups, or all that there are."""
  random = np.random.default_rng([size, len(people)])
  drawn = (
    sorted(random.choice(people, size, replace=False).tolist()) for _ in range(999)
  )
  return list(dict.fromkeys(map(tuple, drawn)))[:count]


def noon_of(day):
  """A Unix time to enrol at, on the day with this number."""
  return (datetime.datetime(2020, 1, 1, 12) + datetime.timedelta(day)).timestamp()


def find_reaches(matcher, visits, *, whole):
  """Of each visit if `whole`, as `predict` judges a file; otherwise of each window."""
  probes = [(person, steps[::STEPS_PER_WINDOW]) for person, steps in visits]
  windows = np.array([len(embeddings) for _, embeddings in probes])
  person = np.array([name for name, _ in probes])
  if whole:
    embeddings = np.array([embeddings.mean(axis=0) for _, embeddings in probes])
  else:
    embeddings = np.concatenate([embeddings for _, embeddings in probes])
    person, windows = person.repeat(windows), 1
  cosines = matcher.cosines(embeddings)
  reach, nearest = matcher.reach(cosines, windows), cosines.argmax(axis=1)
  is_own = np.isin(person, matcher.gallery.people)
  is_right = np.array(matcher.gallery.names)[nearest] == person
  return Reaches(
    np.where(is_right, reach, np.inf)[is_own],
    reach[~is_own],
  )


def show_live(matcher, embeddings):
  """The name that `live` shows after each window of `[N, D]`; empty for none."""
  visit, steady = Visit(), Steady()
  for step, embedding in enumerate(embeddings):
    _, centroid = visit.add(matcher, embedding)
    yield steady.update(
      step, "" if centroid is None else matcher.gallery.names[centroid]
    )


def follow_live(matcher, visits):
  """Whether each own visit ends on its name, and whether each stranger ever has one."""
  own, strangers = [], []
  for person, embeddings in visits:
    shown = list(show_live(matcher, embeddings))
    if person in matcher.gallery.people:
      own.append(shown[-1] == person)
    else:
      strangers.append(any(shown))
  return own, strangers


def measure(trial, rate=0.05):
  matcher = Matcher(trial.gallery, trial.calibration, rate)
  windows = find_reaches(matcher, trial.visits, whole=False)
  visits = find_reaches(matcher, trial.visits, whole=True)
  own_live, strangers_live = follow_live(matcher, trial.visits)
  strangers = windows.strangers < 1, visits.strangers < 1, strangers_live
  return Shares(*map(np.mean, (*strangers, windows.own < 1, visits.own < 1, own_live)))
