"""What became of every file, packet and byte in a conversion."""

import collections
import dataclasses
import enum
import functools
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import Json
from wipid_jax.base.wording import counted, name_some
from wipid_jax.capture import Tally
from wipid_jax.data.dataset import Dataset, is_npz
from wipid_jax.data.profile import describe_rates
from wipid_jax.data.splits import make_split

_NAMED_FILES = 20
_YEAR_LAST = re.compile(r"\d\d?[-./ ]\w+[-./ ](\d\d){1,2}")


class Fate(enum.StrEnum):
  CONVERTED = "converted"
  UNREADABLE = "unreadable"
  TOO_SHORT = "too short"
  OTHER_HARDWARE = "of another radio or shape"
  DUPLICATE = "duplicate"
  UNLABELLED = "unlabelled"
  STRAY = "stray"


@dataclasses.dataclass(eq=False)
class Outcome:
  """What became of one file.

  Attributes:
    name: Its path from the source folder.
    reason: Why it was left out.
    packets: How many were read.
    left_out: Packets that were read but not kept, by reason.
    padding: Packets added to fill its one window.
    skipped: What the reader could not use, by reason.
    notes: What the reader chose where the file left it open.
  """

  name: str
  fate: Fate
  person: str = ""
  reason: str = ""
  packets: int = 0
  left_out: Tally = dataclasses.field(default_factory=Tally)
  padding: int = 0
  skipped: Tally = dataclasses.field(default_factory=Tally)
  notes: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Conversion:
  """A finished conversion; `str` gives it in words.

  Attributes:
    outline: The dataset with blanks for its amplitudes, which keeps no file open.
  """

  out: Path
  outline: Dataset
  outcomes: list[Outcome]
  label_notes: list[str]

  @functools.cached_property
  def dataset(self) -> Dataset:
    return Dataset.open(self.out)

  @property
  def notes(self) -> list[str]:
    """Signs that the files were not read or labelled as was meant."""
    files = collections.defaultdict(list)
    for outcome in self.outcomes:
      for note in outcome.notes:
        files[note].append(outcome.name)
    of_files = [f"{name_some(names, 2)}: {note}" for note, names in files.items()]
    doubts = _doubts(self.outline, self.outcomes)
    return [*of_files[:_NAMED_FILES], *self.label_notes, *doubts]

  @property
  def windows(self) -> int:
    return len(self.outline.windows())

  def to_json(self) -> Json:
    return {
      "out": str(self.out),
      "people": [name for name in self.outline.people if name],
      "windows": self.windows,
      "input_shape": self.outline.input_shape,
      "simulated": self.outline.simulated,
      "confounds": self.outline.confounds,
      "notes": self.notes,
      "files": [_outcome_to_json(outcome) for outcome in self.outcomes],
    }

  def __str__(self) -> str:
    warnings = [f"Warning: {sentence}" for sentence in self.outline.confounds]
    notes = [f"Note: {note}" for note in self.notes]
    sections = self._headline(), self._files(), self._packets(), self._split()
    return "\n".join(line for lines in (*sections, warnings, notes) for line in lines)

  def _headline(self) -> Iterator[str]:
    dataset, profile = self.outline, self.outline.profile()
    people = counted(len(dataset.people), "person", "people")
    people = people if dataset.is_labelled else "no labels"
    shape = " x ".join(map(str, dataset.input_shape))
    simulated = ", simulated" if dataset.simulated else ""
    windows = counted(self.windows, "window")
    yield f"Wrote {self.out}: {people}, {windows} of {shape}{simulated}."
    if dataset.is_labelled:
      yield f"People: {name_some(dataset.people, 12)}"
    field = profile.reading.field and f"the {profile.reading.field} field"
    facts = [profile.radio, field, *(f"{width} MHz" for width in profile.bandwidths)]
    if profile.lowest_rate_hz and profile.highest_rate_hz:
      facts.append(describe_rates(profile.lowest_rate_hz, profile.highest_rate_hz))
    if any(facts):
      yield f"Radio: {', '.join(filter(None, facts))}"

  def _files(self) -> Iterator[str]:
    yield f"Files: {len(self.outcomes):,}"
    for fate in Fate:
      outcomes = [outcome for outcome in self.outcomes if outcome.fate == fate]
      names = name_some(outcome.name for outcome in outcomes)
      if not outcomes:
        continue
      if fate == Fate.CONVERTED:
        yield f"  {len(outcomes):,} converted"
      elif fate in (Fate.STRAY, Fate.UNLABELLED):
        yield f"  {len(outcomes):,} {fate} ({outcomes[0].reason}): {names}"
      else:
        yield f"  {len(outcomes):,} {fate}:"
        yield from (f"    {outcome.reason}" for outcome in outcomes[:_NAMED_FILES])
        if len(outcomes) > _NAMED_FILES:
          yield f"    and {len(outcomes) - _NAMED_FILES:,} more; `json=` lists them all"

  def _packets(self) -> Iterator[str]:
    kept = len(self.outline.time)
    yield f"Packets: {sum(o.packets for o in self.outcomes):,} read, {kept:,} kept"
    yield from self._tally("left_out", "left out")
    if padded := [outcome.padding for outcome in self.outcomes if outcome.padding]:
      recordings = counted(len(padded), "recording")
      yield f"  {counted(sum(padded), 'packet')} added: {recordings} padded to a window"
    if spare := kept - self.windows * self.outline.window:
      use = "are not in the .npz" if is_npz(self.out) else "training can still use them"
      yield f"  {spare:,} of those kept do not fill a last window, and {use}"
    if lines := list(self._tally("skipped", "skipped")):
      yield from ("Not read as CSI:", *lines)

  def _tally(self, field: str, verb: str) -> Iterator[str]:
    total, names = Tally(), collections.defaultdict(list)
    for outcome in self.outcomes:
      total.merge(getattr(outcome, field))
      for reason in getattr(outcome, field):
        names[reason].append(outcome.name)
    for reason, amount in total.items():
      sizes = {"packet": amount.packets, "byte": amount.bytes}
      size = ", ".join(counted(n, unit) for unit, n in sizes.items() if n)
      yield f"  {size} {verb}: {reason} ({name_some(names[reason], 2)})"

  def _split(self) -> Iterator[str]:
    if not self.outline.is_labelled:
      return
    try:
      split = make_split(self.outline)
    except WipidError as error:
      yield f"Warning: {error}"
      return
    yield f"Default split: {split.describe(self.outline)}"
    yield f"  {split.shows}"


def _doubts(dataset: Dataset, outcomes: list[Outcome]) -> Iterator[str]:
  if len(dataset.people) == 1 and dataset.is_labelled:
    yield "There is one person only; training needs two or more."
  if absent := {o.person for o in outcomes if o.person} - set(dataset.people):
    yield f"Not counted as people, having no captures: {name_some(absent)}."
  spellings = collections.defaultdict(list)
  for person in dataset.people:
    spellings[unicodedata.normalize("NFKC", person).casefold()].append(person)
  for names in spellings.values():
    if len(names) > 1:
      yield f"{' and '.join(names)} count as different people."
  undated = {segment.session for segment in dataset.segments if not segment.began}
  if dates := set(filter(_YEAR_LAST.fullmatch, undated)):
    yield (
      f"Sessions are ordered by name, not by date ({name_some(dates)}). "
      "Write dates as 2024-01-31 to test on the latest."
    )


def _outcome_to_json(outcome: Outcome) -> Json:
  return vars(outcome) | {
    "left_out": {why: amount.packets for why, amount in outcome.left_out.items()},
    "skipped": {why: vars(amount) for why, amount in outcome.skipped.items()},
  }
