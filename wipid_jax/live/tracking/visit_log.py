"""Appends each visit that `live` shows to a CSV file."""

import contextlib
import dataclasses
import datetime
import time
from pathlib import Path

from wipid_jax.base import storage
from wipid_jax.base.errors import WipidError
from wipid_jax.base.wording import as_csv
from wipid_jax.live.tracking.events import Decision, Event, Notice, Stay

_HEADER = as_csv([("start", "end", "state", "person")])


class VisitLog:
  """A visit is written when it ends or, if the file is locked then, when it is free."""

  def __init__(self, path: Path) -> None:
    storage.require_unreserved(path)
    self._path = path
    self._stay: Stay | None = None
    self._unwritten = ""
    if not (path.exists() and path.stat().st_size):
      self._append(_HEADER)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
      if file.readline(99).strip() != _HEADER.strip():
        raise WipidError(f"{path} is not a file of visits. Name another file.")

  def __call__(self, event: Event) -> None:
    if isinstance(event, Decision):
      if self._stay and self._stay.presence != event.shown:
        self._end_visit()
      begun = self._stay or Stay(event.shown, event.time, event.time)
      self._stay = dataclasses.replace(begun, end=event.time)
    elif not isinstance(event, Notice):
      self._end_visit()
    self._write_unless_locked()

  def _write_unless_locked(self) -> None:
    if self._unwritten:
      with contextlib.suppress(PermissionError):  # Excel locks a file that it shows.
        self._append(self._unwritten)
        self._unwritten = ""

  def _end_visit(self) -> None:
    if stay := self._stay:
      moments = map(datetime.datetime.fromtimestamp, (stay.start, stay.end))
      times = [each.astimezone().isoformat(timespec="seconds") for each in moments]
      self._unwritten += as_csv([(*times, stay.presence.state, stay.presence.person)])
    self._stay = None

  def close(self) -> None:
    """If the file is still locked, the last visits go into one beside it."""
    self._end_visit()
    self._write_unless_locked()
    if self._unwritten:
      self._path = self._path.with_stem(f"{self._path.stem}-{int(time.time())}")
      self._append(_HEADER + self._unwritten)

  def _append(self, text: str) -> None:
    with open(self._path, "ab", opener=storage.private_opener) as file:
      file.write(text.encode(errors="replace"))
