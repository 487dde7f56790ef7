"""Follows one sender at a time, judges its windows, and reports what happens."""

import collections
import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.base.wording import counted
from wipid_jax.capture import Capture, Tally
from wipid_jax.capture.packets import NO_CSI
from wipid_jax.identity.judging import judge_windows
from wipid_jax.live.sources import readers
from wipid_jax.live.sources.reader_thread import ReaderThread
from wipid_jax.live.sources.readers import Chunk, Source
from wipid_jax.live.sources.senders import Delivery, Senders
from wipid_jax.live.tracking.events import Decision, Event, Notice, Pause, State, View
from wipid_jax.live.tracking.followed_sender import FollowedSender
from wipid_jax.live.tracking.page_requests import PageRequests
from wipid_jax.live.tracking.watched_gallery import NOBODY, WatchedGallery
from wipid_jax.live.tracking.windower import Window

MOST_LAG_S = 0.2
_IDLE_S = 0.1
_GATHER_S = 0.004  # Decoding packets one by one would take much of a core.
_REPEAT_S = 10.0
_PREVIEW = 200
_SHORTEST_SILENCE_S = 3.0
# `log_to_file` writes 4 KB at a time, which is up to 43 packets.
_BUFFERED_PACKETS = 60
_RECENT_DECISIONS, _RECENT_NOTICES = 48, 3


