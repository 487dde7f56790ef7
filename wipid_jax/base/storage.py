"""Files that appear whole or not at all, for their owner alone, and say what they are.

Whatever is stored here can identify people, so none of it is open to other users.
"""

import contextlib
import json
import os
import re
import secrets
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import filelock
import numpy as np

from wipid_jax.base.errors import WipidError, is_out_of_memory

PathLike = str | os.PathLike[str]
Json = dict[str, Any]  # An object that is stored or printed as JSON.

_DRAFT = ".wipid-draft-"
# By the manifest that marks a folder: its kind, and the names that it keeps for itself.
_RESERVED = {
  "run.json": ("run", ("model", "checkpoints", "tensorboard", "ancestry.npz")),
  "model.json": ("run", ("weights.npz", "people.npz", "impostors.npz")),
  "dataset.json": ("dataset", ("amplitude.npy", "time.npy", "csi.npy")),
}


def as_path(path: PathLike) -> Path:
  """Every path from a user passes here, since shells leave a ~ that follows =."""
  if re.match(r"[a-z][a-z\d+.-]+:[/\\]", os.fspath(path), re.IGNORECASE):
    raise WipidError(
      f"{path} is an address, and only paths on this computer work. Mount the bucket "
      "or server as a folder, or copy the files."
    )
  found = Path(os.path.expanduser(path))  # noqa: PTH111 - Path's refuses ~$a.csv.
  # Path drops the dot of ./~, and a second call would then take it for the home.
  return found.absolute() if str(found).startswith("~") else found


@contextlib.contextmanager
def _held(draft: Path) -> Iterator[None]:
  """Locks a draft, and deletes what is left of it at the end."""
  lock = draft.with_suffix(".lock")
  with filelock.FileLock(lock, mode=0o600, blocking=False):
    try:
      yield
    finally:
      shutil.rmtree(draft, ignore_errors=True)
      for path in (draft, lock):
        with contextlib.suppress(OSError):
          path.unlink()


def delete_abandoned_drafts(folder: Path) -> None:
  """Those whose lock died with their writer."""
  for abandoned in folder.glob(_DRAFT + "*[0-9a-f]"):
    with contextlib.suppress(OSError), _held(abandoned):  # A held lock raises one.
      pass


@contextlib.contextmanager
def _draft_in(folder: Path) -> Iterator[Path]:
  """Yields a free name."""
  folder.mkdir(parents=True, exist_ok=True)
  delete_abandoned_drafts(folder)
  draft = folder / (_DRAFT + secrets.token_hex(8))
  with _held(draft):
    yield draft


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
  """Yields a private folder in `parent`, which is deleted at the end."""
  with _draft_in(parent) as draft:
    draft.mkdir(0o700)
    yield draft


def private_opener(path: PathLike, flags: int) -> int:
  """An `opener` for `open`, whose new files only their owner may use."""
  return os.open(path, flags, 0o600)


def make_private(folder: Path) -> None:
  """Closes a folder and all in it, so that a copy of any one file is private too."""
  for path in (folder, *folder.rglob("*")):
    path.chmod(0o700 if path.is_dir() else 0o600)


@contextlib.contextmanager
def atomic_file(path: PathLike, *, gallery: bool = False) -> Iterator[IO[bytes]]:
  """Yields a binary file that replaces `path` once the block ends without error."""
  require_unreserved(path, gallery=gallery)
  target = as_path(path).resolve()
  with _draft_in(target.parent) as draft:
    with open(draft, "xb+", opener=private_opener) as file:
      yield file
      file.flush()
      os.fsync(file.fileno())
    draft.replace(target)


@contextlib.contextmanager
def atomic_folder(path: PathLike, *, reserved: bool = False) -> Iterator[Path]:
  """Yields a folder that becomes `path`, which must be new or empty, at the end.

  A run sets `reserved` to write a folder of its own.
  """
  if not reserved:
    require_vacant(path)
  target = as_path(path).resolve()
  # A mount point cannot be replaced, and a shell would be left in a deleted folder.
  if target == Path.cwd() or os.path.ismount(target):
    raise WipidError(
      f"{path} is the current folder or a mount point. Name a new folder inside it."
    )
  with scratch_folder(target.parent) as draft:
    yield draft
    make_private(draft)
    with contextlib.suppress(FileNotFoundError):
      target.rmdir()  # Windows replaces no folder, even an empty one.
    draft.replace(target)


