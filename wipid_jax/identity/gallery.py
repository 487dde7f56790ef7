"""The people whom a model can name. No JAX.

Axes: G centroids, E entries (people and the empty room), N windows, D embedding.
"""

import dataclasses
import functools
import json
import time
import unicodedata
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from wipid_jax import storage
from wipid_jax.errors import WipidError
from wipid_jax.identity.enrolment import (
  Centroid,
  Enrolment,
  Summary,
  centroids_of,
  unit,
)
from wipid_jax.wording import describe_entry, name_some, printable

VERSION = 2
_ARRAYS = ("embeddings", "capture", "hashes")


def plain(name: str | None) -> str | None:
  """Equal for names that differ in case, spacing or the encoding of accents."""
  if name is None:
    return None
  visible = "".join(c for c in name if unicodedata.category(c) != "Cf")
  return " ".join(unicodedata.normalize("NFKC", visible).casefold().split())


@dataclasses.dataclass(frozen=True, eq=False)
class Gallery:
  """People's embeddings under one model. Changing it returns a copy.

  Attributes:
    model: The hash of that model's weights.
    width: D.
    setup: For one that needs no run, the shape and the profile of its captures.
  """

  model: str
  width: int
  enrolments: tuple[Enrolment, ...] = ()
  setup: Mapping[str, Any] | None = None

  @functools.cached_property
  def groups(self) -> list[Centroid]:
    """Each centroid with what it is made of."""
    return centroids_of(self.enrolments)

  @functools.cached_property
  def names(self) -> tuple[str | None, ...]:
    """Whose each centroid is. A name may repeat; None is the empty room."""
    return tuple(group.name for group in self.groups)

  @functools.cached_property
  def centroids(self) -> np.ndarray:
    """Mean embeddings, float32 `[G, D]`."""
    means = [group.mean for group in self.groups]
    return np.array(means, np.float32).reshape(-1, self.width)

  @property
  def counts(self) -> np.ndarray:
    """How many windows each centroid is the mean of, `[G]`."""
    return np.array([group.windows for group in self.groups], np.int64)

  @functools.cached_property
  def entries(self) -> tuple[str | None, ...]:
    """Each name once."""
    return tuple(dict.fromkeys(self.names))

  @property
  def people(self) -> tuple[str, ...]:
    return tuple(name for name in self.entries if name is not None)

  @functools.cached_property
  def owners(self) -> np.ndarray:
    """Each centroid's index into `entries`, `[G]`."""
    index = {name: entry for entry, name in enumerate(self.entries)}
    return np.array([index[name] for name in self.names], np.intp)

  @functools.cached_property
  def is_person(self) -> np.ndarray:
    """False for the empty room's centroids, `[G]`."""
    return np.array([name is not None for name in self.names], bool)

  def best_by_entry(self, scores: np.ndarray) -> np.ndarray:
    """From scores against the centroids, `[..., G]`, each entry's best, `[..., E]`."""
    best = np.full((*scores.shape[:-1], len(self.entries)), -np.inf, scores.dtype)
    np.maximum.at(best.T, self.owners, scores.T)
    return best

  def distances_to_others(self) -> np.ndarray:
    """Each centroid's mean distance to those of other people, `[G]`; NaN if none."""
    directions = unit(self.centroids.astype(np.float64))
    sums = np.zeros((len(self.entries), self.width))
    np.add.at(sums, self.owners, directions * self.is_person[:, None])
    others = (
      self.is_person.sum() - np.bincount(self.owners, self.is_person)[self.owners]
    )
    cosines = np.sum(directions * (sums.sum(axis=0) - sums[self.owners]), axis=1)
    return np.maximum(1 - cosines / np.where(others, others, np.nan), 0)

  def look_alikes(self, name: str | None) -> list[str | None]:
    """The entries that lie as near to this one as the own windows of either do."""
    own, directions = self.owners == self.index(name), unit(self.centroids)
    spread = np.array([group.spread for group in self.groups])
    near = 1 - directions[own] @ directions.T < np.fmax(spread[own, None], spread)
    return [self.entries[e] for e in np.unique(self.owners[near.any(axis=0) & ~own])]

  def namesakes(self, name: str | None) -> list[str]:
    """Other people whose names differ from this one in their accents at most."""

    def letters(text: str | None) -> str:
      marked = unicodedata.normalize("NFD", plain(text) or "")
      return "".join(c for c in marked if not unicodedata.combining(c))

    return [n for n in self.people if n != name and letters(n) == letters(name)]

  def find(self, name: str | None) -> int | None:
    """A name's entry, whatever its case, spacing or encoding of accents."""
    if name in self.entries:
      return self.entries.index(name)
    wanted = plain(name)
    alike = [entry for entry in self.people if plain(entry) == wanted]
    if len(alike) > 1:
      spellings = " or ".join(map(ascii, alike))
      raise WipidError(f"{name!r} may be {spellings}. Type one of these exactly.")
    return self.entries.index(alike[0]) if alike else None

  def index(self, name: str | None) -> int:
    """As `find`, for a name that must be there."""
    entry = self.find(name)
    if entry is None:
      missing = "the empty room" if name is None else repr(name)
      held = printable(name_some(self.people)) or "nobody"
      raise WipidError(f"The gallery does not hold {missing}. It holds {held}.")
    return entry

  def spelling(self, name: str | None) -> str | None:
    """The name under which `name` is, or would be, enrolled."""
    if plain(name) == "":
      raise WipidError("A person's name cannot be blank.")
    if (entry := self.find(name)) is not None:
      return self.entries[entry]
    return name and unicodedata.normalize("NFC", name.strip())

  def enrolments_of(self, name: str | None) -> list[Enrolment]:
    """Oldest first."""
    name = self.entries[self.index(name)]
    return [each for each in self.enrolments if each.name == name]

  def _with(self, *enrolments: Enrolment) -> "Gallery":
    return dataclasses.replace(self, enrolments=self.enrolments + enrolments)

  def with_people_of(self, other: "Gallery") -> "Gallery":
    """Adds those enrolments of a gallery of the same model that this one lacks."""
    other.require_model(self.model)
    held = {each.embeddings.tobytes() for each in self.enrolments}
    return self._with(
      *(
        dataclasses.replace(each, name=self.spelling(each.name))
        for each in other.enrolments
        if each.embeddings.tobytes() not in held
      )
    )

  def with_windows(self, name: str | None, embeddings: np.ndarray) -> "Gallery":
    """Adds the embeddings `[N, D]` of one capture's windows."""
    return self.with_captures(name, [("", embeddings)])

  def with_captures(
    self,
    name: str | None,
    captures: list[tuple[str, np.ndarray]],
    hashes: np.ndarray | None = None,
  ) -> "Gallery":
    """Adds one enrolment: each capture's name, and its embeddings `[N, D]`."""
    parts = [np.asarray(embeddings, np.float32) for _, embeddings in captures]
    if not parts or not all(
      part.shape[1:] == (self.width,) and len(part) and np.isfinite(part).all()
      for part in parts
    ):
      raise WipidError(
        f"Enrolling needs one or more embeddings of {self.width} finite values."
      )
    enrolment = Enrolment(
      self.spelling(name),
      np.concatenate(parts),
      np.repeat(np.arange(len(parts)), [len(part) for part in parts]),
      tuple(file for file, _ in captures),
      time.time(),
      np.zeros(0, np.uint64) if hashes is None else hashes,
    )
    return self._with(enrolment)

  def without(self, name: str | None, enrolment: int | None = None) -> "Gallery":
    """Without an entry, or one of its enrolments: 1 is the first, and -1 the last."""
    gone = self.enrolments_of(name)
    if enrolment is not None:
      if not 1 <= abs(enrolment) <= len(gone):
        raise WipidError(
          f"There is no enrolment {enrolment} of {describe_entry(gone[0].name)}. "
          f"The last is {len(gone)}."
        )
      gone = [gone[enrolment - (enrolment > 0)]]
    kept = tuple(each for each in self.enrolments if each not in gone)
    return dataclasses.replace(self, enrolments=kept)

  def require_model(self, model: str, name: object = "The gallery") -> None:
    if self.setup and self.model != model:
      raise WipidError(f"{name} needs no run. Leave out `workdir=`.")
    if self.model != model:
      raise WipidError(
        f"{name} belongs to another model, whose embeddings this one cannot compare. "
        "Use the run that it was made with, or enrol everyone in a new gallery."
      )

  @classmethod
  def open(cls, path: storage.PathLike) -> "Gallery":
    if not Path(path).exists():
      raise WipidError(f"There is no gallery at {path}. `wipid enroll` makes one.")
    if not zipfile.is_zipfile(path):
      raise WipidError(f"{path} is not a wipid gallery. Check the path.")
    with storage.opened_arrays(path) as arrays:
      about = json.loads(arrays["about"].tobytes()) if "about" in arrays else None
      storage.check_stamp(about, path, "gallery", VERSION)
      assert about
      return (_read_version_1 if about["version"] == 1 else _read)(about, arrays)

  def save(self, path: storage.PathLike) -> None:
    """Writes one file, for its owner's eyes only. See `update`."""
    about = storage.stamp("gallery", VERSION) | {
      "model": self.model,
      "setup": self.setup if self.enrolments else None,
      "enrolments": [_describe(each) for each in self.enrolments],
    }
    none = Enrolment(None, np.zeros((0, self.width), np.float32), np.zeros(0, np.int64))
    arrays: dict[str, Any] = {
      key: np.concatenate([getattr(each, key) for each in (none, *self.enrolments)])
      for key in _ARRAYS
    }
    text = np.frombuffer(json.dumps(about).encode(), np.uint8)
    with storage.atomic_file(path, gallery=True) as file:
      np.savez(file, about=text, **arrays)

  @classmethod
  def update(
    cls,
    path: storage.PathLike,
    change: Callable[["Gallery"], "Gallery"],
    new: "Gallery | None" = None,
  ) -> "Gallery":
    """Applies `change` to a stored gallery, or to `new` if there is none yet.

    Processes take turns, so that no change is lost.
    """
    storage.require_unreserved(path, gallery=True)
    if new is None or Path(path).exists():
      cls.open(path)  # A wrong path is refused before a lock file is left beside it.
    target = Path(path).resolve()
    with filelock.FileLock(target.with_name(f".{target.name}.lock"), mode=0o600):
      gallery = change(new if new and not target.exists() else cls.open(path))
      gallery.save(target)
    return gallery


