"""What live identification tells the terminal and the page."""

import dataclasses
import enum
import time
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from wipid_jax.base.storage import Json
from wipid_jax.base.wording import as_flags

if TYPE_CHECKING:
  from wipid_jax.identity.gallery.gallery import Gallery
  from wipid_jax.identity.matching import Answer


class State(enum.StrEnum):
  NO_SIGNAL = "no signal"
  COLLECTING = "collecting"
  REFUSED = "refused"
  NAMED = "named"
  UNKNOWN = "unknown"
  EMPTY = "nobody there"


class Presence(NamedTuple):
  state: State
  person: str | None = None

  @classmethod
  def from_answer(cls, answer: "Answer") -> "Presence":
    if answer.person is not None:
      return cls(State.NAMED, answer.person)
    return cls(State.EMPTY if answer.empty else State.UNKNOWN)

  @classmethod
  def at(cls, names: tuple[str | None, ...], centroid: int | None) -> "Presence":
    """Of whoever owns one of a gallery's centroids. Without one, of a stranger."""
    if centroid is None:
      return cls(State.UNKNOWN)
    return cls(State.EMPTY if names[centroid] is None else State.NAMED, names[centroid])


@dataclasses.dataclass(frozen=True)
class Decision:
  """One window's own `answer`, and the steady verdict that is `shown` after it.

  Attributes:
    packet: How many packets of the stream had come with the window's last.
    latency_ms: From that packet's arrival to this decision.
    skipped: Windows left out since the decision before, to keep up.
  """

  shown: Presence
  answer: "Answer"
  packet: int
  latency_ms: float
  skipped: int
  time: float = dataclasses.field(default_factory=time.time)

  def to_json(self) -> Json:
    return {
      "person": self.shown.person,
      "nearest": self.answer.nearest,
      "score": self.answer.score,
      "latency_ms": round(self.latency_ms, 2),
      "state": self.shown.state,
      "window_person": self.answer.person,
      "threshold": self.answer.threshold,
      "candidates": self.answer.candidates,
      "caveat": self.answer.caveat,
      "packet": self.packet,
      "skipped": self.skipped,
      "time": self.time,
    }


@dataclasses.dataclass(frozen=True)
class Pause:
  """There is no decision to show, and why."""

  state: State
  reason: str
  time: float = dataclasses.field(default_factory=time.time, compare=False)

  def to_json(self) -> Json:
    nothing = dict.fromkeys(("person", "nearest", "score", "latency_ms"))
    return nothing | dataclasses.asdict(self) | {"reason": as_flags(self.reason)}


@dataclasses.dataclass(frozen=True)
class Notice:
  """Something that the user should know, and that changes no verdict."""

  text: str
  time: float = dataclasses.field(default_factory=time.time)


Event = Decision | Pause | Notice


@dataclasses.dataclass(frozen=True)
class Stay:
  """A visit: one verdict from a start to an end, in seconds."""

  presence: Presence
  start: float
  end: float


Action = Literal["enrol", "extend", "correct", "keep", "undo", "forget"]


class Request(NamedTuple):
  """A change that the page asks for.

  Attributes:
    action: `enrol` a new name from the next `seconds`, or `extend` a known one so.
      `correct` enrols the last seconds. `keep` takes an enrolment that was cut short.
      `undo` takes back the latest of these, finished or not. `forget` removes a name.
    name: None is the empty room.
    enrolled: For `forget`, the time of the one enrolment to remove, if not all.
  """

  action: Action
  name: str | None = None
  seconds: float = 30
  enrolled: float | None = None


class Outcome(NamedTuple):
  """What came of a request, and the requests that may follow, each with its label."""

  text: str = ""
  choices: tuple[tuple[str, Request], ...] = ()
  name: str | None = None  # Of the request.


class Progress(NamedTuple):
  """Of an enrolment: the seconds until it starts, and then the share that is done."""

  name: str | None
  wait_s: float
  share: float


@dataclasses.dataclass(frozen=True)
class View:
  """Everything on the page at one moment. Another thread may read it.

  Attributes:
    expires: When, by `time.monotonic`, the signal is lost unless more packets come.
    recent: Decisions, oldest first.
    amplitude: The packets in the window so far, `[P, A, S]`.
    count: How many packets their stretch has had.
    window_s: How long an enrolled window lasts; 0 without a clock.
    rate_hz: At which packets arrive.
    skipped: Windows left out so far, to keep up.
    stored: Whether changes to the `gallery` are saved.
    is_new: Whether all that is wrong is that nobody is enrolled.
    outcome: What came of the page's last request.
  """

  status: Decision | Pause
  expires: float
  recent: tuple[Decision, ...]
  notices: tuple[Notice, ...]
  amplitude: np.ndarray
  count: int
  window: int
  window_s: float
  rate_hz: float
  skipped: int
  gallery: "Gallery"
  stored: bool
  is_new: bool
  caveat: str | None
  enrolling: Progress | None
  outcome: Outcome
