"""How many strangers get a name, and how many of a gallery's own people.

    python -m tools.strangers --data=PUBLIC --workdir=DIR [--recipe=lda] [--jobs=2]

PUBLIC holds the folders wiper81, still5, days5, walk3 and walk22. docs/results.md
describes the protocols.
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
from tools import experiments, trials
from wipid_jax.capture import ReadOptions
from wipid_jax.cli import runtime
from wipid_jax.data import Reading
from wipid_jax.identity import standalone
from wipid_jax.identity.visit import STEPS_PER_WINDOW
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
FEW_WINDOWS = 3  # About 6 s of Wi-PER81.
SHORT_ROWS = {f"New people, a gallery of {size} from 6 s": size for size in (1, 2)}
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
      f"New people, a gallery of {size}": trials.draw(people, size, galleries)
      for size in (1, 2, 3, 5, 10)
    }
    for row, size in SHORT_ROWS.items():
      drawn[row] = trials.draw(people, size, galleries)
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
    for household in trials.draw(people, size, draws):
      row = f"Households of {size}, Wi-PER81"
      yield Case("Wi-PER81", date, household, {row: [None]}, tuple(people))


def household_cases(source, dataset, draws):
  for size in HOUSEHOLDS[source]:
    for household in trials.draw(dataset.people, size, draws):
      row = f"Households from {source}"
      yield Case(source, str(size), household, {row: [None]}, dataset.people)


def sliding(identifier, dataset, spans):
  """The embeddings that `live` would see of spans in a row, `[N, D]`."""
  first, stop, length = spans[0].start, spans[-1].stop, dataset.window
  steps = np.arange((stop - first - length) * STEPS_PER_WINDOW // length + 1)
  start = first + steps * length // STEPS_PER_WINDOW
  return identifier.embed(dataset.cut(start))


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


def with_a_run(workdir, recipe, case):
  """The trials of a case, with a model that is trained for it."""
  runtime.start()
  dataset = wipid_jax.Dataset.open(Path(workdir, "data", case.source))
  split = split_of(dataset, case)
  segments = tuple(s for s in dataset.segments if s.part in ("", "train"))
  known = dataclasses.replace(dataset, segments=segments).select(case.trained)
  name = f"{case.source}-{case.part}-{len(case.trained)}-{'-'.join(case.trained[:5])}"
  folder = Path(workdir, Path(recipe).stem, name)
  kind = "none" if split.kind == "given" else split.kind
  identifier = wipid_jax.train(known, folder, recipe, split=kind)
  visits = visits_of(identifier, dataset, split, case)

  @functools.cache
  def first_file(person):
    windows = dataset.windows(split.train)
    start = windows.start[windows.person == dataset.people.index(person)]
    return identifier.embed(dataset.cut(start))

  found = []
  for row, galleries in case.galleries.items():
    for people in galleries:
      gallery = identifier.gallery if people is None else identifier.new_gallery()
      for person in people or ():
        windows = first_file(person)[: FEW_WINDOWS if row in SHORT_ROWS else None]
        gallery = gallery.with_windows(person, windows)
      about = case.source, row, case.part
      found.append(trials.Trial(*about, gallery, identifier.calibration, visits))
  return found


def without_a_run(workdir, case):
  """The trial of a household that enrols what a run would be fitted on."""
  dataset = wipid_jax.Dataset.open(Path(workdir, "data", case.source))
  split = split_of(dataset, case)
  sittings = collections.defaultdict(list)
  for span in split.train + (() if split.kind == "given" else split.validation):
    if (segment := dataset.segments[span.segment]).person in case.trained:
      sittings[segment.session, segment.person].append(span)
  example = wipid_jax.Capture.from_array(dataset.amplitude[: dataset.window])
  gallery = standalone.start_gallery({"": example}, dataset.window, Reading())
  model, sessions = standalone.model_for(gallery), sorted({s for s, _ in sittings})
  for (session, person), spans in sorted(sittings.items()):
    embeddings, day = model.embed(dataset.batch(spans)), sessions.index(session)
    gallery = gallery.with_windows(person, embeddings, time=trials.noon_of(day))
  [row], visits = case.galleries, visits_of(model, dataset, split, case)
  return trials.Trial(case.source, row, case.part, gallery, model.calibration, visits)


def all_trials(public, workdir, recipe="default", draws=2):
  """Those with a run, and those without."""
  cases = list(wiper_cases(open_source(public, workdir, "Wi-PER81"), draws))
  for source in HOUSEHOLDS:
    cases += household_cases(source, open_source(public, workdir, source), draws)
  trained = experiments.each(functools.partial(with_a_run, workdir, recipe), cases)
  households = [case for case in cases if [None] in case.galleries.values()]
  alone = [without_a_run(workdir, case) for case in households]
  return list(itertools.chain(*trained)), alone


def tabulate(found, rate=0.05):
  """For each row, `trials.Shares` in each of its parts."""
  rows = collections.defaultdict(lambda: collections.defaultdict(list))
  for trial in found:
    rows[trial.row][trial.part].append(trials.measure(trial, rate))
  return {
    row: [trials.Shares(*np.mean(part, axis=0)) for part in parts.values()]
    for row, parts in rows.items()
  }


def _table(found):
  lines = []
  for row, parts in tabulate(found, RATE.value).items():
    mean = trials.Shares(*np.mean(parts, axis=0))
    worst = max(part.strangers_windows for part in parts)
    strangers = (
      mean.strangers_windows,
      worst,
      mean.strangers_visits,
      mean.strangers_live,
    )
    own = mean.own_windows, mean.own_visits
    lines.append([row, *(f"{s:.1%}" for s in strangers), *(f"{s:.2f}" for s in own)])
  header = [
    "Protocol",
    "Strangers' windows named",
    "In the worst part",
    "Strangers' visits named",
    "The same, live",
    "Enrolled people's windows named",
    "Enrolled people's visits named",
  ]
  return experiments.table(header, lines)


def main():
  runtime.start()
  where = experiments.DATA.value, experiments.WORKDIR.value
  trained, alone = all_trials(*where, RECIPE.value, DRAWS.value)
  text = f"With a run:\n\n{_table(trained)}\n\nWithout a run:\n\n{_table(alone)}"
  experiments.publish("strangers.md", text)


if __name__ == "__main__":
  experiments.run_tool(main)
