"""Reads labelled files into a dataset's arrays, and notes the fate of each."""

import collections
import dataclasses
import tempfile
from pathlib import Path

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.base.wording import counted
from wipid_jax.capture import NotACapture
from wipid_jax.capture.inspection.signal import MIN_WINDOW
from wipid_jax.data import unbroken_stretches
from wipid_jax.ingest.labels import Label
from wipid_jax.ingest.layouts import Layout
from wipid_jax.ingest.outcome import Fate, Outcome
from wipid_jax.ingest.repeats import Marks, Repeats
from wipid_jax.ingest.selection import select
from wipid_jax.ingest.spool import Hardware, Spool
from wipid_jax.ingest.writer import DatasetWriter

_HELD_BYTES = 1 << 25


@dataclasses.dataclass
class Importer:
  """One pass over the files.

  Attributes:
    folder: Where the dataset is written.
    layout: Its reading gains the schema and the link of each file that is kept.
    limit: The most windows to keep of one recording.
    complex: Whether to keep the phase.
    writer: By default, one for the hardware of the first usable file.
    hardware: How many usable files each hardware has.
  """

  source: Path
  folder: Path
  layout: Layout
  limit: int | None
  complex: bool
  writer: DatasetWriter | None = None

  def __post_init__(self) -> None:
    self.hardware, self._repeats = collections.Counter[Hardware](), Repeats()
    self._seen: dict[bytes, Outcome] = {}

  def add(self, name: str, label: Label) -> Outcome:
    """Converts a file, or says why not. Only a conflict of labels is an error."""
    with tempfile.SpooledTemporaryFile(_HELD_BYTES, dir=str(self.folder)) as scratch:
      try:
        spool = Spool(self.source / name, self.layout.reading, scratch, self.complex)
      except WipidError as error:
        fate = Fate.STRAY if isinstance(error, NotACapture) else Fate.UNREADABLE
        return Outcome(name, fate, label.person, str(error))
      outcome = Outcome(name, Fate.CONVERTED, label.person, packets=len(spool))
      outcome.skipped, outcome.notes = spool.skipped, spool.about.notes
      first = self._seen.setdefault(spool.digest, outcome)
      copy = first is not outcome and self._copy_of(first, outcome, "are identical")
      if refusal := copy or self._write(spool, label, outcome):
        outcome.fate, outcome.reason = refusal
        outcome.left_out.add(f"whole file, {outcome.fate}", len(spool))
      return outcome

  def restart(self, hardware: Hardware) -> "Importer":
    """A fresh pass with the same settings, for that hardware."""
    writer = DatasetWriter(self.folder, hardware, self.complex)
    return dataclasses.replace(self, writer=writer)

  def _copy_of(self, first: Outcome, outcome: Outcome, how: str) -> tuple[Fate, str]:
    both = f"{self.source / first.name} and {self.source / outcome.name} {how}"
    if first.person != outcome.person:
      raise WipidError(
        f"{both}, but are labelled {first.person} and {outcome.person}. "
        "Remove the one that is wrong."
      )
    return Fate.DUPLICATE, f"{both}, and count once."

  def _write(
    self, spool: Spool, label: Label, outcome: Outcome
  ) -> tuple[Fate, str] | None:
    path = self.source / outcome.name
    marks = Marks(spool, self.layout.window)
    repeated = np.zeros(len(spool), bool)
    margin = self.layout.window // 2  # The ends of what files share lie near the marks.
    copy = None
    for first, start, last in self._repeats.find(marks):
      copy = self._copy_of(first, outcome, "share packets")
      repeated[max(start - margin, 0) : last + margin + 1] = True
    selection = select(spool, label, self.layout, self.limit, repeated)
    if not selection.segments:
      return copy or (Fate.TOO_SHORT, self._why_too_short(path, spool))
    self.hardware[spool.hardware] += 1
    self.writer = self.writer or DatasetWriter(
      self.folder, spool.hardware, self.complex
    )
    if spool.hardware != self.writer.hardware:
      return Fate.OTHER_HARDWARE, (
        f"{path} is {spool.hardware}, but the dataset is {self.writer.hardware}. "
        "Convert each kind on its own."
      )
    reading = self.layout.reading.after(spool.about)
    self.layout = dataclasses.replace(self.layout, reading=reading)
    names = {"person": label.person, "session": label.session, "event": label.event}
    for part, packets in selection.segments:
      self.writer.add(spool, packets, recording=outcome.name, part=part, **names)
    self._repeats.add(
      marks, np.concatenate([p for _, p in selection.segments]), outcome
    )
    outcome.left_out, outcome.padding = selection.left_out, selection.padding
    return None

  def _why_too_short(self, path: Path, spool: Spool) -> str:
    needed = self.layout.window * self.layout.reading.step
    packets = max(map(len, unbroken_stretches(spool.time, spool.bandwidth)))
    broken = " in its longest stretch without a gap" if packets < len(spool) else ""
    way_out = "Try a shorter `window=`."
    if len(spool) < MIN_WINDOW:
      way_out = (
        f"No window is shorter than {MIN_WINDOW}, so files that follow each other in "
        "time must first be joined into one."
      )
    return (
      f"{path} has {counted(packets, 'packet')}{broken}, and a window needs {needed}. "
      f"{way_out}"
    )
