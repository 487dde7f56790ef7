"""One sentence on what a score shows, what it does not, and what to record."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from wipid_jax.evaluation.closed_set import Sample
from wipid_jax.evaluation.controls import Control

_MORE_DAYS = "record everyone on three or more shared days, in a changing order"
_ABSENT = Control(np.nan)


class Verdict(NamedTuple):
  """`kind` is what the evidence points to."""

  kind: Literal["chance", "setup", "sitting", "unclear", "person"]
  sentence: str


def judge(
  hit: np.ndarray, sample: Sample, people: int, controls: Mapping[str, Control]
) -> Verdict:
  """For hits `[N]` or `[R, N]` in a test among so many `people`."""
  accuracy, chance = float(hit.mean()), 1 / people
  score = f"The accuracy of {accuracy:.2f}"
  if not sample.beats(hit, chance):
    return _luck(score, chance, sample, above=accuracy > chance)
  setup = controls.get("setup", _ABSENT)
  share = (setup.figure - chance) / (accuracy - chance) if setup.found else 0
  much = f"; the logger's set-up alone {setup.figure:.2f}" if 0.5 <= share < 0.9 else ""
  score += f" (chance {chance:.2f}{much})"
  if share >= 0.9:
    return Verdict(
      "setup",
      f"{score} shows that the recordings differ, but not that the people do, since "
      f"the logger's rate, antennas, gain and duration alone give {setup.figure:.2f}; "
      "to find out, record everyone with one set-up, for equally long, on shared days.",
    )
  if sample.new_sessions:
    return Verdict(
      "person",
      f"{score} shows that the model knows these people in sessions that it never saw, "
      "but not in conditions unlike those; to find out, record in the room and on the "
      "days of use.",
    )
  return _same_sessions(score, controls)


def _luck(score: str, chance: float, sample: Sample, *, above: bool) -> Verdict:
  where = "in a new session" if sample.new_sessions else "even in the same session"
  trials = "sessions" if sample.new_sessions else "recordings"
  luck = ", within the luck of so small a test" if above else ""
  return Verdict(
    "chance",
    f"{score} is no better than chance ({chance:.2f}){luck}, so it does not show that "
    f"the model knows anyone {where}; to find out whether it can, record more {trials} "
    "of everyone.",
  )


def _same_sessions(score: str, controls: Mapping[str, Control]) -> Verdict:
  shows = f"{score} shows that people are told apart within the sessions trained on"
  carried, session, drift = (
    controls.get(name, _ABSENT)
    for name in ("another_session", "session_from_embedding", "nearest_in_time")
  )
  knows = f"it also tells one person's sessions apart ({session.figure:.2f})"
  check = (
    "to find out, leave out each session in turn with `wipid compare --folds=session`"
  )
  if carried.found:
    both = f", though {knows}" if session.found else ""
    return Verdict(
      "person",
      f"{shows}, by a signal that carries over to other sessions ({carried.figure:.2f})"
      f"{both}, but not how well this model does there; {check}.",
    )
  signs = [knows] if session.found else []
  if drift.found:
    signs.append(
      f"{drift.figure:.0%} of people are most like someone recorded just before or "
      f"after them (chance {drift.chance:.0%})"
    )
  if carried is not _ABSENT:
    signs.append(
      f"the mean profile falls to {carried.figure:.2f} in a session left out"
    )
  if session.found or drift.found:
    return Verdict(
      "sitting",
      f"{shows}, but not that the model knows the person rather than the sitting, "
      f"since {' and '.join(signs)}; to find out, {_MORE_DAYS}.",
    )
  why = signs[0] if signs else "not everyone has two sessions to compare"
  return Verdict(
    "unclear",
    f"{shows}, but not whether the model knows the person or the sitting, since {why}; "
    f"to find out, {_MORE_DAYS}.",
  )
