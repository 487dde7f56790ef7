"""Phrases that several messages share."""

import csv
import io
import re
from collections.abc import Iterable

import natsort


def name_some(names: Iterable[str], limit: int = 4) -> str:
  """As in "a, b, c, d and 3 more"."""
  ordered = natsort.natsorted(names)
  more = f" and {len(ordered) - limit} more" if len(ordered) > limit else ""
  return ", ".join(ordered[:limit]) + more


def counted(count: int, noun: str, plural: str = "") -> str:
  """As in "1 file" or "1,200 files"."""
  return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def describe_entry(name: str | None) -> str:
  """A gallery's entry, for a terminal."""
  return "the empty room" if name is None else printable(name)


def printable(text: str) -> str:
  """A user's text for one line of a terminal, with control characters spelled out."""
  return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def as_flags(message: str, users_text: Iterable[str | None] = ()) -> str:
  """For the command line. The library writes an argument as `seed=` or `seed=1`.

  Names and paths that look like that stay as they are, if they are in `users_text`.
  """
  kept = "".join(f"{re.escape(text)}|" for text in users_text if text and "`" in text)

  def flag(match: re.Match[str]) -> str:
    if not match[1]:
      return match[0]
    name, value = {"dataset": "data"}.get(match[1], match[1]), match[2].strip("'")
    if value == "False":
      return f"--no{name}"
    return f"--{name}" if value in ("", "True") else f"--{name}={value}"

  return re.sub(kept + r"`([a-z][\w.]*)=([^`]*)`", flag, message)


def as_csv(rows: Iterable[Iterable[object]]) -> str:
  """An apostrophe keeps a spreadsheet from taking text for a formula."""
  text = io.StringIO()
  csv.writer(text).writerows(
    [f"'{c}" if isinstance(c, str) and c.lstrip()[:1] in {*"=+-@"} else c for c in row]
    for row in rows
  )
  return text.getvalue()
