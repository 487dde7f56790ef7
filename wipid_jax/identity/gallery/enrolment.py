"""What a gallery keeps of a person, and the centroids made from it. No JAX.

A distance is one less a cosine. Axes: N windows, D embedding, H hashes.
"""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

FEWEST_WINDOWS = 3  # With fewer, nothing tells how far a person's windows scatter.
_PAUSE_S = 8 * 3600  # A longer one, such as a night, ends a session.


def unit(vectors: np.ndarray) -> np.ndarray:
  return vectors / np.sqrt(np.sum(vectors * vectors, axis=-1, keepdims=True) + 1e-12)


def distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
  """Along the last axis. The others broadcast."""
  return np.sum((unit(a) - unit(b)) ** 2, axis=-1) / 2


def measure_spread(embeddings: np.ndarray) -> float:
  """The median distance of `[N, D]` from their mean; NaN for too few."""
  if len(embeddings) < FEWEST_WINDOWS:
    return np.nan
  return float(np.median(distance(embeddings, embeddings.mean(axis=0))))


@dataclasses.dataclass(frozen=True)
class Summary:
  """Stands for windows that were not kept.

  Attributes:
    windows: How many they were.
    spread: The median distance of a further window from their mean, if it is known.
  """

  windows: int
  spread: float | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class Enrolment:
  """The captures of one name that were added together.

  Attributes:
    name: None is the empty room.
    embeddings: Each window's, `[N, D]`; with a `summary`, only their mean, `[1, D]`.
    files: What the captures were called.
    time: When they were enrolled, in Unix seconds.
    hashes: Of a sample of their packets, as in `data.seen`, uint64 `[H]`.
    sender: The transmitter that was picked from the captures, if one was.
    overlap: How many of the windows share each packet.
    link: That of its first capture. Of a later mix, this one is kept.
    recorded: When its first capture was made, in Unix seconds, if that has a date.
  """

  name: str | None
  embeddings: np.ndarray
  files: tuple[str, ...] = ()
  time: float | None = None
  hashes: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, np.uint64))
  summary: Summary | None = None
  sender: str | None = None
  overlap: int = 1
  link: tuple[str, ...] = ()
  recorded: float | None = None

  @classmethod
  def from_mean(
    cls, name: str | None, mean: np.ndarray, summary: Summary
  ) -> "Enrolment":
    return cls(name, mean[None], summary=summary)

  @property
  def windows(self) -> int:
    return self.summary.windows if self.summary else len(self.embeddings)


@dataclasses.dataclass(frozen=True, eq=False)
class Centroid:
  """One name's enrolments of one session. The mean of two would match neither."""

  session: int
  enrolments: Sequence[Enrolment]

  @property
  def name(self) -> str | None:
    return self.enrolments[0].name

  @property
  def summary(self) -> Summary | None:
    return self.enrolments[0].summary

  @functools.cached_property
  def embeddings(self) -> np.ndarray:
    """`[N, D]`."""
    return np.concatenate([each.embeddings for each in self.enrolments])

  @property
  def windows(self) -> int:
    return sum(each.windows for each in self.enrolments)

  @property
  def separate_windows(self) -> float:
    """How many windows they would be if none overlapped."""
    return sum(each.windows / each.overlap for each in self.enrolments)


def number_sessions(moments: Sequence[float]) -> list[int]:
  """For some Unix times, the session of each, counted from the earliest."""
  ordered = np.sort(moments)
  starts = ordered[1:][np.diff(ordered) > _PAUSE_S]
  return starts.searchsorted(moments, "right").tolist()


def group_by_session(enrolments: Sequence[Enrolment]) -> list[Centroid]:
  """A centroid for each session of each name. A summary is one by itself."""
  sessions = number_sessions([each.recorded or each.time or 0 for each in enrolments])
  groups: dict[tuple[int, object], list[Enrolment]] = {}
  for session, each in zip(sessions, enrolments, strict=True):
    groups.setdefault((session, each if each.summary else each.name), []).append(each)
  return [Centroid(session, group) for (session, _), group in groups.items()]
