"""Carries out what the page asks for: enrolling, correcting, undoing and forgetting."""

import contextlib
import queue
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from wipid_jax.base.errors import WipidError
from wipid_jax.base.wording import describe_entry
from wipid_jax.capture import Capture, concatenate
from wipid_jax.identity.gallery.enrolment import Enrolment
from wipid_jax.live.sources.senders import Delivery
from wipid_jax.live.tracking.events import Outcome, Progress, Request
from wipid_jax.live.tracking.followed_sender import FollowedSender
from wipid_jax.live.tracking.pending_enrolment import PendingEnrolment
from wipid_jax.live.tracking.watched_gallery import WatchedGallery

COUNTDOWN_S = 3.0  # To step into place, or out of the room.
_PATIENCE_S = 60.0
SHORTEST_S = 5  # Of an enrolment.
_UNDO = Request("undo")


class _Tap(NamedTuple):
  """A correction: what it enrolled, and how many packets had come by then."""

  sender: FollowedSender
  seen: int
  capture: Capture

  def is_recent(self, sender: FollowedSender | None) -> bool:
    """Whether a tap now would be about the same seconds, for the most part."""
    since, window = self.sender.windower.seen - self.seen, self.sender.windower.length
    return sender is self.sender and since < max(len(self.capture) / 2, 1.25 * window)


