"""A few sentences on what a score shows, what it does not, and what to record.

It follows from these facts, in this order: whether the test is large enough to tell,
whether the score beats guessing, whether the logger's set-up explains it, and whether
the test is of new sessions, of the same ones, or of unknown ones.
"""

from typing import Literal, NamedTuple

import numpy as np

from wipid_jax.evaluation.closed_set import Sample
from wipid_jax.evaluation.controls import Control, Controls

_MORE_DAYS = "record everyone on three or more shared days, in a changing order"
_ABSENT = Control(np.nan)
_WHERE = {
  "new": " in a new session",
  "same": " even in the sessions trained on",
  "unknown": "",
}


class Verdict(NamedTuple):
  """`kind` is what the evidence points to."""

  kind: Literal["few", "chance", "setup", "room", "unclear", "person"]
  sentence: str


def judge(
  named: np.ndarray, sample: Sample, controls: Controls, tries: int = 1
) -> Verdict:
  """For whom the best of `tries` models names, `[N]`, or `[R, N]` with R seeds."""
  accuracy, chance = float(np.mean(named == sample.person)), sample.chance
  score = f"The accuracy of {accuracy:.2f}"
  more = f"collect more {sample.unit}s of two or more people"
  if not sample.beats_guessing(sample.person):
    return Verdict(
      "few",
      f"{score} rests on too few {sample.unit}s to show anything: with so few, even a "
      f"perfect score could be luck. To find out whether the model works, {more}.",
    )
  if not sample.beats_guessing(named, tries):
    widened = f", once it is widened for a choice among {tries} recipes"
    return Verdict(
      "chance",
      f"{score} is not shown to be better than guessing ({chance:.2f}): its interval "
      f"is not above that{widened if sample.beats_guessing(named) else ''}. So it does "
      f"not show that the model knows anyone{_WHERE[sample.sessions]}. To find out "
      f"whether it can, collect more {sample.unit}s of everyone.",
    )
  setup = controls.get("setup", _ABSENT)
  share = (setup.figure - chance) / (accuracy - chance) if setup.found else 0
  much = f"; the logger's set-up alone gives {setup.figure:.2f}"
  score += f" (chance {chance:.2f}{much if 0.5 <= share < 0.9 else ''})"
  if share >= 0.9:
    return Verdict(
      "setup",
      f"{score} shows that the recordings differ, but not that the people do, since "
      f"the logger's rate, antennas and gain alone give {setup.figure:.2f}. To find "
      "out, record everyone with one set-up, on shared days.",
    )
  if sample.sessions == "new":
    return Verdict(
      "person",
      f"{score} shows that the model does better than guessing for these people, in "
      "sessions that it never saw. Further sessions may score very differently, as "
      "the interval shows, so also test in the room and on the days of use.",
    )
  if sample.sessions == "same":
    shows = f"{score} shows that people are told apart within the sessions trained on"
    return _person_or_room(shows, controls)
  return Verdict(
    "unclear",
    f"{score} shows that people are told apart, but not whether that holds on another "
    "day. The days of some test recordings are unknown, or only some of them are new. "
    f"To find out, {_MORE_DAYS}, in a folder for each day.",
  )


def _person_or_room(shows: str, controls: Controls) -> Verdict:
  carried, session, drift = (
    controls.get(name, _ABSENT)
    for name in ("another_session", "session_from_embedding", "nearest_in_time")
  )
  knows = f"the model also tells one person's sessions apart ({session.figure:.2f})"
  check = (
    "To see how well this model does there, leave out each session in turn with "
    "`wipid compare --folds=session`"
  )
  if carried.found:
    both = f", though {knows}" if session.found else ""
    return Verdict(
      "person",
      f"{shows}. A simple control finds a signal that carries over to other sessions "
      f"({carried.figure:.2f}){both}. {check}.",
    )
  signs = [knows] if session.found else []
  if drift.found:
    signs.append(
      f"{drift.figure:.0%} of people are most like someone recorded just before or "
      f"after them (chance {drift.chance:.0%})"
    )
  if carried is not _ABSENT:
    signs.append(
      f"a classifier of mean amplitudes falls to {carried.figure:.2f} in a session "
      "left out"
    )
  if session.found or drift.found:
    reasons = ", and ".join(signs)
    return Verdict(
      "room",
      f"{shows}. The model may recognise the state of the room rather than the person, "
      f"since {reasons}. To find out, {_MORE_DAYS}.",
    )
  why = signs[0] if signs else "not everyone has two sessions to compare"
  return Verdict(
    "unclear",
    f"{shows}. The data cannot tell whether the model recognises the person or the "
    f"state of the room, since {why}. To find out, {_MORE_DAYS}.",
  )
