"""How many strangers get a name, and how many of a gallery's own people.

    python -m tools.strangers --data=PUBLIC --workdir=DIR [--recipe=lda] [--jobs=2]

PUBLIC holds the folders wiper81, still5, days5, walk3 and walk22. docs/results.md
describes the protocols. Nothing but a run's own calibration sets a threshold.
"""

import collections
import dataclasses
import datetime
import functools
import itertools
from pathlib import Path

import numpy as np
from absl import flags

import wipid_jax
from tools import experiments
from wipid_jax.capture import ReadOptions
from wipid_jax.cli import runtime
from wipid_jax.identity.visit import STEPS_PER_WINDOW, Visit
from wipid_jax.ingest.convert import convert

RECIPE = flags.DEFINE_string("recipe", "default", "A recipe's name or file.")
RATE = flags.DEFINE_float("false_accept_rate", 0.05, "As in `wipid predict`.")
DRAWS = flags.DEFINE_integer("draws", 2, "Households of each size, date and set.")

SOURCES = {
  "Wi-PER81": ("wiper81/data", {"layout": "wiper81"}),
  "still5": ("still5", {}),
  "days5": ("days5", {"window": 150}),
  "walk3": ("walk3/people", {}),
  "walk22": ("walk22", {"options": ReadOptions(key="csi", axes="T,S")}),
}
HOUSEHOLDS = {"still5": (2, 3), "days5": (2, 3), "walk3": (2,), "walk22": (2, 3, 5)}


@dataclasses.dataclass(frozen=True)
class Case:
  """One model, and the galleries to try with it.

  Attributes:
    part: Cases of one part of a row are averaged first.
    galleries: By the table's row, who is in each; None is the run's own.
    probed: Whose windows are shown to them.
  """

  source: str
  part: str
  trained: tuple[str, ...]
  galleries: dict[str, list[tuple[str, ...] | None]]
  probed: tuple[str, ...]


def open_source(public, workdir, source):
  folder, (path, options) = Path(workdir, "data", source), SOURCES[source]
  if not folder.exists():
    convert(Path(public, path), folder, **options)
  return wipid_jax.Dataset.open(folder)


def draw(people, size, count):
  """`count` different groups, or all that there are."""
  random = np.random.default_rng([size, len(people)])
  drawn = (
    sorted(random.choice(people, size, replace=False).tolist()) for _ in range(999)
  )
  return list(dict.fromkeys(map(tuple, drawn)))[:count]


def wiper_cases(dataset, draws, galleries=50):
  dates = collections.defaultdict(list)
  for segment in dataset.segments:
    if segment.part == "train":
      began = float(segment.recording.split("_")[0])
      date = datetime.datetime.fromtimestamp(began, datetime.UTC).date()
      dates[str(date)].append(segment.person)
  for date, people in dates.items():
    others = tuple(name for name in dataset.people if name not in people)
    drawn = {
      f"New day, a gallery of {size}": draw(people, size, galleries)
      for size in (1, 2, 3, 5, 10)
    }
    yield Case("Wi-PER81", date, others, drawn, tuple(people))
  for fold in range(5):
    role = {name: (int(name) - fold) % 5 for name in dataset.people}
    trained, enrolled, probed = (
      tuple(name for name in role if role[name] in roles)
      for roles in ((1, 2, 3), (4,), (0, 4))
    )
    row = "Open set, a fifth enrolled"
    yield Case("Wi-PER81", str(fold), trained, {row: [enrolled]}, probed)
  for size, (date, people) in itertools.product((2, 3, 5), dates.items()):
    for household in draw(people, size, draws):
      row = f"Households of {size}, Wi-PER81"
      yield Case("Wi-PER81", date, household, {row: [None]}, tuple(people))


def household_cases(source, dataset, draws):
  for size in HOUSEHOLDS[source]:
    for household in draw(dataset.people, size, draws):
      row = f"Households from {source}"
      yield Case(source, str(size), household, {row: [None]}, dataset.people)


