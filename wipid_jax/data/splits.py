"""Divides a dataset's packets into training, validation and test parts."""

import collections
import contextlib
import dataclasses
import itertools
import operator
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import natsort
import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import Json
from wipid_jax.base.wording import counted, name_some
from wipid_jax.data import sessions
from wipid_jax.data.dataset import Dataset
from wipid_jax.data.segments import Span, as_spans

SHOWS = {
  "session": "Tested on each person's last session, which training never saw: "
  "this shows how the model does on another day or in another room.",
  "recording": "Tested on other recordings, maybe made minutes after those "
  "trained on: this says nothing about another day or room.",
  "time": "Tested on the end of the recordings trained on: this shows how the model "
  "does seconds later, and says nothing about another day or room.",
  "given": "Tested on the part that came with the data: "
  "this shows another day or room only if that part was recorded so.",
  "none": "Nothing is held out for testing, so no score shows how the model does.",
}
KINDS = tuple(SHOWS)
_SHARED_SESSIONS = (
  "Tested on each person's last session, though others trained on some of those: "
  "this shows another day for each person, but not a day that the model never saw."
)
_OTHER_WINDOWS = (
  "Tested on other windows, which may come from the very captures trained on: "
  "this says nothing about another capture, day or room."
)
_NEEDS = {
  "session": "two or more sessions, and a session for every recording",
  "recording": "two or more recordings",
  "time": "a recording of two or more windows",
  "given": "a part marked train",
}
_SPAN_FIELDS = ("train", "validation", "test", "probes", "gallery")


@dataclasses.dataclass(frozen=True, repr=False)
class Split:
  """Packet ranges, such as some of `Dataset.spans`. No packet is in two parts.

  Attributes:
    train: What the model is fitted to. It needs packets of every person.
    validation: What chooses the epoch and measures how far a person's windows scatter.
      It may be empty.
    test: What `evaluate` scores.
    kind: How `make_split` chose the parts, with its `seed`.
    shows: One sentence on what a score on the test part shows.
    probes: With `gallery`, divides `test` where a layout defines re-identification.
  """

  train: Sequence[Span]
  validation: Sequence[Span]
  test: Sequence[Span] = ()
  _: dataclasses.KW_ONLY
  kind: str = "custom"
  seed: int = 0
  shows: str = (
    "Tested on a part chosen by hand: what this shows depends on that choice."
  )
  probes: Sequence[Span] = ()
  gallery: Sequence[Span] = ()

  def __post_init__(self) -> None:
    for name in _SPAN_FIELDS:
      object.__setattr__(self, name, as_spans(getattr(self, name)))
    ranges = sorted((*s[1:], n) for n in _SPAN_FIELDS[:3] for s in getattr(self, n))
    for (_, stop, first), (start, _, second) in itertools.pairwise(ranges):
      if start < stop:
        raise WipidError(
          f"Packet {start} is in the split's {first} part and again in its {second} "
          "part. Give each packet to one part, once."
        )

  def __repr__(self) -> str:
    sizes = (f"{len(getattr(self, name))} {name}" for name in _SPAN_FIELDS[:3])
    return f"Split({self.kind}, with spans: {', '.join(sizes)})"

  def relate_sessions(self, dataset: Dataset) -> sessions.Sessions:
    """How its test part stands to the other two."""
    parts = self.test, (*self.train, *self.validation)
    tested, fitted = (sessions.list_sittings(dataset.segments, p) for p in parts)
    return sessions.relate_sessions(tested, fitted)

  def with_sessions(self, found: sessions.Sessions) -> "Split":
    """Its sentence is corrected if the sessions are not what its kind suggests."""
    is_told = (found == "new") == (self.kind == "session")
    return self if is_told else dataclasses.replace(self, shows=sessions.SHOWS[found])

  def describe(self, dataset: Dataset) -> str:
    """Its kind, and the windows in each part."""
    train, validation, test = (
      len(dataset.windows(spans)) for spans in (self.train, self.validation, self.test)
    )
    return (
      f"{self.kind}, with {train:,} training, {validation:,} validation and "
      f"{test:,} test windows"
    )

  def check(self, dataset: Dataset) -> None:
    """Refuses a split that is not of `dataset`, or that cannot train its people."""
    for index, start, stop in (*self.train, *self.validation, *self.test):
      own = dataset.segments[index] if 0 <= index < len(dataset.segments) else None
      if not (own and own.start <= start <= stop - dataset.window <= stop <= own.stop):
        raise WipidError(
          f"Packets {start} to {stop} are no whole window of segment {index} of "
          f"{dataset.name}. Make the split from this dataset."
        )
    trained = {dataset.segments[span.segment].person for span in self.train}
    if lacking := set(dataset.people) - trained:
      raise WipidError(
        f"The split's training part lacks {name_some(lacking)}. Add their recordings, "
        "or leave them out with `Dataset.select`."
      )

  def identity(self) -> Json:
    """What makes it this split. Its sentence may be reworded."""
    return {name: getattr(self, name) for name in ("kind", "seed", *_SPAN_FIELDS)}

  def to_json(self) -> Json:
    return self.identity() | {"shows": self.shows}


