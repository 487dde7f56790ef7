"""Keeps a model and its matcher in step with a gallery that others may change too."""

import dataclasses
from collections.abc import Callable

from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import PathLike, as_path
from wipid_jax.capture import Capture, ReadOptions
from wipid_jax.config import DEFAULT_FALSE_ACCEPT_RATE
from wipid_jax.data import Reading
from wipid_jax.identity import enrolling, rule
from wipid_jax.identity.gallery.enrolment import Enrolment
from wipid_jax.identity.gallery.gallery import Gallery
from wipid_jax.identity.identifier import Identifier
from wipid_jax.identity.matching import Matcher

NOBODY = "Nobody is enrolled yet. Enrol someone on the page, or with `wipid enroll`."


class WatchedGallery:
  """Without a `run`, the gallery stands alone. Without a `path`, it is not stored.

  Attributes:
    gallery: As it is stored. One that is not stored starts with the run's people.
    identifier: What embeds windows. Without a run, None until the first enrolment.
    matcher: None while there is a `problem`.
    problem: Why nobody can be named now.
  """

  def __init__(
    self,
    run: Identifier | None,
    path: PathLike | None = None,
    false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
    *,
    closed_set: bool = False,
    options: ReadOptions | None = None,
  ) -> None:
    rule.require_share(false_accept_rate)
    self._run, self.path, self.identifier = run, path, run
    self._false_accept_rate, self._closed_set = false_accept_rate, closed_set
    self.matcher: Matcher | None = None
    self.problem: str | None = None
    self._version = self._stored_version()
    new = enrolling.new_gallery(run)
    if path is not None and as_path(path).exists():
      self._adopt(Gallery.open(path, new))
    else:
      self._adopt(run.gallery if run and path is None else new)
    self._typed = options or ReadOptions()

  @property
  def reading(self) -> Reading:
    """How to read packets for the present model."""
    return enrolling.find_reading(self.identifier, self.gallery, self._typed)

  def refresh(self) -> bool:
    """Reads the gallery again if it has changed, and says whether it had."""
    version = self._stored_version()
    if self.path is None or version == self._version:
      return False
    self._version = version
    new = enrolling.new_gallery(self._run)
    try:
      self._adopt(Gallery.open(self.path, new))
    except (WipidError, OSError) as error:
      self.gallery, self.matcher, self.problem = new, None, str(error)
    return True

  def enrol(self, name: str | None, label: str, capture: Capture) -> Enrolment | None:
    """Adds a capture called `label`. None means that it was there already."""
    added: list[Enrolment] = []

    def add(gallery: Gallery) -> Gallery:
      changed = enrolling.add_captures(
        gallery, name, {label: capture}, self._run, None, self.reading
      )
      added.extend(changed.enrolments[len(gallery.enrolments) :])
      return changed

    self._change(add)
    return added[0] if added else None

  def forget(self, name: str | None, enrolled: float | None = None) -> None:
    """A name, or only its enrolment of that time, whatever has been added since."""

    def remove(gallery: Gallery) -> Gallery:
      own = gallery.enrolments_of(name)
      gone = [each for each in own if enrolled in (None, each.time)]
      kept = tuple(each for each in gallery.enrolments if each not in gone)
      return dataclasses.replace(gallery, enrolments=kept)

    self._change(remove)

  def _change(self, change: Callable[[Gallery], Gallery]) -> None:
    if self.path is None:
      self._adopt(change(self.gallery))
      return
    Gallery.update(self.path, change, enrolling.new_gallery(self._run))
    self._version = None
    self.refresh()

  def _adopt(self, gallery: Gallery) -> None:
    identifier = enrolling.find_model(gallery, self._run)
    self.gallery, self.identifier = gallery, identifier
    if not (identifier and gallery.people):
      self.matcher, self.problem = None, NOBODY
      return
    self.matcher = identifier.matcher(
      gallery, self._false_accept_rate, closed_set=self._closed_set
    )
    self.problem = None
    # It compiles now, so that no packet waits for that.
    identifier.embed(identifier.requirements.example(1), batch_size=1)

  def _stored_version(self) -> tuple[int, ...] | None:
    if self.path is None:
      return None
    try:
      status = as_path(self.path).stat()
    except OSError:
      return None
    return status.st_ino, status.st_size, status.st_ctime_ns