def sliding(identifier, dataset, spans):
  """The embeddings that `live` would see of spans in a row, `[N, D]`."""
  first, stop, length = spans[0].start, spans[-1].stop, dataset.window
  steps = np.arange((stop - first - length) * STEPS_PER_WINDOW // length + 1)
  start = first + steps * length // STEPS_PER_WINDOW
  return identifier.embed(dataset.cut(start))


def is_ever_named(matcher, embeddings):
  visit, passes = Visit(), matcher.reach(matcher.cosines(embeddings)) < 1
  for embedding, named in zip(embeddings, passes, strict=True):
    visit.add(embedding)
    if named and visit.confirms(matcher):
      return True
  return False


def shares(matcher, visits):
  """Strangers' windows named, own windows named rightly, strangers' visits named."""
  strangers, own, stays = [], [], []
  for person, embeddings in visits:
    cosines = matcher.cosines(embeddings[::STEPS_PER_WINDOW])
    named = matcher.reach(cosines) < 1
    if person in matcher.gallery.people:
      own += list(
        named & (np.array(matcher.gallery.names)[cosines.argmax(1)] == person)
      )
    else:
      strangers += list(named)
      stays.append(is_ever_named(matcher, embeddings))
  return np.mean(strangers), np.mean(own), np.mean(stays)


def split_of(dataset, case):
  kinds = {"Wi-PER81": "given", "still5": "time"}
  return wipid_jax.make_split(dataset, kinds.get(case.source, "recording"))


def visits_of(identifier, dataset, split, case):
  """Each probed recording's person, and the embeddings that `live` would see."""
  given, recordings = split.kind == "given", collections.defaultdict(list)
  for span in sorted(split.test + (split.validation if given else ())):
    segment = dataset.segments[span.segment]
    if segment.person in case.probed:
      recordings[segment.person, segment.recording if given else span].append(span)
  return [
    (person, sliding(identifier, dataset, spans))
    for (person, _), spans in recordings.items()
  ]


def measure(workdir, recipe, rate, case):
  """`shares` for each row, as a mean over its galleries."""
  runtime.start()
  dataset = wipid_jax.Dataset.open(Path(workdir, "data", case.source))
  split = split_of(dataset, case)
  given, kind = split.kind == "given", split.kind
  segments = tuple(s for s in dataset.segments if s.part in ("", "train"))
  known = dataclasses.replace(dataset, segments=segments).select(case.trained)
  name = f"{case.source}-{case.part}-{len(case.trained)}-{'-'.join(case.trained[:5])}"
  folder = Path(workdir, Path(recipe).stem, name)
  identifier = wipid_jax.train(known, folder, recipe, split="none" if given else kind)
  visits = visits_of(identifier, dataset, split, case)

  @functools.cache
  def first_file(person):
    windows = dataset.windows(split.train)
    start = windows.start[windows.person == dataset.people.index(person)]
    return identifier.embed(dataset.cut(start))

  def matcher(people):
    gallery = identifier.gallery if people is None else identifier.new_gallery()
    for person in people or ():
      gallery = gallery.with_windows(person, first_file(person))
    return identifier.matcher(gallery, rate)

  return {
    row: np.mean([shares(matcher(people), visits) for people in galleries], axis=0)
    for row, galleries in case.galleries.items()
  }


def tabulate(workdir, recipe, rate, cases, each=map):
  """For each row, `shares` in each of its parts, `[parts, 3]`."""
  work = functools.partial(measure, workdir, recipe, rate)
  rows = collections.defaultdict(lambda: collections.defaultdict(list))
  for case, found in zip(cases, each(work, cases), strict=True):
    for row, figures in found.items():
      rows[row][case.part].append(figures)
  return {
    row: np.array([np.mean(part, axis=0) for part in parts.values()])
    for row, parts in rows.items()
  }


def main():
  public, workdir, draws = (
    experiments.DATA.value,
    experiments.WORKDIR.value,
    DRAWS.value,
  )
  cases = list(wiper_cases(open_source(public, workdir, "Wi-PER81"), draws))
  for source in HOUSEHOLDS:
    cases += household_cases(source, open_source(public, workdir, source), draws)
  lines = []
  for row, parts in tabulate(
    workdir, RECIPE.value, RATE.value, cases, experiments.each
  ).items():
    (strangers, own, stays), worst = parts.mean(axis=0), parts[:, 0].max()
    lines.append(
      [row, f"{strangers:.1%}", f"{worst:.1%}", f"{own:.2f}", f"{stays:.1%}"]
    )
  header = [
    "Protocol",
    "Strangers named",
    "In its worst part",
    "Own people named",
    "Strangers' visits named live",
  ]
  experiments.publish("strangers.md", experiments.table(header, lines))


if __name__ == "__main__":
  experiments.run_tool(main)