def make_split(
  dataset: Dataset, kind: str | None = None, seed: int = 0, *, validation: bool = True
) -> Split:
  """Divides a dataset into training, validation and test parts.

  Args:
    dataset: The dataset to divide.
    kind: `given`, `session`, `recording`, `time` or `none`. The default is `given`
      where the data came with a split, or else
      the first of `session`, `recording` and `time` that every person's data allows.
      Data without labels gets `none`.
    seed: Chooses the recordings that are held out.
    validation: Whether to hold out a validation part. Without one, the test part is the
      same and everything else trains, as in some published protocols.

  Returns:
    The parts, as ranges of the dataset's packets.
  """
  if kind and kind not in KINDS:
    raise WipidError(f"There is no split {kind!r}. Use one of {', '.join(KINDS)}.")
  if seed < 0:
    raise WipidError(f"The split's seed is {seed}. Use 0 or more.")
  has_given = any(segment.part for segment in dataset.segments)
  if kind == "given" and not has_given:
    raise WipidError(
      f"{dataset.name} came with no split. Choose another `split=`, or convert it "
      "with a manifest that has a `split` column."
    )
  if not dataset.is_labelled:
    kind = kind or "none"
  if kind or has_given:
    return _split(dataset, kind or "given", seed, validation)
  for candidate in ("session", "recording"):
    with contextlib.suppress(WipidError):
      return _split(dataset, candidate, seed, validation)
  own = {
    person: (PersonSplitter(dataset, person, seed), spans)
    for person, spans in by_person(dataset).items()
  }
  if lacking := [
    f"{person} ({counted(len(dataset.windows(spans)), 'window')})"
    for person, (splitter, spans) in own.items()
    if not (splitter.by_recording(spans) or splitter.by_time(spans))
  ]:
    raise WipidError(
      f"{dataset.name} has too little of {name_some(lacking)} to both train and test. "
      "Record more, convert with a shorter `window=`, or leave them out."
    )
  return _split(dataset, "time", seed, validation)


def describe_kind(dataset: Dataset, kind: str) -> str:
  """What a score on a split of this kind shows."""
  is_unknown = kind == "recording" and dataset.recordings_unknown
  return _OTHER_WINDOWS if is_unknown else SHOWS[kind]


def by_person(dataset: Dataset) -> dict[str, list[Span]]:
  return _group(dataset.spans, lambda span: dataset.segments[span.segment].person)


