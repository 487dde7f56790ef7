"""Keeps a matcher in step with a gallery that `enroll` and `forget` change."""

from pathlib import Path

from wipid_jax.config import DEFAULT_FALSE_ACCEPT_RATE
from wipid_jax.errors import WipidError
from wipid_jax.identity.identifier import Identifier
from wipid_jax.identity.matching import Matcher
from wipid_jax.storage import PathLike


class Roster:
  """Without a `path`, the people of the training run.

  Attributes:
    problem: Why the stored gallery cannot be used now. `matcher` is then out of date,
      and may hold someone who asked to be forgotten.
  """

  def __init__(
    self,
    identifier: Identifier,
    path: PathLike | None = None,
    false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
    *,
    closed_set: bool = False,
  ) -> None:
    self._identifier, self._path = identifier, path
    self._false_accept_rate, self._closed_set = false_accept_rate, closed_set
    self._version = self._stored_version()
    self.matcher = self._load()
    self.problem: str | None = None

  def refresh(self) -> bool:
    """Reads the gallery again if it has changed, and says whether it had."""
    version = self._stored_version()
    if version == self._version:
      return False
    self._version = version
    try:
      self.matcher, self.problem = self._load(), None
    except (WipidError, OSError) as error:
      self.problem = str(error)
    return True

  def _load(self) -> Matcher:
    gallery = self._identifier.open_gallery(self._path)
    return self._identifier.matcher(
      gallery, self._false_accept_rate, closed_set=self._closed_set
    )

  def _stored_version(self) -> tuple[int, ...] | None:
    if self._path is None:
      return None
    try:
      status = Path(self._path).stat()
    except OSError:
      return None
    return status.st_ino, status.st_size, status.st_ctime_ns
