"""Whether a test is of the sessions that a model was fitted on."""

import collections
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from wipid_jax.data.segments import Segment, Span

# "unknown" where the data does not tell, and where the test holds some of each kind.
Sessions = Literal["same", "new", "unknown"]
SHOWS = {
  "new": "Tested on sessions in which the model never saw these people: this shows how "
  "it does on another day or in another room.",
  "same": "Tested on other packets of sessions that training saw, or within half an "
  "hour of them: this says nothing about another day or room.",
  "unknown": "Tested on other packets, maybe of sessions that training saw: this shows "
  "another day or room only if they were recorded so.",
}
_SAME_SITTING = np.timedelta64(30, "m")


def list_sittings(segments: Sequence[Segment], spans: Iterable[Span]) -> np.ndarray:
  """`[M, 3]`: each person, session's name and `Segment.minute`, which may be empty."""
  own = (segments[span.segment] for span in spans)
  rows = {(each.person, each.session, each.minute) for each in own}
  return np.array(sorted(rows), str).reshape(-1, 3)


def relate_sessions(
  tested: np.ndarray, fitted: np.ndarray, *, is_own_data: bool = True
) -> Sessions:
  """How the sittings of a test stand to the same people's fitted ones.

  Args:
    tested: As `list_sittings` gives them.
    fitted: The same. One without a person counts for everyone.
    is_own_data: Within one dataset a session's name settles it. Between two, "day1"
      may stand for two days, so their dates must agree as well.
  """
  of_person = collections.defaultdict(list)
  for person, *sitting in fitted.tolist():
    of_person[person].append(sitting)
  found: set[Sessions] = set()
  for person, *own in tested.tolist():
    alike = {_is_same(own, o, is_own_data) for o in of_person[person] + of_person[""]}
    found.add("same" if True in alike else "new" if alike == {False} else "unknown")
  return found.pop() if len(found) == 1 else "unknown"


def _is_same(one: list[str], other: list[str], is_own_data: bool) -> bool | None:
  (name, minute), (other_name, other_minute) = one, other
  # A missing clock gives no time, which is near to none.
  if (
    abs(np.datetime64(minute, "m") - np.datetime64(other_minute, "m")) <= _SAME_SITTING
  ):
    return True
  pairs = (name, other_name), (minute[:10], other_minute[:10])
  alike = [a == b for a, b in pairs if a and b][: 1 if is_own_data else 2]
  return all(alike) if alike else None
