"""Files that appear whole or not at all, and say what they are."""

import contextlib
import json
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from wipid_jax.errors import WipidError

PathLike = str | os.PathLike[str]


def _draft_prefix(path: Path) -> str:
  # A hash, since the name itself may be as long as a name can be.
  return f".wipid-draft-{zlib.crc32(os.fsencode(path.name)):08x}-"


def _draft_beside(path: Path) -> Path:
  path.parent.mkdir(parents=True, exist_ok=True)
  return path.with_name(_draft_prefix(path) + secrets.token_hex(4))


def remove_drafts(path: Path) -> None:
  """Deletes what killed writers of `path` left. The caller must be its only writer."""
  for draft in path.parent.glob(f"{_draft_prefix(path)}*"):
    if draft.is_dir():
      shutil.rmtree(draft)
    else:
      draft.unlink()


@contextlib.contextmanager
def atomic_file(path: PathLike, *, private: bool = False) -> Iterator[IO[bytes]]:
  """Yields a binary file that replaces `path` once the block ends without error."""
  target = Path(path).resolve()
  draft = _draft_beside(target)
  mode = 0o600 if private else 0o666
  try:
    with open(draft, "xb", opener=lambda p, flags: os.open(p, flags, mode)) as file:
      yield file
      file.flush()
      os.fsync(file.fileno())
    draft.replace(target)
  finally:
    draft.unlink(missing_ok=True)


@contextlib.contextmanager
def atomic_folder(path: PathLike) -> Iterator[Path]:
  """Yields a folder that becomes `path`, which must be new or empty, at the end."""
  require_vacant(path)
  target = Path(path).resolve()
  # A mount point cannot be replaced, and a shell would be left in a deleted folder.
  if target == Path.cwd() or os.path.ismount(target):
    raise WipidError(
      f"{path} is the current folder or a mount point. Name a new folder inside it."
    )
  draft = _draft_beside(target)
  draft.mkdir()
  try:
    yield draft
    draft.replace(target)
  finally:
    shutil.rmtree(draft, ignore_errors=True)


def require_vacant(path: PathLike) -> None:
  """Refuses a path that holds anything: a file, or a folder that is not empty."""
  path = Path(path)
  if path.exists() and (not path.is_dir() or any(path.iterdir())):
    raise WipidError(f"{path} already exists. Choose another name, or delete it.")


def stamp(kind: str, version: int) -> dict[str, Any]:
  """The keys that mark a stored document as `kind` in format `version`."""
  return {"format": f"wipid-{kind}", "version": version}


def check_stamp(document: Any, path: PathLike, kind: str, version: int) -> None:
  """Refuses a document that is not a `kind`, or that a later release wrote."""
  if not isinstance(document, dict) or document.get("format") != f"wipid-{kind}":
    raise WipidError(f"{path} does not describe a wipid {kind}. Check the path.")
  if document.get("version") != version:
    raise WipidError(
      f"{path} has {kind} format {document.get('version')}, and this release reads "
      f"format {version}. Upgrade wipid_jax."
    )


def write_document(
  path: PathLike, kind: str, version: int, content: Mapping[str, Any]
) -> None:
  """Writes stamped JSON, atomically."""
  with atomic_file(path) as file:
    file.write(json.dumps(stamp(kind, version) | dict(content), indent=1).encode())


def read_document(path: PathLike, kind: str, version: int) -> dict[str, Any]:
  """Reads what `write_document` wrote."""
  path = Path(path)
  try:
    document = json.loads(path.read_bytes())
  except (FileNotFoundError, NotADirectoryError):
    raise WipidError(
      f"{path.parent} is not a wipid {kind}: it has no {path.name}. Check the path."
    ) from None
  except ValueError as error:
    raise WipidError(f"{path} is damaged ({error}). Restore it from a copy.") from None
  check_stamp(document, path, kind, version)
  return document


@contextlib.contextmanager
def damage_reported(path: PathLike) -> Iterator[None]:
  """Turns whatever goes wrong while the block decodes `path` into a message."""
  try:
    yield
  except (WipidError, FileNotFoundError, PermissionError):
    raise
  except Exception as error:  # zipfile and NumPy raise a dozen kinds on a flipped bit.
    raise WipidError(
      f"{path} is damaged ({error!r}). Restore it from a copy."
    ) from None


@contextlib.contextmanager
def reading(path: PathLike, kind: str, version: int) -> Iterator[dict[str, Any]]:
  """Yields a document to a block that may find keys missing from it."""
  with damage_reported(path):
    yield read_document(path, kind, version)
