"""Labels from a CSV file, as a spreadsheet saves it."""

import csv
import io
import os
from pathlib import Path

from wipid_jax.base.errors import WipidError
from wipid_jax.data.segments import PARTS
from wipid_jax.ingest.labels import Label, Listing, list_files, name_part

_REQUIRED = ("path", "person")
_COLUMNS = (*_REQUIRED, "session", "split", "event")
# A row's line number, and its cells.
Row = tuple[int, list[str]]


def by_manifest(source: Path, manifest: Path) -> Listing:
  """Reads the columns path (from `source`), person, and maybe session, split, event."""
  header, rows = _read_table(manifest)
  records = {line: _record(header, cells, manifest, line) for line, cells in rows}
  if not records:
    raise WipidError(f"{manifest} has a header but no rows. List a file on each row.")
  has_split = any(record["split"] for record in records.values())
  listing = list_files(source, lambda _: None, f"not in {manifest.name}")
  for line, record in records.items():
    parts = ((_part(record["split"], manifest, line), 0),) if has_split else ()
    label = Label(record["person"], record["session"], record["event"], parts)
    listing.labelled.append((_relative(record["path"], source), label))

  listed = {*dict(listing.labelled), _relative(str(manifest.absolute()), source)}
  listing.unlabelled = [name for name in listing.unlabelled if name not in listed]
  listing.stray = [name for name in listing.stray if name not in listed]
  if unknown := [name for name in header if name and name not in _COLUMNS]:
    listing.notes.append(
      f"Columns of {manifest} that are not used: {', '.join(unknown)}."
    )
  return listing


def _read_table(manifest: Path) -> tuple[list[str], list[Row]]:
  """The header in lower case, and the rows under it, whatever stands above it."""
  try:
    text = manifest.read_text(encoding="utf-8-sig")
    tables = [_rows(text, delimiter) for delimiter in ",;\t"]
  except (UnicodeDecodeError, csv.Error):
    raise WipidError(
      f'{manifest} is not a UTF-8 CSV file. In a spreadsheet, save it as "CSV UTF-8".'
    ) from None
  for rows in tables:
    for index, (line, cells) in enumerate(rows):
      header = _lower(cells)
      if set(_REQUIRED) <= set(header):
        if twice := next((n for n in _COLUMNS if header.count(n) > 1), None):
          place = f"{manifest}, line {line}"
          raise WipidError(f"{place}: two columns are {twice}. Keep one.")
        return header, [row for row in rows[index:] if _lower(row[1]) != header]
  raise WipidError(
    f"{manifest} has no header with the columns path and person. "
    "Start it with the line: path,person,session"
  )


def _rows(text: str, delimiter: str) -> list[Row]:
  reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
  rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
  return [(line, cells) for line, cells in rows if any(cells)]


def _lower(cells: list[str]) -> list[str]:
  return [cell.lower() for cell in cells]


def _record(
  header: list[str], cells: list[str], manifest: Path, line: int
) -> dict[str, str]:
  if any(cells[len(header) :]):
    raise WipidError(
      f"{manifest}, line {line}: more cells than the header has. "
      "Put a value that holds the separator in double quotes."
    )
  record = dict.fromkeys(_COLUMNS, "") | dict(zip(header, cells, strict=False))
  for name in _REQUIRED:
    if not record[name] or "\0" in record[name] or "\n" in record[name]:
      raise WipidError(
        f"{manifest}, line {line}: the {name} is missing, or is not one line of text. "
        "Fill it in, or remove the row."
      )
  return record


def _part(word: str, manifest: Path, line: int) -> str:
  part = word.lower() if word.lower() in PARTS else name_part(word)
  if not part:
    raise WipidError(
      f"{manifest}, line {line}: the split is {word!r}. "
      "Write train, validation or test on every row, or on none."
    )
  return part


def _relative(typed: str, source: Path) -> str:
  """A typed path as `list_files` names it; one outside `source` stays absolute."""
  root = Path(os.path.normpath(source.absolute()))
  path = Path(os.path.normpath(root / typed.replace("\\", "/")))
  return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
