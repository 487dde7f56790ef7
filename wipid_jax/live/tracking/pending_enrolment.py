"""The packets of one enrolment from the page, as they come."""

import dataclasses

import numpy as np

from wipid_jax.capture import Capture
from wipid_jax.data.windows import MAX_GAP_S
from wipid_jax.live.sources.senders import Delivery
from wipid_jax.live.tracking.events import Progress, Request


@dataclasses.dataclass
class PendingEnrolment:
  """One enrolment under way. All of its packets are of one sender.

  Attributes:
    starts: When its countdown ends, by `time.monotonic`.
    heard: When its last packet came, or else when it was asked for.
    seconds: How much has come, by the packets' own clock.
  """

  request: Request
  starts: float
  heard: float
  pieces: list[Capture] = dataclasses.field(default_factory=list)
  sender: str = ""
  seconds: float = 0.0

  @property
  def is_complete(self) -> bool:
    return self.seconds >= self.request.seconds

  def progress(self, now: float) -> Progress:
    share = min(self.seconds / self.request.seconds, 1)
    return Progress(self.request.name, max(self.starts - now, 0), share)

  def add(self, delivery: Delivery, now: float) -> None:
    last_time = self.pieces[-1].time[-1:] if self.pieces else np.zeros(0)
    times = np.r_[last_time, delivery.packets.time]
    has_clock = times.any()
    steps = np.diff(times) if has_clock else np.full(len(last_time), now - self.heard)
    self.seconds += float(steps[steps <= MAX_GAP_S].sum())
    self.pieces.append(delivery.packets)
    self.sender, self.heard = delivery.origin.name, now