def _split(dataset: Dataset, kind: str, seed: int, validates: bool) -> Split:
  def divided(how: str, *arguments: Any) -> dict[str, Parts]:
    return {
      person: getattr(PersonSplitter(dataset, person, seed), f"by_{how}")(
        spans, *arguments
      )
      for person, spans in by_person(dataset).items()
    }

  parts, shows = divided(kind), describe_kind(dataset, kind)
  if kind == "session" and all(parts.values()):
    tests = (span for found in parts.values() if found for span in found[2])
    # One person's last session may be an earlier one of another's.
    whole = divided(kind, {dataset.segments[span.segment].session for span in tests})
    parts, shows = (whole, shows) if all(whole.values()) else (parts, _SHARED_SESSIONS)
  if lacking := [person for person, found in parts.items() if not found]:
    raise WipidError(
      f"{dataset.name} allows no `{kind}` split: each person needs {_NEEDS[kind]}, "
      f"unlike {name_some(lacking)}. Record more, or choose another `split=`."
    )
  train, validation, test = (
    tuple(sorted(span for spans in part for span in spans))
    for part in zip(*filter(None, parts.values()), strict=True)
  )
  if not test and kind != "none":
    raise WipidError(
      f"The split that came with {dataset.name} has no test part. "
      "Mark some recordings as test, or choose another `split=`."
    )
  if not validates:
    train, validation = _merge(train + validation), ()
  elif not validation:
    raise WipidError(
      f"{dataset.name} is too small for a `{kind}` split: no window is left for "
      "validation. Record more, convert with a shorter `window=`, or do without by "
      "`validation=False`."
    )
  split = Split(train, validation, test, kind=kind, seed=seed, shows=shows)
  split.check(dataset)
  if kind != "given":
    return split.with_sessions(split.relate_sessions(dataset))
  probes, gallery = (_marked(dataset, test, part) for part in ("probe", "gallery"))
  shows = dataset.given_shows or split.shows
  return dataclasses.replace(split, shows=shows, probes=probes, gallery=gallery)


Spans = list[Span]
# Training, validation and test spans; None where a person's data is too little.
Parts = tuple[Spans, Spans, Spans] | None


class PersonSplitter:
  """Splits one person's spans, whoever else is in the dataset."""

  def __init__(self, dataset: Dataset, person: str, seed: int):
    self.dataset = dataset
    name = zlib.crc32(person.encode(errors="surrogatepass"))
    self.random = np.random.default_rng([seed, name])

  def by_session(self, spans: Spans, tested: Collection[str] = ()) -> Parts:
    """Tests on the last session, and on any that is among `tested`."""
    sessions = self._by(spans, "session")
    *names, last = self._in_order(sessions)
    earlier = [sessions[name] for name in names if name not in tested]
    if not earlier or "" in sessions:
      return None
    test = _join(sessions[name] for name in sessions if name == last or name in tested)
    if len(earlier) == 1:
      return *self.hold_out_validation(earlier[0]), test
    return _join(earlier[:-1]), earlier[-1], test

  def _in_order(self, sessions: Mapping[str, Spans]) -> list[str]:
    """By their clocks if all have one, and otherwise by name."""
    names = natsort.natsorted(sessions)
    began = {
      name: [self.dataset.segments[span.segment].began or 0 for span in spans]
      for name, spans in sessions.items()
    }
    is_dated = all(map(all, began.values()))
    return sorted(names, key=lambda name: min(began[name])) if is_dated else names

  def by_recording(self, spans: Spans) -> Parts:
    recordings = self.shuffle(spans)
    if len(recordings) < 2:
      return None
    count = _a_fifth(len(recordings))
    rest, test = _join(recordings[count:]), _join(recordings[:count])
    return *self.hold_out_validation(rest, count), test

  def by_time(self, spans: Spans) -> Parts:
    parts = [self._cut_fifths(event, 2) for event in self._events(spans)]
    train, validation, test = map(_join, zip(*parts, strict=True))
    return (train, validation, test) if test else None

  def by_given(self, spans: Spans) -> Parts:
    train = _marked(self.dataset, spans, "train")
    validation = _marked(self.dataset, spans, "validation")
    test = _marked(self.dataset, spans, "test", "probe", "gallery")
    if not train:
      return None
    if not any(segment.part == "validation" for segment in self.dataset.segments):
      train, validation = self.hold_out_validation(train)
    return train, validation, test

  def by_none(self, spans: Spans) -> Parts:
    return *self.hold_out_validation(spans), []

  def hold_out_validation(self, spans: Spans, count: int = 0) -> tuple[Spans, Spans]:
    """Holds out `count` recordings or a fifth; of one or two, their ends instead."""
    recordings = self.shuffle(spans)
    if len(recordings) >= 3:
      count = count or _a_fifth(len(recordings))
      return _join(recordings[count:]), _join(recordings[:count])
    cuts = [self._cut_fifths(event, 1) for event in self._events(spans)]
    return _join(start for start, _ in cuts), _join(end for _, end in cuts)

  def shuffle(self, spans: Spans) -> list[Spans]:
    """Recordings or events at random, any first few spread over the sessions."""
    ranked: list[tuple[float, Spans]] = []
    for session in self._by(spans, "session").values():
      groups = list(self._by(session, "group").values())
      rank = (self.random.permutation(len(groups)) + self.random.random()) / len(groups)
      ranked += zip(rank, groups, strict=True)
    return [group for _, group in sorted(ranked)]

  def _events(self, spans: Spans) -> list[Spans]:
    return list(self._by(sorted(spans), "group").values())

  def _cut_fifths(self, event: Spans, count: int) -> list[Spans]:
    """The start of an event and its last `count` fifths, in order.

    Its longest recording is cut by packets, and the others at the same moments.
    """
    recordings = list(self._by(event, "recording").values())
    lead = max(recordings, key=lambda own: sum(span.packets for span in own))
    parts, fifth = [lead], sum(span.packets for span in lead) // 5
    for _ in range(count):
      parts[:1] = _cut_end(parts[0], fifth, self.dataset.window)
    others = [own for own in recordings if own is not lead]
    if not others:
      return parts
    moments = _moments(self.dataset, recordings)
    return [
      part + _join(self._during(own, moments, part) for own in others) if part else []
      for part in parts
    ]

  def _during(
    self, spans: Spans, moments: Callable[[Span], np.ndarray], part: Spans
  ) -> Spans:
    """What of `spans` lies within the time of `part`, and holds a window."""
    first, last, found = moments(part[0])[0], moments(part[-1])[-1], []
    for span in spans:
      inside = span.start + np.flatnonzero(
        (moments(span) >= first) & (moments(span) <= last)
      )
      if len(inside) >= self.dataset.window:
        found.append(span._replace(start=inside[0], stop=inside[-1] + 1))
    return found

  def _by(self, spans: Spans, *fields: str) -> dict[Any, Spans]:
    read = operator.attrgetter(*fields)
    return _group(spans, lambda span: read(self.dataset.segments[span.segment]))


