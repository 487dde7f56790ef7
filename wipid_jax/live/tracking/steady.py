"""Turns each window's answer into one that does not flicker."""

import statistics

from wipid_jax.identity.visit import STEPS_PER_WINDOW
from wipid_jax.live.tracking.events import Presence


class Steady:
  """Shows the first verdict at once, and changes only on two grounds.

  Four windows in a row agree on another. The first that holds only a newcomer ends
  within 1 1/4 windows' length of the change, so the fourth ends within two.

  Or no window has backed the shown verdict for two windows' length, and the commonest
  of theirs takes over. Both count steps, so that skipping windows slows neither.
  """

  def __init__(self) -> None:
    self.shown: Presence | None = None
    self._dissent: list[tuple[int, Presence]] = []  # Since it was last backed.

  def update(self, step: int, verdict: Presence) -> Presence:
    """The verdict to show, now that the window at `step` gave `verdict`."""
    self._dissent.append((step, verdict))
    agreeing_from = step
    for earlier, other in reversed(self._dissent):
      if other != verdict:
        break
      agreeing_from = earlier
    if self.shown in (None, verdict) or step - agreeing_from >= STEPS_PER_WINDOW - 1:
      self.shown, self._dissent = verdict, []
    elif step - self._dissent[0][0] >= 2 * STEPS_PER_WINDOW - 1:
      latest_first = [other for _, other in reversed(self._dissent)]
      self.shown, self._dissent = statistics.mode(latest_first), []
    assert self.shown is not None
    return self.shown