def _describe(enrolment: Enrolment) -> dict[str, Any]:
  return {
    "name": enrolment.name,
    "files": enrolment.files,
    "time": enrolment.time,
    "summary": enrolment.summary and vars(enrolment.summary),
    "lengths": [len(getattr(enrolment, key)) for key in _ARRAYS],
  }


def _read(about: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Gallery:
  rows, whole = about["enrolments"], [arrays[key] for key in _ARRAYS]
  ends = np.cumsum([row["lengths"] for row in rows], axis=0).reshape(-1, len(whole)).T
  enrolments = tuple(
    Enrolment(
      row["name"],
      embeddings,
      capture,
      tuple(row["files"]),
      row["time"],
      hashes,
      row["summary"] and Summary(**row["summary"]),
    )
    for row, embeddings, capture, hashes in zip(
      rows, *map(np.split, whole, ends), strict=False
    )
  )
  return Gallery(about["model"], whole[0].shape[1], enrolments, about.get("setup"))


def _read_version_1(
  about: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> Gallery:
  """It kept only the centroids."""
  centroids = arrays["centroids"]
  summaries = map(Summary, arrays["counts"].tolist())
  enrolments = map(Enrolment.of_mean, about["names"], centroids, summaries)
  return Gallery(about["model"], centroids.shape[1], tuple(enrolments))