class PageRequests:
  """Any thread may `ask`. The rest belongs to the tracker's.

  Attributes:
    outcome: What came of the last request.
  """

  def __init__(self, watched: WatchedGallery, changed: Callable[[], None]) -> None:
    self._watched, self._changed = watched, changed
    self._requests = queue.SimpleQueue[Request]()
    self._pending: PendingEnrolment | None = None
    self._cut_short: PendingEnrolment | None = None  # Until it is kept or discarded.
    self._added: Enrolment | None = None  # While it can be undone.
    self._tap: _Tap | None = None  # If that was a correction.
    self.outcome = Outcome()

  def ask(self, request: Request) -> None:
    self._requests.put(request)

  def progress(self, now: float) -> Progress | None:
    return self._pending.progress(now) if self._pending else None

  def attend(self, sender: FollowedSender | None, now: float) -> None:
    """Takes up new requests, and ends an enrolment that is complete or starved."""
    while not self._requests.empty():
      with self._reporting():
        self._take_up(self._requests.get(), sender, now)
    pending = self._pending
    if pending and pending.is_complete:
      self._pending = None
      with self._reporting():
        self._finish(pending)
    elif pending and not pending.pieces and now - pending.heard > _PATIENCE_S:
      self.refuse("No packets came.")

  def hear(self, delivery: Delivery, now: float) -> None:
    pending = self._pending
    is_due = pending and not pending.is_complete and now >= pending.starts
    if pending and is_due and len(delivery.packets) and not delivery.old:
      pending.add(delivery, now)

  def refuse(self, reason: str) -> None:
    """Ends any enrolment that is under way."""
    if self._pending:
      text, name = f"{reason} Nothing was enrolled.", self._pending.request.name
      self._pending, self.outcome = None, Outcome(text, name=name)

  def lose_sender(self) -> None:
    """An enrolment ends with its sender, since the next may be of someone else."""
    pending = self._pending
    if not (pending and pending.pieces) or pending.is_complete:
      return
    ended = (
      f"The signal ended after {pending.seconds:.0f} of {pending.request.seconds:g} s "
      f"of {describe_entry(pending.request.name)}."
    )
    self.refuse(ended)
    if pending.seconds >= SHORTEST_S:
      keep = f"Keep the {pending.seconds:.0f} s", Request("keep")
      self._cut_short = pending
      choices = keep, ("Discard them", _UNDO)
      self.outcome = self.outcome._replace(text=ended, choices=choices)

  def forget(self, gone: Collection[str | None]) -> None:
    """Drops all that would store or name these again. Others' offers stay."""
    if self._pending and self._pending.request.name in gone:
      self._pending = None
    if gone and not (self._cut_short and self._cut_short.request.name not in gone):
      self._clear_outcome()

  def _clear_outcome(self) -> None:
    """With all that its choices would act on."""
    self.outcome = Outcome()
    self._cut_short = self._added = self._tap = None

  @contextlib.contextmanager
  def _reporting(self) -> Iterator[None]:
    """A refusal changes nothing, so the choices before it stay."""
    try:
      yield
    except (WipidError, OSError) as error:
      self.outcome = self.outcome._replace(text=str(error))

  def _take_up(
    self, request: Request, sender: FollowedSender | None, now: float
  ) -> None:
    if request.action == "undo":
      self._pending = None
      self._undo()
      self.outcome = Outcome("Nothing of that is kept.")
    elif request.action == "forget":
      self._watched.forget(request.name, request.enrolled)
      self._changed()
      if not self._cut_short:
        self._clear_outcome()
        gone = "that enrolment" if request.enrolled else "them"
        self.outcome = Outcome(f"Forgotten. Nothing of {gone} is kept in the gallery.")
    elif self._pending:
      raise WipidError("Someone is being enrolled. Wait, or cancel that first.")
    elif request.action == "keep":
      if self._cut_short:
        self._finish(self._cut_short)
    elif request.action == "correct":
      self._correct(request.name, sender)
    else:
      self._begin(request, now)

  def _begin(self, request: Request, now: float) -> None:
    gallery = self._watched.gallery
    name = gallery.spelling(request.name)
    self._clear_outcome()
    if request.action == "enrol" and name in gallery.people:
      who, extend = describe_entry(name), Request("extend", name, request.seconds)
      self.outcome = Outcome(
        f"{who} is enrolled already. For someone else, type another name.",
        ((f"Add {request.seconds:g} s to {who}", extend), ("No", _UNDO)),
      )
    else:
      self._pending = PendingEnrolment(
        request._replace(name=name), now + COUNTDOWN_S, now
      )

  def _undo(self) -> None:
    """A Cancel that comes just too late finds the enrolment stored, and removes it."""
    if self._added:
      self._watched.forget(self._added.name, self._added.time)
      self._changed()
    self._clear_outcome()

  def _finish(self, pending: PendingEnrolment) -> None:
    self._enrol(pending.request.name, pending.sender, concatenate(pending.pieces))

  def _correct(self, name: str | None, sender: FollowedSender | None) -> None:
    self._watched.gallery.index(name)  # Only someone who has agreed to be enrolled.
    if (tap := self._tap) and tap.is_recent(sender):  # The first tap was a slip.
      self._undo()
    elif sender and len(sender.last_seconds):
      tap = _Tap(sender, sender.windower.seen, sender.last_seconds)
    else:
      raise WipidError("There is no answer to correct. Wait for one, and tap again.")
    earlier = self._added.name if self._tap and self._added else name
    self._enrol(name, tap.sender.origin.name, tap.capture)
    if earlier != name:
      kept = f" The tap before stays with {describe_entry(earlier)}: Forget removes it."
      self.outcome = self.outcome._replace(text=self.outcome.text + kept)
    self._tap = tap

  def _enrol(self, name: str | None, sender: str, capture: Capture) -> None:
    added = self._watched.enrol(name, f"the signal of {sender}", capture)
    who = describe_entry(name)
    if not added:
      raise WipidError(f"Nothing was added: {who} has these packets already.")
    self._changed()
    self._clear_outcome()
    matcher = self._watched.matcher
    advice = matcher.describe_look_alikes(name) if matcher else None
    rate = capture.rate_hz
    done = f"Enrolled {who}{f' from {len(capture) / rate:.0f} s' if rate else ''}."
    self.outcome = Outcome(" ".join(filter(None, [done, advice])), (("Undo", _UNDO),))
    self._added = added
