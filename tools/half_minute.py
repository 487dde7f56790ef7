"""What enrolling for half a minute achieves, with no run, as the README tells it.

    python -m tools.half_minute --data=PUBLIC --workdir=DIR

PUBLIC holds the folders walk3, walk22, still4, still5, moves5 and days5.
docs/results.md describes the protocol.
"""

import collections
import contextlib
import dataclasses
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

import wipid_jax
from tools import experiments, trials
from wipid_jax.capture.reading import settle_field
from wipid_jax.cli import runtime
from wipid_jax.data import Reading
from wipid_jax.identity import standalone
from wipid_jax.identity.matching import Matcher
from wipid_jax.identity.rule import Calibration
from wipid_jax.identity.visit import STEPS_PER_WINDOW
from wipid_jax.live.tracking.windower import Windower

# Each set's files. A person's folder is the first part of the pattern that is open.
SETS = {
  "walk3": "walk3/people/*/*.dat",
  "walk22": "walk22/*/*.npz",
  "still5": "still5/*/bedroom/sitting.dat",
  "moves5 walking": "moves5/*/bedroom/walking_*.dat",
  "moves5 waving": "moves5/*/meeting-room/wave_*.dat",
}
STILL4 = "still4/*/*.csv"  # The rule's constants were chosen without it.
DRAWS, VISITS, PIECE_S = 10, 12, 15


class Recording(NamedTuple):
  """Its length, and the embeddings that `live` would see of it, `[N, D]`."""

  seconds: float
  steps: np.ndarray

  @property
  def windows(self):
    """Those that `predict` and `enroll` cut."""
    return self.steps[::STEPS_PER_WINDOW]


@dataclasses.dataclass(frozen=True)
class Recordings:
  """One set: a gallery that holds nobody, and each person's recordings in order."""

  name: str
  blank: wipid_jax.Gallery
  people: dict[str, list[Recording]]


def _read(path, options):
  if path.suffix == ".npz":
    return [wipid_jax.read_capture(path, key="csi", axes="T,S")]
  capture = wipid_jax.read_capture(path, field=options.field)
  if "still5" not in path.parts:
    return [capture]
  piece = capture.time // PIECE_S
  return [capture[piece == number] for number in range(int(piece[-1]))]


def load(public, name, pattern):
  def last_number(path):
    return [int(number) for number in re.findall(r"\d+", path.stem)[-1:]]

  captures, folder = collections.defaultdict(list), pattern.split("/").index("*")
  paths = sorted(Path(public).glob(pattern), key=last_number)
  options = settle_field(paths, Reading())
  for path in paths:
    captures[path.relative_to(public).parts[folder]] += _read(path, options)
  first = dict(enumerate(captures[min(captures)]))
  blank = standalone.start_gallery(first, None, Reading())
  model = standalone.model_for(blank)

  def embed(capture):
    cut = Windower(model.requirements.packets_per_window).add(capture)
    steps = [np.zeros((0, blank.width))]
    for window in cut:
      with contextlib.suppress(wipid_jax.WipidError):  # At another packet rate.
        steps.append(model.embed(model.windows(window.packets)))
    return Recording(np.ptp(capture.time), np.concatenate(steps))

  people = {person: list(map(embed, captures[person])) for person in sorted(captures)}
  return Recordings(name, blank, people)


def _count_to_pass(recordings, seconds):
  return int(np.searchsorted(np.cumsum([r.seconds for r in recordings]), seconds)) + 1


def enrol(gallery, recordings, household, seconds, day=0):
  """From each one's first recordings, up to the one that passes `seconds`.

  Of a single recording that is longer, only so much is taken.
  """
  for person in household:
    own = recordings.people[person]
    first = own[: _count_to_pass(own, seconds)]
    windows = np.concatenate([recording.windows for recording in first])
    if len(first) == 1:
      windows = windows[: round(len(windows) * seconds / first[0].seconds)]
    gallery = gallery.with_windows(person, windows, time=trials.noon_of(day))
  return gallery


def find_rounds(recordings, seconds):
  """Everyone's first visit after the enrolment, then everyone's second, and so on."""
  rounds = [[] for _ in range(VISITS)]
  for person, own in recordings.people.items():
    later = own[_count_to_pass(own, seconds) :]
    for visits, recording in zip(rounds, later, strict=False):
      visits.append((person, recording.steps))
  return list(filter(None, rounds))


def households(recordings, sizes=(2, 3)):
  people = list(recordings.people)
  possible = [size for size in sizes if size <= len(people)]
  return [group for size in possible for group in trials.draw(people, size, DRAWS)]


