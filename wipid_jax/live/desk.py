"""Carries out what the page asks for: enrolling from live packets, and forgetting."""

import dataclasses
import queue
from collections.abc import Callable

import numpy as np

from wipid_jax.capture import Capture, concatenate
from wipid_jax.data.windows import MAX_GAP_S, unbroken_stretches
from wipid_jax.errors import WipidError
from wipid_jax.live.events import Progress, Request
from wipid_jax.live.roster import Roster
from wipid_jax.live.senders import Delivery
from wipid_jax.live.sources import Stream
from wipid_jax.wording import describe_entry, name_some

COUNTDOWN_S = 3.0  # To step into place, or out of the room.
_PATIENCE_S = 60.0
_FEWEST_PACKETS = 100


@dataclasses.dataclass
class _Sitting:
  """One enrolment under way. `seconds` counts the packets' own time."""

  request: Request
  starts: float
  heard: float
  pieces: dict[Stream, list[Capture]] = dataclasses.field(default_factory=dict)
  seconds: float = 0.0

  def add(self, delivery: Delivery, now: float) -> None:
    pieces = self.pieces.setdefault(delivery.stream, [])
    times = np.r_[pieces[-1].time[-1:] if pieces else [], delivery.packets.time]
    steps = (
      np.diff(times) if times.any() else np.array([now - self.heard] * len(pieces[:1]))
    )
    self.seconds += float(steps[steps <= MAX_GAP_S].sum())
    pieces.append(delivery.packets)
    self.heard = now

  def captures(self, window: int) -> dict[str, Capture]:
    """A stretch of packets each, without the scraps that a pause or the end left."""
    found = [
      capture[packets]
      for capture in map(concatenate, self.pieces.values())
      for packets in unbroken_stretches(capture.time, capture.bandwidth)
    ]
    longest = max(found, key=len)
    enough = window or max(len(longest) / 3, _FEWEST_PACKETS)
    kept = [
      each
      for each in found
      if each is longest
      or (len(each) >= enough and each.bandwidth[0] == longest.bandwidth[0])
    ]
    return {f"live capture {n}": each for n, each in enumerate(kept, 1)}


class Desk:
  """Any thread may `ask`. The rest belongs to the tracker's.

  Attributes:
    outcome: What came of the last request, in words for the page.
  """

  def __init__(self, roster: Roster, changed: Callable[[], None]) -> None:
    self._roster, self._changed = roster, changed
    self._requests = queue.SimpleQueue[Request]()
    self._sitting: _Sitting | None = None
    self.outcome = ""

  def ask(self, request: Request) -> None:
    self._requests.put(request)

  def progress(self, now: float) -> Progress | None:
    if not (sitting := self._sitting):
      return None
    share = sitting.seconds / sitting.request.seconds
    return Progress(sitting.request.name, max(sitting.starts - now, 0), min(share, 1))

  def attend(self, now: float) -> None:
    """Takes up new requests, and ends an enrolment that is complete or starved."""
    try:
      while not self._requests.empty():
        self._take_up(self._requests.get(), now)
      if (sitting := self._sitting) and sitting.seconds >= sitting.request.seconds:
        self._sitting = None
        self._enrol(sitting)
      elif sitting and now - sitting.heard > _PATIENCE_S:
        self._sitting, self.outcome = None, "No packets came, so nobody was enrolled."
    except (WipidError, OSError) as error:
      self.outcome = str(error)

  def hear(self, delivery: Delivery, now: float) -> None:
    sitting = self._sitting
    if sitting and now >= sitting.starts and len(delivery.packets) and not delivery.old:
      sitting.add(delivery, now)

  def _take_up(self, request: Request, now: float) -> None:
    self.outcome = ""
    if request.action == "cancel":
      self._sitting = None
    elif request.action == "forget":
      self._roster.forget(request.name)
      self.outcome = "Forgotten. Nothing of them is kept in the gallery."
      self._changed()
    elif self._sitting:
      raise WipidError("Someone else is being enrolled. Wait, or cancel that first.")
    else:
      name = self._roster.gallery.spelling(request.name)
      self._sitting = _Sitting(request._replace(name=name), now + COUNTDOWN_S, now)

  def _enrol(self, sitting: _Sitting) -> None:
    roster, name = self._roster, sitting.request.name
    model = roster.identifier
    window = model.packets_per_window if model else 0
    roster.enrol(name, sitting.captures(window))
    self.outcome = f"Enrolled {describe_entry(name)}."
    if roster.matcher and (alike := roster.matcher.gallery.look_alikes(name)):
      self.outcome += f" Hard to tell from {name_some(map(describe_entry, alike))}."
    self._changed()
