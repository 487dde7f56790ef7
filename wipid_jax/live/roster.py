"""Keeps a model and its matcher in step with a gallery that others may change too."""

from collections.abc import Callable, Mapping
from pathlib import Path

from wipid_jax.capture import Capture, ReadOptions
from wipid_jax.config import DEFAULT_FALSE_ACCEPT_RATE
from wipid_jax.data import Reading
from wipid_jax.errors import WipidError
from wipid_jax.identity import standalone
from wipid_jax.identity.admission import admit
from wipid_jax.identity.gallery import Gallery
from wipid_jax.identity.identifier import Identifier
from wipid_jax.identity.matching import Matcher
from wipid_jax.storage import PathLike

NOBODY = "Nobody is enrolled yet. Enrol someone on the page, or with `wipid enroll`."


class Roster:
  """Without a `run`, the gallery stands alone. Without a `path`, it is not stored.

  Attributes:
    gallery: As it is stored. One that is not stored starts with the run's people.
    identifier: The run or what was fitted to the gallery; None until there is one.
    matcher: None while there is a `problem`.
    problem: Why nobody can be named now.
    reading: How to read packets for this model.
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
    if not 0 < false_accept_rate < 1:
      raise WipidError(
        f"`false_accept_rate={false_accept_rate}` is no share, like 0.05."
      )
    self._run, self.path, self.identifier = run, path, run
    self._false_accept_rate, self._closed_set = false_accept_rate, closed_set
    self.matcher: Matcher | None = None
    self.problem: str | None = None
    self._version = self._stored_version()
    if path is None:
      self._adopt(run.gallery if run else standalone.new_gallery())
    else:
      self._adopt(self._open(path) if self._version else self._new())
    known = run.profile.reading if run else path and standalone.reading_of(path)
    self.reading = (known or Reading()).overridden(options or ReadOptions())

  def refresh(self) -> bool:
    """Reads the gallery again if it has changed, and says whether it had."""
    version = self._stored_version()
    if self.path is None or version == self._version:
      return False
    self._version = version
    try:
      self._adopt(self._open(self.path))
    except (WipidError, OSError) as error:
      self.gallery, self.matcher, self.problem = self._new(), None, str(error)
    return True

  def enrol(self, name: str | None, captures: Mapping[str, Capture]) -> None:
    if run := self._run:
      offered = [run.offer(n, run.windows(own, n)) for n, own in captures.items()]
      self._change(lambda gallery: admit(gallery, name, offered))
    else:
      reading = self.reading
      self._change(lambda g: standalone.enrolled(g, name, captures, reading=reading))

  def forget(self, name: str | None) -> None:
    self._change(lambda gallery: gallery.without(name))

  def _change(self, change: Callable[[Gallery], Gallery]) -> None:
    if (path := self.path) is None:
      self._adopt(change(self.gallery))
      return
    Gallery.update(path, lambda stored: change(self._own(stored)), self._new())
    self._version = None
    self.refresh()

  def _new(self) -> Gallery:
    return self._run.new_gallery() if self._run else standalone.new_gallery()

  def _open(self, path: PathLike) -> Gallery:
    return self._own(Gallery.open(path))

  def _own(self, gallery: Gallery) -> Gallery:
    if self._run:
      gallery.require_model(self._run.hash, self.path)
    else:
      standalone.require_standalone(gallery, self.path)
    return gallery

  def _adopt(self, gallery: Gallery) -> None:
    self.gallery = gallery
    if not gallery.people:
      self.identifier, self.matcher, self.problem = self._run, None, NOBODY
      return
    identifier = self.identifier = self._run or standalone.fitted(gallery)
    self.matcher, self.problem = (
      identifier.matcher(
        gallery if self._run else None,
        self._false_accept_rate,
        closed_set=self._closed_set,
      ),
      None,
    )
    # It compiles now, so that no packet waits for that.
    identifier.embed(identifier.example(1), batch_size=1)

  def _stored_version(self) -> tuple[int, ...] | None:
    if self.path is None:
      return None
    try:
      status = Path(self.path).stat()
    except OSError:
      return None
    return status.st_ino, status.st_size, status.st_ctime_ns
