"""The people whom a model can name. No JAX.

Axes: G centroids, E entries (people and the empty room), N windows, D embedding.
"""

import dataclasses
import functools
import time
import unicodedata
from collections.abc import Callable
from typing import Any

import filelock
import numpy as np

from wipid_jax.base import storage
from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import Json
from wipid_jax.base.table import Cell, Table
from wipid_jax.base.wording import counted, describe_entry, name_some, printable
from wipid_jax.identity.gallery import gallery_file
from wipid_jax.identity.gallery.enrolment import Centroid, Enrolment, group_by_session

_MOST_SHOWN = 12


def plain(name: str | None) -> str | None:
  """Equal for names that differ in case, spacing or the encoding of accents."""
  if name is None:
    return None
  visible = "".join(c for c in name if unicodedata.category(c) != "Cf")
  return " ".join(unicodedata.normalize("NFKC", visible).casefold().split())


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Gallery:
  """People's embeddings under one model. Changing it returns a copy.

  Attributes:
    model: The hash of that model's weights, or "standalone" without a run.
    width: D.
    enrolments: Oldest first.
    setup: Without a run, the shape and the profile of its captures.
  """

  model: str
  width: int
  enrolments: tuple[Enrolment, ...] = ()
  setup: Json | None = None

  def __repr__(self) -> str:
    people = counted(len(self.people), "person", "people")
    return f"Gallery({people}: {printable(name_some(self.people, 6))})"

  def _repr_html_(self) -> str:
    rows: list[list[Cell]] = []
    for name in self.entries:
      own = self.enrolments_of(name)
      rows.append([describe_entry(name), len(own), sum(each.windows for each in own)])
    title = f"A gallery of {counted(len(self.people), 'person', 'people')}"
    if len(rows) > _MOST_SHOWN:
      title += f"; the first {_MOST_SHOWN}"
    header = "Name", "Enrolments", "Windows"
    return Table("gallery", title, header, rows[:_MOST_SHOWN]).as_html()

  @property
  def needs_run(self) -> bool:
    """Whether its embeddings are those of a trained model."""
    return self.model != gallery_file.NO_RUN

  @functools.cached_property
  def groups(self) -> list[Centroid]:
    """Each centroid with what it is made of."""
    return group_by_session(self.enrolments)

  @functools.cached_property
  def names(self) -> tuple[str | None, ...]:
    """The person of each centroid. A name may repeat; None is the empty room."""
    return tuple(group.name for group in self.groups)

  @functools.cached_property
  def centroids(self) -> np.ndarray:
    """Mean embeddings, float32 `[G, D]`."""
    means = [group.embeddings.mean(axis=0, dtype=float) for group in self.groups]
    return np.array(means, np.float32).reshape(-1, self.width)

  @property
  def counts(self) -> np.ndarray:
    """How many windows each centroid is the mean of, `[G]`."""
    return np.array([group.windows for group in self.groups], np.int64)

  @functools.cached_property
  def sessions(self) -> np.ndarray:
    """Each centroid's session, `[G]`. A later one has a higher number."""
    return np.array([group.session for group in self.groups], np.int64)

  @functools.cached_property
  def entries(self) -> tuple[str | None, ...]:
    """Each name once."""
    return tuple(dict.fromkeys(self.names))

  @property
  def people(self) -> tuple[str, ...]:
    """Each name once, without the empty room."""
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
    if plain(name) in ("unknown", "nobody there", "no signal", "the empty room"):
      raise WipidError(f"{name!r} is an answer, so it cannot be a name. Type another.")
    return name and unicodedata.normalize("NFC", name.strip())

  def enrolments_of(self, name: str | None) -> list[Enrolment]:
    """Oldest first."""
    name = self.entries[self.index(name)]
    return [each for each in self.enrolments if each.name == name]

  def with_people_of(self, other: "Gallery") -> "Gallery":
    """Adds those enrolments of a gallery of the same model that this one lacks."""
    other.require_model_of(self)
    held = {each.embeddings.tobytes() for each in self.enrolments}
    added = tuple(
      dataclasses.replace(each, name=self.spelling(each.name))
      for each in other.enrolments
      if each.embeddings.tobytes() not in held
    )
    return dataclasses.replace(self, enrolments=self.enrolments + added)

  @property
  def links(self) -> tuple[str, ...]:
    """The links and transmitters that its captures came by, where they named them."""
    return tuple(dict.fromkeys(name for each in self.enrolments for name in each.link))

  def with_windows(
    self, name: str | None, embeddings: np.ndarray, **about: Any
  ) -> "Gallery":
    """Adds one enrolment.

    Args:
      name: The person, or None for the empty room.
      embeddings: Of its windows, `[N, D]`.
      **about: Further fields of the `Enrolment`. Its `time` is now by default.
    """
    rows = np.asarray(embeddings, np.float32)
    if not (rows.shape[1:] == (self.width,) and len(rows) and np.isfinite(rows).all()):
      raise WipidError(
        f"Enrolling needs embeddings of {self.width} finite values, as `embed` gives."
      )
    about.setdefault("time", time.time())
    enrolment = Enrolment(self.spelling(name), rows, **about)
    return dataclasses.replace(self, enrolments=(*self.enrolments, enrolment))

  def without(self, name: str | None, enrolment: int | None = None) -> "Gallery":
    """Removes a person, or one of their enrolments.

    Args:
      name: The person, or None for the empty room.
      enrolment: Only this one of theirs: 1 is the first, and -1 the last.

    Returns:
      A changed copy.
    """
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

  def require_model_of(self, other: "Gallery", name: object = "The gallery") -> None:
    """Refuses this gallery, called `name`, unless the two can share embeddings."""
    if self.needs_run and not other.needs_run:
      raise WipidError(f"{name} was made with a run. Give that run as `workdir=`.")
    if other.needs_run and not self.needs_run:
      raise WipidError(f"{name} needs no run. Leave out `workdir=`.")
    setups_differ = self.setup and other.setup and self.setup != other.setup
    if self.model != other.model or setups_differ:
      raise WipidError(
        f"{name} belongs to another model, whose embeddings this one cannot compare. "
        "Use the one that it was made with, or enrol everyone in a new gallery."
      )

  @classmethod
  def open(cls, path: storage.PathLike, like: "Gallery | None" = None) -> "Gallery":
    """Reads a stored gallery.

    Args:
      path: Its file.
      like: If given, a gallery of another model than this one's is refused.
    """
    gallery = cls(*gallery_file.read(path))
    if like:
      gallery.require_model_of(like, path)
    return gallery

  def save(self, path: storage.PathLike) -> None:
    """Writes one file, which only its owner can read.

    Args:
      path: Any gallery there is replaced. To add to one, use `update`.
    """
    setup = self.setup if self.enrolments else None
    gallery_file.write(path, (self.model, self.width, self.enrolments, setup))

  @classmethod
  def update(
    cls,
    path: storage.PathLike,
    change: Callable[["Gallery"], "Gallery"],
    new: "Gallery | None" = None,
  ) -> "Gallery":
    """Applies `change` to a stored gallery. Processes take turns, so none is lost.

    Args:
      path: The gallery's file.
      change: From the gallery to what it shall become.
      new: What to start from if there is no file yet, or nobody in it. A gallery of
        another model is then refused.
    """

    def read() -> Gallery:
      if new and not storage.as_path(path).exists():
        return new
      stored = cls.open(path, new)
      return new if new and not stored.enrolments else stored

    storage.require_unreserved(path, gallery=True)
    target = storage.as_path(path).resolve()
    storage.delete_abandoned_drafts(target.parent)  # Even if `change` then fails.
    read()  # A wrong path is refused before a lock file is left beside it.
    with filelock.FileLock(target.with_name(f".{target.name}.lock"), mode=0o600):
      gallery = change(read())
      gallery.save(target)
    return gallery
