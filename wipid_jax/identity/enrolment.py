"""What a gallery keeps of a person, and how far their windows scatter. No JAX.

A distance is one less a cosine. Axes: N windows, D embedding, H hashes.
"""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

FEWEST_WINDOWS = 3  # With fewer, nothing tells how far a person's windows scatter.


def unit(vectors: np.ndarray) -> np.ndarray:
  return vectors / np.sqrt(np.sum(vectors * vectors, axis=-1, keepdims=True) + 1e-12)


def distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
  """Along the last axis. The others broadcast."""
  return np.sum((unit(a) - unit(b)) ** 2, axis=-1) / 2


def spread_of(embeddings: np.ndarray, capture: np.ndarray) -> float:
  """The median distance that a further window would have from the mean of `[N, D]`.

  Each capture of `capture` `[N]` is left out in turn or, if there is only one, each
  window.
  """
  _, group = np.unique(capture, return_inverse=True)
  if not group.any():
    others, count = embeddings.sum(axis=0) - embeddings, len(embeddings)
    return float(np.median(distance(embeddings, others))) * (1 - 1 / count**2)
  sums = np.zeros((group.max() + 1, embeddings.shape[1]))
  np.add.at(sums, group, embeddings)
  return float(np.median(distance(embeddings, sums.sum(axis=0) - sums[group])))


@dataclasses.dataclass(frozen=True)
class Summary:
  """Stands for windows that were not kept.

  Attributes:
    spread: As `spread_of` gives it; None where unknown.
    measured_on: How many windows it was measured on.
  """

  windows: int
  spread: float | None = None
  measured_on: int = 0


@dataclasses.dataclass(frozen=True, eq=False)
class Enrolment:
  """The captures of one name that were added together.

  Attributes:
    name: None is the empty room.
    embeddings: Each window's, `[N, D]`; with a `summary`, only their mean, `[1, D]`.
    capture: Each row's index into `files`, `[N]`.
    files: What the captures were called.
    time: When they were enrolled, in Unix seconds.
    hashes: Of a sample of their packets, as in `data.seen`, uint64 `[H]`.
  """

  name: str | None
  embeddings: np.ndarray
  capture: np.ndarray
  files: tuple[str, ...] = ()
  time: float | None = None
  hashes: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, np.uint64))
  summary: Summary | None = None

  @classmethod
  def of_mean(cls, name: str | None, mean: np.ndarray, summary: Summary) -> "Enrolment":
    return cls(name, mean[None], np.zeros(1, np.int64), summary=summary)

  @property
  def windows(self) -> int:
    return self.summary.windows if self.summary else len(self.embeddings)


@dataclasses.dataclass(frozen=True, eq=False)
class Centroid:
  """Enrolments of one name under like conditions.

  Attributes:
    spread: As `spread_of` gives it; NaN where unknown.
    measured_on: How many windows it was measured on.
    lone: Whether they are of one capture, and so hide what stepping away changes.
  """

  enrolments: tuple[Enrolment, ...]
  mean: np.ndarray
  windows: int
  spread: float = np.nan
  measured_on: int = 0
  lone: bool = False

  @property
  def name(self) -> str | None:
    return self.enrolments[0].name

  @property
  def is_summary(self) -> bool:
    return self.enrolments[0].summary is not None

  @classmethod
  def of(cls, enrolments: Sequence[Enrolment]) -> "Centroid":
    """One that is only a summary must come alone."""
    rows = np.concatenate([each.embeddings for each in enrolments])
    centroid = functools.partial(cls, tuple(enrolments), rows.mean(axis=0))
    if summary := enrolments[0].summary:
      spread = np.nan if summary.spread is None else summary.spread
      return centroid(summary.windows, spread, summary.measured_on)
    if len(rows) < FEWEST_WINDOWS:
      return centroid(len(rows))
    capture = np.concatenate(
      [each.capture * len(enrolments) + index for index, each in enumerate(enrolments)]
    )
    lone = len(np.unique(capture)) == 1
    return centroid(len(rows), spread_of(rows, capture), len(rows), lone)

  def joins(self, other: "Centroid") -> bool:
    """Whether the two may share a mean. One of two unlike days would match neither."""
    if self.is_summary or other.is_summary:
      return False
    reach = 2 * np.fmax(self.spread, other.spread)
    return not distance(self.mean, other.mean) > reach  # So too where it is unknown.


def centroids_of(enrolments: Sequence[Enrolment]) -> list[Centroid]:
  """Each enrolment joins the nearest like centroid of its name, or starts one."""
  by_name: dict[str | None, list[Centroid]] = {}
  for enrolment in enrolments:
    own, new = by_name.setdefault(enrolment.name, []), Centroid.of([enrolment])
    if alike := [centroid for centroid in own if centroid.joins(new)]:
      nearest = min(alike, key=lambda old: distance(old.mean, new.mean).item())
      own[own.index(nearest)] = Centroid.of([*nearest.enrolments, enrolment])
    else:
      own.append(new)
  return [centroid for own in by_name.values() for centroid in own]
