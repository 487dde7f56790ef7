"""The one stream that is being judged, from its first packet until it stops."""

import collections

import numpy as np

from wipid_jax.capture import Capture, concatenate
from wipid_jax.data import MAX_GAP_S
from wipid_jax.identity.matching import Matcher
from wipid_jax.identity.visit import STEPS_PER_WINDOW, Visit
from wipid_jax.live.sources.readers import Origin
from wipid_jax.live.sources.senders import Delivery
from wipid_jax.live.tracking.events import Decision, Presence, State
from wipid_jax.live.tracking.steady import Steady
from wipid_jax.live.tracking.windower import Window, Windower

_RATE_SPAN_S = 2.0
_CORRECTION_S, _MOST_RECENT_WINDOWS = 10.0, 10


class FollowedSender:
  """A new sender gets a new one, so neither packets nor verdicts carry over.

  Attributes:
    heard: When its last packet arrived, by `time.monotonic`.
    decision: The one that stands, if any.
    refusal: Why the model cannot judge its latest packets, if it cannot.
    notes: Those of its reader that the user has been told.
  """

  def __init__(self, origin: Origin, length: int, heard: float) -> None:
    self.origin, self.heard = origin, heard
    self.windower = Windower(length)
    self.decision: Decision | None = None
    self.refusal: str | None = None
    self.had_window = False
    self.notes: tuple[str, ...] = ()
    self._steady, self._visit = Steady(), Visit()
    self._judged: Window | None = None
    self._recent = collections.deque[Window]()  # Since the shown verdict began.
    self._restarted = 0  # Packets before this one may be enrolled already.
    self._counts: collections.deque[tuple[float, int]] = collections.deque()

  @property
  def rate_hz(self) -> float:
    """At which packets have arrived lately; 0 until that can be told."""
    if not self._counts:
      return 0.0
    (began, before), (ended, after) = self._counts[0], self._counts[-1]
    return (after - before) / (ended - began) if ended > began else 0.0

  def count(self, delivery: Delivery) -> None:
    """For the rate, which packets that are refused have too."""
    if not delivery.old and len(delivery.packets):
      total = len(delivery.packets) + (self._counts[-1][1] if self._counts else 0)
      self._counts.append((float(delivery.arrived[-1]), total))
    while len(self._counts) > 2 and self._counts[1][0] < self.heard - _RATE_SPAN_S:
      self._counts.popleft()

  def add(self, delivery: Delivery) -> list[Window]:
    """The windows that a delivery completes."""
    windows = self.windower.add(delivery.packets)
    self.had_window |= bool(windows)
    return windows

  def restart(self, length: int) -> None:
    """For another model or gallery, whose windows have `length` packets."""
    self.withdraw()
    self.refusal = None
    if length != self.windower.length:
      self.windower = Windower(length)
    self._restarted = self.windower.seen

  def settle(
    self, window: Window, embedding: np.ndarray, has_signal: bool, matcher: Matcher
  ) -> tuple[Presence, Presence]:
    """The verdict of a window with this embedding `[D]` alone, and what to show."""
    if self._judged and self._judged.stretch != window.stretch:
      self.withdraw()
    self._judged, self.refusal = window, None
    if not has_signal:
      own = verdict = Presence(State.UNKNOWN)
    elif matcher.closed_set:
      own = verdict = Presence.from_answer(matcher.answer(embedding[None]))
    else:
      own, verdict = (
        Presence.at(matcher.gallery.names, centroid)
        for centroid in self._visit.add(matcher, embedding)
      )
    before, shown = self._steady.shown, self._steady.update(window.step, verdict)
    if shown != before:
      self._recent.clear()
    if window.end - len(window.packets) >= self._restarted:
      self._remember(window)
    return own, shown

  def _remember(self, window: Window) -> None:
    recent, now = self._recent, window.packets.time[-1]
    if not recent or window.step - recent[-1].step >= STEPS_PER_WINDOW:
      recent.append(window)
    # Without a clock, the count alone sets the bound.
    while len(recent) > _MOST_RECENT_WINDOWS or (
      len(recent) > 1 and now - recent[0].packets.time[0] > _CORRECTION_S
    ):
      recent.popleft()

  @property
  def last_seconds(self) -> Capture:
    """The latest packets for which the shown verdict has stood, in memory only."""
    return concatenate(window.packets for window in self._recent)

  def refuse(self, reason: str) -> None:
    self.withdraw()
    self.refusal = reason

  def withdraw(self) -> None:
    """Drops the verdict. The next window starts afresh."""
    self.decision, self._judged = None, None
    self._steady, self._visit = Steady(), Visit()
    self._recent.clear()

  def withdraw_if_outdated(self) -> None:
    """After a gap, or when packets have slowed to a trickle that fills no window."""
    stretch, judged = self.windower.current, self._judged
    if stretch and judged:
      age = stretch.held.time[-1] - judged.packets.time[-1]
      lifetime = max(np.ptp(judged.packets.time), MAX_GAP_S)
      if stretch.number != judged.stretch or age > lifetime:
        self.withdraw()