def make_trials(recordings, seconds=30, sizes=(2, 3)):
  visits = [visit for visits in find_rounds(recordings, seconds) for visit in visits]
  about = recordings.name.split()[0], f"{recordings.name}, {seconds} s", ""
  return [
    trials.Trial(
      *about, enrol(recordings.blank, recordings, group, seconds), Calibration(), visits
    )
    for group in households(recordings, sizes)
  ]


def score(galleries, rounds, *, live=False, corrections=False):
  """The shares of own visits named rightly and wrongly, and of strangers' named."""
  right, wrong, strangers = [], [], []
  for gallery in galleries:
    matcher = Matcher(gallery, Calibration())
    for person, steps in (visit for visits in rounds for visit in visits):
      if not len(steps):  # It is refused, and so gets no name.
        shown = [""]
      elif live:
        shown = list(trials.show_live(matcher, steps))
      else:
        shown = [matcher.answer(steps[::STEPS_PER_WINDOW]).person or ""]
      if person not in gallery.people:
        strangers.append(any(shown))
        continue
      right.append(shown[-1] == person)
      wrong.append(bool(set(shown) - {"", person}))
      if corrections and len(steps) and not right[-1]:
        # The page enrols the last 10 s. Windows are 2 s long.
        windows = steps[::STEPS_PER_WINDOW][-5 if live else 0 :]
        now = matcher.gallery.enrolments[-1].time
        corrected = matcher.gallery.with_windows(person, windows, time=now)
        matcher = Matcher(corrected, Calibration())
  return np.mean(right), np.mean(wrong), np.mean(strangers)


def score_sets(sets, seconds=30, sizes=(2, 3), **options):
  """`score` for each set, `[sets, 3]`."""
  found = []
  for each in sets:
    galleries = [enrol(each.blank, each, g, seconds) for g in households(each, sizes)]
    found.append(score(galleries, find_rounds(each, seconds), **options))
  return np.array(found)


def score_after_another_day(pairs, earlier_day):
  """With two minutes of an earlier day enrolled too, as of day 0 or 1; or none."""
  found = []
  for before, today in pairs:
    galleries = []
    for group in households(today):
      gallery = today.blank
      if earlier_day is not None:
        known = [person for person in group if person in before.people]
        gallery = enrol(gallery, before, known, 120, earlier_day)
      galleries.append(enrol(gallery, today, group, 30, day=1))
    found.append(score(galleries, find_rounds(today, 30)))
  return np.array(found)


def _line(label, found):
  right, wrong, strangers = found.mean(axis=0)
  by_set = ", ".join(f"{share:.2f}" for share in found[:, 0])
  shares = f"{wrong:.1%}", f"{strangers:.1%}", f"{found[:, 2].max():.1%}"
  return [label, f"{right:.2f}", *shares, by_set]


def main():
  runtime.start()
  public = experiments.DATA.value
  sets = [load(public, name, pattern) for name, pattern in SETS.items()]
  rows = {
    "Half a minute": {},
    "Half a minute, with corrections": {"corrections": True},
    "On the live page": {"live": True},
    "On the live page, with corrections": {"live": True, "corrections": True},
    "5 s": {"seconds": 5},
    "10 s": {"seconds": 10},
    "A minute": {"seconds": 60},
    "One person alone": {"sizes": (1,)},
  }
  lines = [_line(row, score_sets(sets, **options)) for row, options in rows.items()]
  still4 = [load(public, "still4", STILL4)]
  for row in list(rows)[:2]:
    lines.append(_line(f"still4: {row.lower()}", score_sets(still4, **rows[row])))
  two_days = [
    ("days5/*/2024-11-24/*.dat", "days5/*/2024-11-30/*.dat"),
    ("moves5/*/meeting-room/walking_*.dat", SETS["moves5 walking"]),
    ("moves5/*/bedroom/wave_*.dat", SETS["moves5 waving"]),
  ]
  pairs = [[load(public, "", pattern) for pattern in pair] for pair in two_days]
  for row, day in {
    "Today alone": None,
    "With an earlier day": 0,
    "With that day's captures enrolled today": 1,
  }.items():
    lines.append(_line(row, score_after_another_day(pairs, day)))
  header = [
    "Enrolment",
    "Own visits named",
    "Given another's name",
    "Strangers' visits named",
    "On the worst set",
    "Own visits, by set",
  ]
  experiments.publish("half_minute.md", experiments.table(header, lines))


if __name__ == "__main__":
  experiments.run_tool(main)
