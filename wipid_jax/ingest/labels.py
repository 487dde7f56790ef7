"""Finds the files under a folder, and says whose each one is."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import natsort

from wipid_jax.base import storage
from wipid_jax.base.errors import WipidError
from wipid_jax.base.wording import counted, name_some
from wipid_jax.capture import NotACapture
from wipid_jax.data import dataset

CAPTURE_SUFFIXES = {".dat", ".pcap", ".pcapng", ".csi", ".mat", ".h5"}
_CLUTTER = re.compile(
  r"\..*|__MACOSX|@eaDir|Thumbs\.db|desktop\.ini"
  r"|(README|LICEN[CS]E|SIMULATED)(\.(md|txt|rst))?",
  re.IGNORECASE,
)
_PART = re.compile(
  r"(?:(?P<train>train(?:ing)?)|(?P<test>test(?:ing)?)"
  r"|(?P<validation>val(?:id(?:ation)?)?))(?:[-_ ]?(?:set|data))?",
  re.IGNORECASE,
)


@dataclasses.dataclass(frozen=True)
class Label:
  """Whose a recording is; see `Segment`.

  Attributes:
    parts: The given split, as each part's name and its first packet in the file.
  """

  person: str
  session: str = ""
  event: str = ""
  parts: tuple[tuple[str, int], ...] = ()


@dataclasses.dataclass
class Listing:
  """Every file, by its path from the source folder.

  Attributes:
    labelled: The files to read.
    unlabelled: Files that the labels do not cover, and `why_unlabelled`.
    stray: Hidden files, READMEs and earlier conversions.
    notes: Doubts about the labels, for the summary.
  """

  why_unlabelled: str
  labelled: list[tuple[str, Label]] = dataclasses.field(default_factory=list)
  unlabelled: list[str] = dataclasses.field(default_factory=list)
  stray: list[str] = dataclasses.field(default_factory=list)
  notes: list[str] = dataclasses.field(default_factory=list)


def list_files(
  source: Path, label: Callable[[str], Label | None], why_unlabelled: str
) -> Listing:
  """Labels each file under `source` by its relative path, written with `/`."""
  listing = Listing(why_unlabelled)
  for path, is_stray in _walk(source, {source.resolve()}):
    name = path.relative_to(source).as_posix()
    if is_stray:
      listing.stray.append(name)
    elif found := label(name):
      listing.labelled.append((name, found))
    else:
      listing.unlabelled.append(name)
  return listing


class Files:
  """The files that some paths name or, if they are folders, hold.

  `with_datasets` takes a dataset as one file, where it would be passed over.
  """

  def __init__(
    self, paths: Iterable[storage.PathLike], *, with_datasets: bool = False
  ) -> None:
    self._is_meant: dict[str, bool] = {}  # To be a capture.
    self._stray: list[str] = []
    for given in paths:
      path = storage.as_path(given)
      if not path.is_dir() or _is_dataset(path):
        self._is_meant[str(given)] = True
        continue
      for each, is_stray in _walk(path, {path.resolve()}):
        if not is_stray or (with_datasets and _is_dataset(each)):
          self._is_meant.setdefault(str(each), each.suffix.lower() in CAPTURE_SUFFIXES)
    self.paths = list(self._is_meant)

  @contextlib.contextmanager
  def reporting(self, path: str, refuse: Callable[[str], object]) -> Iterator[None]:
    """Hands a file's fault to `refuse`, so that it costs no other file."""
    try:
      yield
    except (WipidError, PermissionError) as error:
      if self._is_meant[path] or not isinstance(error, NotACapture):
        refuse(str(error))
      else:
        self._stray.append(path)

  @property
  def notes(self) -> list[str]:
    files = counted(len(self._stray), "file")
    note = f"Passed over {files} with no CSI: {name_some(self._stray)}."
    return [note] if self._stray else []


def _is_dataset(path: Path) -> bool:
  if path.is_dir():
    return (path / dataset.MANIFEST).exists()
  return dataset.is_npz(path) and storage.holds_windows(path)


def _walk(folder: Path, above: set[Path]) -> Iterator[tuple[Path, bool]]:
  """Each file in natural order, and whether it is stray. Follows links, not loops."""
  for path in natsort.natsorted(sorted(folder.iterdir()), key=lambda p: p.name):
    is_clutter = bool(_CLUTTER.fullmatch(path.name))
    if not path.is_dir():
      yield path, is_clutter or _is_dataset(path)
    elif is_clutter or path.resolve() in above or _is_dataset(path):
      yield path, True
    else:
      yield from _walk(path, above | {path.resolve()})


def by_folders(source: Path) -> Listing:
  """Reads `<person>/[<session>/]<recording>`; deeper folders name the recording.

  Folders named train and test, above the people or just below, are the given split.
  """
  depth = next(
    (n for n, each in enumerate(["*/", "*/*/"]) if _holds_split(source.glob(each))),
    None,
  )

  def label(name: str) -> Label | None:
    *folders, _ = name.split("/")
    part = None
    if depth is not None and depth < len(folders):
      part = name_part(folders.pop(depth))
    if not folders or (depth is not None and not part):
      return None
    return Label(folders[0], "".join(folders[1:2]), parts=((part, 0),) if part else ())

  if depth is None:
    return list_files(source, label, "outside any person's folder")
  listing = list_files(source, label, "not in a folder of a person and one of a part")
  listing.notes.append("The folders named train and test are taken as the split.")
  return listing


def _holds_split(folders: Iterable[Path]) -> bool:
  parts = {name_part(folder.name) for folder in folders}
  return "train" in parts and bool({"test", "validation"} & parts)


def name_part(folder: str) -> str | None:
  match = _PART.fullmatch(folder)
  return match and match.lastgroup


def without_labels(source: Path) -> Listing:
  return list_files(source, lambda _: Label(""), "")


def by_pattern(source: Path, pattern: str) -> Listing:
  """Searches each path for the named groups `person`, `session` and `event`."""
  expression = _compile(pattern)

  def label(name: str) -> Label | None:
    match = expression.search(name)
    groups = match.groupdict("") if match else {}
    if not groups.get("person"):
      return None
    return Label(groups["person"], groups.get("session", ""), groups.get("event", ""))

  listing = list_files(source, label, "not matched by `pattern=`")
  if unknown := sorted({*expression.groupindex} - {"person", "session", "event"}):
    listing.notes.append(
      f"Groups of `pattern=` that are not used: {', '.join(unknown)}."
    )
  return listing


def _compile(pattern: str) -> re.Pattern[str]:
  example = r"'(?P<person>[^_/]+)_(?P<session>[^_/]+)_\d+\.dat'"
  try:
    expression = re.compile(pattern)
  except re.error as error:
    raise WipidError(
      f"`pattern=` is not a regular expression ({error}). Write one like {example}."
    ) from None
  if "person" not in expression.groupindex:
    raise WipidError(f"`pattern=` has no group named person. Write one like {example}.")
  return expression
