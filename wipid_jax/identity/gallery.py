"""The people whom a model can name.

Axes: G centroids, E entries (people and the empty room), N windows, D embedding.
"""

import dataclasses
import functools
import itertools
import json
import unicodedata
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

import filelock
import numpy as np

from wipid_jax import storage
from wipid_jax.errors import WipidError
from wipid_jax.wording import name_some, printable

VERSION = 1
# Windows at a lower cosine to an entry's centroids get their own. A mean of two days
# on which the room differed would match neither.
_SAME_CONDITIONS = 0.7


@dataclasses.dataclass(frozen=True, eq=False)
class Gallery:
  """People's mean embeddings under one model. Changing it returns a copy.

  Attributes:
    model: The hash of that model's weights.
    names: Whose each centroid is. A name may repeat; None is the empty room.
    centroids: float32 `[G, D]`.
    counts: How many windows each centroid is the mean of, `[G]`.
  """

  model: str
  names: tuple[str | None, ...]
  centroids: np.ndarray
  counts: np.ndarray

  @classmethod
  def of(
    cls, model: str, names: Sequence[str], embeddings: np.ndarray, person: np.ndarray
  ) -> "Gallery":
    """From embeddings `[N, D]`, and each one's index `[N]` into `names`."""
    present, counts = np.unique(person, return_counts=True)
    centroids = np.stack([embeddings[person == own].mean(axis=0) for own in present])
    return cls(model, tuple(names[own] for own in present), centroids, counts)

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

  def best_by_entry(self, scores: np.ndarray) -> np.ndarray:
    """From scores against the centroids, `[..., G]`, each entry's best, `[..., E]`."""
    best = np.full((*scores.shape[:-1], len(self.entries)), -np.inf, scores.dtype)
    np.maximum.at(best.T, self.owners, scores.T)
    return best

  def find(self, name: str | None) -> int | None:
    """A name's entry. Accents match whether they were typed composed or not."""
    spellings = [n and unicodedata.normalize("NFC", n) for n in (*self.entries, name)]
    entry = spellings.index(spellings[-1])
    return entry if entry < len(self.entries) else None

  def index(self, name: str | None) -> int:
    """As `find`, for a name that must be there."""
    entry = self.find(name)
    if entry is None:
      missing = "the empty room" if name is None else repr(name)
      held = printable(name_some(self.people)) or "nobody"
      raise WipidError(f"The gallery does not hold {missing}. It holds {held}.")
    return entry

  def with_windows(self, name: str | None, embeddings: np.ndarray) -> "Gallery":
    """Adds windows `[N, D]` to a like centroid of that name, or as a new centroid."""
    if name is not None and not name.strip():
      raise WipidError("A person's name cannot be blank.")
    if not len(embeddings) or not np.isfinite(embeddings).all():
      raise WipidError("Enrolling needs one or more windows of finite values.")
    total, count, rest = embeddings.sum(axis=0), len(embeddings), self
    if (entry := self.find(name)) is not None:
      name = self.entries[entry]
      lengths = np.linalg.norm(self.centroids, axis=1) * np.linalg.norm(total)
      alike = (self.owners == entry) * (self.centroids @ total) / (lengths + 1e-12)
      if alike[row := alike.argmax()] > _SAME_CONDITIONS:
        total = total + self.centroids[row] * self.counts[row]
        count = count + self.counts[row]
        rest = self._only(np.arange(len(self.names)) != row)
    centroids = np.vstack([rest.centroids, total / count], dtype=np.float32)
    return Gallery(
      self.model, (*rest.names, name), centroids, np.append(rest.counts, count)
    )

  def without(self, name: str | None) -> "Gallery":
    return self._only(self.owners != self.index(name))

  def _only(self, kept: np.ndarray) -> "Gallery":
    names = tuple(itertools.compress(self.names, kept))
    return Gallery(self.model, names, self.centroids[kept], self.counts[kept])

  def require_model(self, model: str, name: object = "The gallery") -> None:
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
    with storage.damage_reported(path), np.load(path) as arrays:
      about = json.loads(arrays["about"].tobytes()) if "about" in arrays else None
      storage.check_stamp(about, path, "gallery", VERSION)
      assert about
      return cls(
        about["model"], tuple(about["names"]), arrays["centroids"], arrays["counts"]
      )

  def save(self, path: storage.PathLike) -> None:
    """Writes one file, for its owner's eyes only. See `update`."""
    about = storage.stamp("gallery", VERSION) | {
      "model": self.model,
      "names": self.names,
    }
    text = np.frombuffer(json.dumps(about).encode(), np.uint8)
    with storage.atomic_file(path) as file:
      np.savez(file, about=text, centroids=self.centroids, counts=self.counts)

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
    storage.require_unreserved(path)
    if new is None or Path(path).exists():
      cls.open(path)  # A wrong path is refused before a lock file is left beside it.
    target = Path(path).resolve()
    with filelock.FileLock(target.with_name(f".{target.name}.lock"), mode=0o600):
      gallery = change(new if new and not target.exists() else cls.open(path))
      gallery.save(target)
    return gallery