class Tracker:
  """Turns chunks into events.

  Attributes:
    page_requests: Takes the page's requests.
    view: Replaced whole after every change.
    decisions: How many it has made.
    skipped: Windows that it has left out to keep up.
    left_out: What the readers could not use.
  """

  def __init__(
    self,
    watched: WatchedGallery,
    report: Callable[[Event], None],
    *,
    silence_s: float | None = None,
    every_window: bool = False,
    clock: Callable[[], float] = time.monotonic,
  ) -> None:
    """With `every_window` it skips none, however late or old: for recorded input.

    Without `silence_s`, the packet rate decides when a sender has fallen silent.
    """
    self._watched, self._report = watched, report
    self._senders = Senders(lambda: watched.reading)
    self.page_requests = PageRequests(watched, self._note_change)
    self._entries = watched.gallery.entries
    self._given_silence_s, self._every_window = silence_s, every_window
    self._clock = clock
    self._sender: FollowedSender | None = None
    self._no_signal = Pause(State.NO_SIGNAL, "Waiting for packets.")
    self._recent = collections.deque[Decision](maxlen=_RECENT_DECISIONS)
    self._notices = collections.deque[Notice](maxlen=_RECENT_NOTICES)
    self._last_said: dict[str, float] = {}
    self.decisions = self.skipped = self._newly_skipped = 0
    self.left_out = Tally()
    self.view = self._view(self._status())

  @property
  def _length(self) -> int:
    """The packets in a window. Without a model, those that the page draws."""
    model = self._watched.identifier
    return model.requirements.packets_per_window if model else _PREVIEW

  @property
  def _silence_s(self) -> float:
    stretch = self._sender and self._sender.windower.current
    rate = stretch and stretch.held.rate_hz
    usual = max(_SHORTEST_SILENCE_S, _BUFFERED_PACKETS / (rate or math.inf))
    return self._given_silence_s or usual

  def follow(self, source: Source) -> None:
    """Runs until the source ends, which only a pipe does."""
    advice = readers.describe_lack_of_csi(source)
    impatient = self._clock() + readers.PATIENCE_S
    with ReaderThread(source) as reader:
      while (chunks := reader.take(_IDLE_S)) is not None:
        rest_until = time.monotonic() + _GATHER_S
        self.receive(chunks)
        if advice and (self._sender or self._clock() > impatient):
          if not self._sender:
            self._say(advice)
          advice = ""
        time.sleep(max(rest_until - time.monotonic(), 0))

  def receive(self, chunks: Sequence[Chunk]) -> None:
    """Takes all that has arrived since the last call, which may be nothing."""
    now = self._clock()
    if self._watched.refresh():
      self._note_change()
    for delivery in self._senders.decode(chunks):
      self._deliver(delivery, now)
    self.page_requests.attend(self._sender, now)
    if self._sender and now - self._sender.heard > self._silence_s:
      self._lose(self._sender, f"has sent no packet for {self._silence_s:.3g} s")
    self._publish()

  def _note_change(self) -> None:
    before, gallery = self._entries, self._watched.gallery
    self._entries = gallery.entries
    self._notices.clear()
    if self._watched.problem or not set(before) <= set(gallery.entries):
      self._recent.clear()  # Whoever is forgotten leaves the page at once.
    self.page_requests.forget(set(before) - set(gallery.entries))
    if self._sender:
      self._sender.restart(self._length)
    if not self._watched.problem:
      people = counted(len(gallery.people), "person", "people")
      self._say(f"The gallery has changed, and holds {people}.")

  def _deliver(self, delivery: Delivery, now: float) -> None:
    name, speaks = delivery.origin.name, len(delivery.packets) or delivery.problem
    self.left_out.merge(delivery.packets.skipped)
    self.left_out.pop(NO_CSI, None)
    if speaks and not self._sender:
      self._sender = FollowedSender(delivery.origin, self._length, now)
    sender = self._sender
    if not sender:
      if delivery.packets.skipped_bytes:
        self._say(f"{name} sends bytes that hold no CSI.", topic="garbage")
    elif sender.origin != delivery.origin:
      if speaks:
        self._say(f"Ignoring {name} while another is sending.", topic="second sender")
    else:
      if speaks:
        sender.heard = now
        self._take(sender, delivery)
      if delivery.last:
        self._lose(sender, "has ended")

  def _take(self, sender: FollowedSender, delivery: Delivery) -> None:
    name = delivery.origin.name
    sender.count(delivery)
    if delivery.packets.notes != sender.notes and len(delivery.packets):
      sender.notes = delivery.packets.notes
      self._say(f"{name}: {' '.join(sender.notes)}")
    if refusal := delivery.problem or self._misfit(delivery.packets, name):
      sender.refuse(refusal)
      self.page_requests.refuse(refusal)
      self._publish()
      return
    self.page_requests.hear(delivery, sender.heard)
    first = sender.windower.seen
    windows = sender.add(delivery)
    if delivery.old and not self._every_window:
      self._say(
        f"The packets that {name} already holds are skipped, and only new "
        "ones are scored. To score a finished log, use `wipid replay` or "
        "--every_window.",
        topic="old",
      )
      return
    arrived = delivery.arrived[[window.end - 1 - first for window in windows]]
    if self.page_requests.progress(sender.heard):  # Whoever enrols is not yet known.
      sender.withdraw()
    elif not self._watched.problem:
      self._keep_up(sender, windows, arrived.tolist())
    sender.withdraw_if_outdated()

  def _misfit(self, packets: Capture, name: str) -> str | None:
    try:
      if model := self._watched.identifier:
        model.requirements.check_radio(packets, name)
    except WipidError as error:
      return str(error)
    return None

  def _keep_up(
    self, sender: FollowedSender, windows: list[Window], arrivals: list[float]
  ) -> None:
    """Judges windows in turn until one is late, and then only the newest."""
    behind = False
    for window, arrived in zip(windows, arrivals, strict=True):
      lag = 0 if self._every_window else self._clock() - arrived
      behind |= lag > MOST_LAG_S
      if lag > self._silence_s or (behind and window is not windows[-1]):
        self.skipped += 1
        self._newly_skipped += 1
        self._say("Skipping some windows, which come too fast to score.", "skipping")
      else:
        self._judge(sender, window, arrived)

  def _judge(self, sender: FollowedSender, window: Window, arrived: float) -> None:
    model, matcher = self._watched.identifier, self._watched.matcher
    assert model and matcher
    try:
      cut = model.windows(window.packets, sender.origin.name)
    except WipidError as error:
      sender.refuse(str(error))
    else:
      embedding = model.embed(cut, batch_size=1)
      answer = judge_windows(model, cut, embedding, matcher)
      _, shown = sender.settle(window, embedding[0], answer.has_signal, matcher)
      latency_ms = 1000 * (self._clock() - arrived)
      skipped, self._newly_skipped = self._newly_skipped, 0
      sender.decision = Decision(shown, answer, window.end, latency_ms, skipped)
      self._recent.append(sender.decision)
      self.decisions += 1
    self._publish()

  def _lose(self, sender: FollowedSender, cause: str) -> None:
    reason = f"{sender.origin.name} {cause}."
    if sender.refusal:
      reason += f" It was refused: {sender.refusal}"
    elif not sender.had_window:
      packets = counted(sender.windower.seen, "packet")
      reason += f" It gave {packets}, and an answer needs {self._length} with no gap."
    reason += f" So far, {self.left_out} are left out." if self.left_out else ""
    self.page_requests.lose_sender()
    self._sender, self._no_signal = None, Pause(State.NO_SIGNAL, reason)
    self._publish()

  def _say(self, text: str, topic: str | None = None) -> None:
    """Reports a notice, unless its `topic` has had one lately."""
    if topic:
      if self._clock() - self._last_said.get(topic, -math.inf) < _REPEAT_S:
        return
      self._last_said[topic] = self._clock()
    self._notices.append(Notice(text))
    self._report(self._notices[-1])

  def _status(self) -> Decision | Pause:
    sender = self._sender
    if reason := (sender and sender.refusal) or self._watched.problem:
      return Pause(State.REFUSED, reason)
    if sender and self.page_requests.progress(sender.heard):
      return Pause(State.COLLECTING, "Nobody is named during an enrolment.")
    if not sender:
      return self._no_signal
    return sender.decision or Pause(
      State.COLLECTING, f"Waiting for more packets from {sender.origin.name}."
    )

  def _publish(self) -> None:
    """Renews the view, and reports a new decision or a change of state."""
    before, status = self.view.status, self._status()
    self.view = self._view(status)
    if isinstance(status, Decision):
      news = status is not before
    elif isinstance(before, Decision) or status.state != before.state:
      news = True
    else:  # A refusal's figures move with every window.
      news = status.state == State.NO_SIGNAL and status is not before
    if news:
      self._report(status)

  def _view(self, status: Decision | Pause) -> View:
    sender, watched = self._sender, self._watched
    stretch = sender.windower.current if sender else None
    model = watched.identifier
    rate = model.profile.highest_rate_hz if model else None
    return View(
      status=status,
      expires=sender.heard + self._silence_s if sender else math.inf,
      recent=tuple(self._recent),
      notices=tuple(self._notices),
      amplitude=stretch.held.amplitude if stretch else np.zeros((0, 0, 0)),
      count=stretch.count if stretch else 0,
      window=self._length,
      window_s=model.input_shape[2] / rate if model and rate else 0,
      rate_hz=sender.rate_hz if sender else 0.0,
      skipped=self.skipped,
      gallery=watched.gallery,
      stored=watched.path is not None,
      is_new=status == Pause(State.REFUSED, NOBODY),
      caveat=watched.matcher.caveat if watched.matcher else None,
      enrolling=self.page_requests.progress(self._clock()),
      outcome=self.page_requests.outcome,
    )
