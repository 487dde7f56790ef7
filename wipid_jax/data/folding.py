"""Splits in which every recording is tested once."""

import collections
from typing import Literal

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.base.wording import name_some
from wipid_jax.data.dataset import Dataset
from wipid_jax.data.segments import Span
from wipid_jax.data.splits import PersonSplitter, Split, by_person, describe_kind

_SESSION_SHOWS = (
  "Tested on sessions that training never saw, each in turn: "
  "this shows how the model does on another day or in another room."
)


def folds(dataset: Dataset, by: Literal["session"] | int, seed: int = 0) -> list[Split]:
  """Leaves out each session in turn, or each of so many shares of the recordings.

  Sessions that share no person are left out together. Validation takes a fifth of the
  recordings that remain.

  Args:
    dataset: The dataset to divide.
    by: "session", or the number of shares.
    seed: Chooses the shares and the recordings for validation.

  Returns:
    A split for each fold.
  """
  if by == "session":
    kind, shows = "session", _SESSION_SHOWS
    tests = _by_session(dataset)
  elif isinstance(by, int | np.integer) and by >= 2:
    kind, shows = "recording", describe_kind(dataset, "recording")
    tests = _by_recording(dataset, by, seed)
  else:
    raise WipidError(f"There are no folds by {by!r}. Use session, or 2 or more.")
  return [_around(dataset, test, kind, shows, seed) for test in tests]


def _by_session(dataset: Dataset) -> list[set[Span]]:
  people = collections.defaultdict(set)
  for segment in dataset.segments:
    people[segment.session].add(segment.person)
  if "" in people:
    raise WipidError(
      f"{dataset.name} does not name the session of every recording. Arrange captures "
      "as <person>/<session>/<recording>, or use a number of folds."
    )
  groups: list[set[str]] = []
  for session in dataset.sessions:
    apart = [g for g in groups if not any(people[s] & people[session] for s in g)]
    if apart:
      apart[0].add(session)
    else:
      groups.append({session})
  return [
    {span for span in dataset.spans if dataset.segments[span.segment].session in group}
    for group in groups
  ]


def _by_recording(dataset: Dataset, count: int, seed: int) -> list[set[Span]]:
  """Deals out each session's recordings in turn, so that every fold has some."""
  recordings = [
    recording
    for person, spans in by_person(dataset).items()
    for recording in sorted(
      PersonSplitter(dataset, person, seed).shuffle(spans),
      key=lambda spans: dataset.segments[min(spans).segment].session,
    )
  ]
  if len(recordings) < count:
    raise WipidError(
      f"{dataset.name} has {len(recordings)} recordings. Use fewer folds."
    )
  return [set().union(*recordings[fold::count]) for fold in range(count)]


def _around(
  dataset: Dataset, test: set[Span], kind: str, shows: str, seed: int
) -> Split:
  rest = {
    person: [span for span in spans if span not in test]
    for person, spans in by_person(dataset).items()
  }
  if lacking := [person for person, spans in rest.items() if not spans]:
    raise WipidError(
      f"{dataset.name} allows no folds by {kind}: each person needs two or more "
      f"{kind}s, unlike {name_some(lacking)}. Record more, or select the others."
    )
  parts = [
    PersonSplitter(dataset, person, seed).hold_out_validation(spans)
    for person, spans in rest.items()
  ]
  train, validation = (
    [s for spans in part for s in spans] for part in zip(*parts, strict=True)
  )
  split = Split(train, validation, sorted(test), kind=kind, seed=seed, shows=shows)
  return split.with_sessions(split.relate_sessions(dataset))