def _moments(dataset: Dataset, recordings: list[Spans]) -> Callable[[Span], np.ndarray]:
  """When each packet of a span came, on the best clock that these recordings share."""
  firsts = [dataset.segments[own[0].segment] for own in recordings]
  starts = {first.recording: first.start for first in firsts}

  def moments(span: Span) -> np.ndarray:
    own = dataset.segments[span.segment]
    if not all(first.rate_hz for first in firsts):
      return np.arange(span.start, span.stop) - starts[own.recording]
    began = own.began if all(first.began for first in firsts) else 0
    return dataset.time[span.start : span.stop] + (began or 0)

  return moments


def _cut_end(spans: Spans, packets: int, window: int) -> tuple[Spans, Spans]:
  """Cuts about `packets`, and at least a window, off the end of a recording.

  Nothing is cut where no window would be left.
  """
  start = list(spans)
  end: Spans = []
  while start and (not end or 2 * packets >= window):
    last = start.pop()
    cut = last.stop - max(packets, window)
    if cut - last.start >= window:
      # A gap of up to a tenth of a window, where it costs the earlier part no window.
      gap = min(window // 10, (cut - last.start) % window)
      return [*start, last._replace(stop=cut - gap)], [last._replace(start=cut), *end]
    if not start:
      return [last], end
    end.insert(0, last)
    packets -= last.packets
  return start, end


def _merge(spans: Iterable[Span]) -> tuple[Span, ...]:
  """One span for each segment, over the gap that parted two of them."""
  grouped = _group(sorted(spans), lambda span: span.segment).values()
  return tuple(own[0]._replace(stop=own[-1].stop) for own in grouped)


def _a_fifth(count: int) -> int:
  return max(1, round(count / 5))


def _marked(dataset: Dataset, spans: Iterable[Span], *parts: str) -> Spans:
  return [span for span in spans if dataset.segments[span.segment].part in parts]


def _join(groups: Iterable[Spans]) -> Spans:
  return [span for group in groups for span in group]


def _group(spans: Iterable[Span], key: Callable[[Span], Any]) -> dict[Any, Spans]:
  groups = collections.defaultdict(list)
  for span in spans:
    groups[key(span)].append(span)
  return dict(groups)