def write_arrays(path: Path, parts: Iterable[Json], whole: Json) -> None:
  """A `.npz`, in bounded memory: the arrays of `parts` joined, and those `whole`."""
  # An archive takes one array at a time, so the parts wait on the disk.
  with atomic_file(path) as file, scratch_folder(path.parent) as scratch:
    sizes: dict[str, list[tuple[int, np.ndarray]]] = {}
    for name, array in (item for part in parts for item in part.items()):
      with (scratch / name).open("ab") as spool:
        np.save(spool, array)
      sizes.setdefault(name, []).append((len(array), array[:0].copy()))
    np.savez(file, **whole)
    with zipfile.ZipFile(file, "a") as archive:
      for name, own in sizes.items():
        # Text gets the longest of its parts' types.
        like = np.concatenate([empty for _, empty in own])
        header = np.lib.format.header_data_from_array_1_0(like)
        header["shape"] = (sum(count for count, _ in own), *like.shape[1:])
        member = archive.open(f"{name}.npy", "w", force_zip64=True)
        with member, (scratch / name).open("rb") as spool:
          np.lib.format.write_array_header_1_0(member, header)
          for _ in own:
            member.write(np.ascontiguousarray(np.load(spool), like.dtype).data)


def require_unreserved(path: PathLike, *, gallery: bool = False) -> None:
  """Refuses a run's or a dataset's own path and, unless that is meant, a gallery's."""
  target = as_path(path).resolve()
  is_gallery = not gallery and "about.npy" in _members(target)
  if is_gallery or holds_windows(target):
    kind = "gallery" if is_gallery else "dataset"
    raise WipidError(f"{path} is a {kind}, and stays as it is. Choose another name.")
  for part in (target, *target.parents):
    for manifest, (kind, names) in _RESERVED.items():
      if part.name.lower() in (manifest, *names) and _is(part.parent / manifest, kind):
        raise WipidError(
          f"{path} belongs to a {kind}, and stays as it is. Choose another name."
        )


def _is(path: Path, kind: str) -> bool:
  with contextlib.suppress(OSError), path.open("rb") as file:
    return f'"wipid-{kind}"'.encode() in file.read(64)
  return False


def holds_windows(path: Path) -> bool:
  """Whether `path` is a dataset in the form of a `.npz`."""
  return {"csi.npy", "person.npy"} <= _members(path)


def _members(path: Path) -> set[str]:
  if path.is_file():
    with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as own:
      return set(own.namelist())
  return set()


def require_vacant(path: PathLike) -> None:
  """Refuses a path that holds anything: a file, or a folder that is not empty."""
  path = as_path(path)
  if path.exists() and (not path.is_dir() or any(path.iterdir())):
    raise WipidError(f"{path} already exists. Choose another name, or delete it.")
  require_unreserved(path)


def stamp(kind: str, version: int) -> Json:
  """The keys that mark a stored document as `kind` in format `version`."""
  return {"format": f"wipid-{kind}", "version": version}


def check_stamp(document: Any, path: PathLike, kind: str, version: int) -> None:
  """Refuses a document that is not a `kind`, or that a later release wrote."""
  if not isinstance(document, dict) or document.get("format") != f"wipid-{kind}":
    raise WipidError(f"{path} does not describe a wipid {kind}. Check the path.")
  if document.get("version") not in range(1, version + 1):
    raise WipidError(
      f"{path} has {kind} format {document.get('version')}, and this release reads "
      f"formats up to {version}. Upgrade wipid_jax."
    )


def write_document(path: PathLike, kind: str, version: int, content: Json) -> None:
  """Writes stamped JSON, atomically."""
  with atomic_file(path) as file:
    file.write(json.dumps(stamp(kind, version) | dict(content), indent=1).encode())


def read_document(path: PathLike, kind: str, version: int) -> Json:
  """Reads what `write_document` wrote."""
  path = as_path(path)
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
  except Exception as error:  # zipfile and NumPy raise a dozen kinds on a flipped bit.
    is_told = isinstance(error, WipidError | FileNotFoundError | PermissionError)
    if is_told or is_out_of_memory(error):
      raise
    raise WipidError(
      f"{path} is damaged ({error!r}). Restore it from a copy."
    ) from None


@contextlib.contextmanager
def opened_arrays(path: PathLike) -> Iterator[Any]:
  """A `.npz`. NumPy would leave a damaged one open, were it given the path."""
  with damage_reported(path), as_path(path).open("rb") as file, np.load(file) as arrays:
    yield arrays


@contextlib.contextmanager
def reading(path: PathLike, kind: str, version: int) -> Iterator[Json]:
  """Yields a document to a block that may find keys missing from it."""
  with damage_reported(path):
    yield read_document(path, kind, version)
