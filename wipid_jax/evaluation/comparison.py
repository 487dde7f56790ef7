"""What `compare` finds, as plain data and as tables.

Axes: N test windows of all folds, R seeds, D embedding.
"""

import dataclasses
import functools
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from wipid_jax.base.storage import Json
from wipid_jax.base.table import Cell, Findings, Interval, Shown, Table, signed_lead
from wipid_jax.base.wording import counted, name_some, printable
from wipid_jax.data import Dataset, Split, Windows
from wipid_jax.evaluation.closed_set import ClosedSet, Sample
from wipid_jax.evaluation.controls import Control, Embedded, tabulate_controls
from wipid_jax.evaluation.evaluate import REIDENTIFICATION, name_intervals
from wipid_jax.evaluation.verdict import Verdict, judge


class Candidate(NamedTuple):
  """Settings of a sweep, their mean validation accuracy, and the folds they won."""

  settings: Json
  validation_accuracy: float
  folds_won: int


class Groups(NamedTuple):
  """The test accuracy in each of some groups of so many `people`."""

  people: int
  accuracies: list[float]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result:
  """One recipe's scores. A closed-form model has one seed, since it draws nothing.

  Attributes:
    named: Whom it names in each test window, `[R, N]`.
    embeddings: For each seed and fold, those of the fold's test windows, `[n, D]`.
    embedded: Held-out windows, under the first of its models.
    sweep: What it was chosen from, if anything.
    by_people: Its scores on groups of fewer people, if any were drawn.
    tries: How many recipes were compared, which its verdict allows for.
  """

  recipe: str
  sample: Sample
  named: np.ndarray
  embeddings: list[list[np.ndarray]]
  embedded: Embedded
  closed_set: ClosedSet
  reidentification: dict[str, float]
  controls: dict[str, Control]
  sweep: list[Candidate]
  by_people: list[Groups]
  tries: int

  def __repr__(self) -> str:
    return f"Result({self.recipe!r}, accuracy {self.closed_set.accuracy:.3f})"

  @property
  def hit(self) -> np.ndarray:
    return self.named == self.sample.person

  @functools.cached_property
  def verdict(self) -> Verdict:
    return judge(self.named, self.sample, self.controls, self.tries)

  def lead_over(self, other: "Result") -> tuple[float, Interval | None]:
    """The paired difference in accuracy, and its interval for these people."""
    difference = self.hit.astype(float) - other.hit
    return float(difference.mean()), self.sample.interval(difference, lowest=-1)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Comparison(Shown):
  """Each recipe's `Result` on the same `windows`. The first is the reference.

  Attributes:
    fold: Each window's index into `splits`, `[N]`.
  """

  dataset: Dataset
  splits: Sequence[Split]
  windows: Windows
  fold: np.ndarray
  results: list[Result]
  notes: list[str]

  @property
  def best(self) -> Result:
    """The most accurate, or the first of equals. See `winner`."""
    return max(self.results, key=lambda result: result.closed_set.accuracy)

  @functools.cached_property
  def unbeaten(self) -> list[Result]:
    """The others that `best` is not shown to beat."""
    others = (result for result in self.results if result is not self.best)
    return [r for r in others if (self.best.lead_over(r)[1] or (0, 0))[0] <= 0]

  @property
  def winner(self) -> Result | None:
    """`best`, if it is shown to beat guessing and every other recipe."""
    is_real = self.best.verdict.kind not in ("few", "chance")
    return self.best if is_real and self.results[1:] and not self.unbeaten else None

  @property
  def outcome(self) -> str:
    """One sentence on whether a recipe wins; empty if there is only one."""
    best, unit = self.best, self.best.sample.unit
    if len(self.results) == 1:
      return ""
    if self.winner:
      return (
        f"{best.recipe} wins: for these people on new {unit}s, its lead over every "
        "other recipe is more than luck explains."
      )
    if best.verdict.kind in ("few", "chance"):
      return "No recipe wins: even the most accurate is not shown to beat guessing."
    return (
      f"No recipe wins: {best.recipe} is not shown to be better than "
      f"{name_some(result.recipe for result in self.unbeaten)}."
    )

  @property
  def shows(self) -> str:
    return self.splits[0].with_sessions(self.best.sample.sessions).shows

  @property
  def headline(self) -> str:
    folds, windows = counted(len(self.splits), "fold"), len(self.windows)
    return f"Split: {self.splits[0].kind}, {folds}, {counted(windows, 'test window')}"

  @property
  def findings(self) -> Findings:
    """What `wipid compare` prints. The first table is that of the recipes."""
    best, name = self.best, printable(self.best.recipe)
    paragraphs = (
      f"{name}: {best.verdict.sentence}",
      printable(self.outcome),
      f"{self.headline}\n{self.shows}",
    )
    tables = [_tabulate_recipes(self), _tabulate_leads(self)]
    tables += [_tabulate_sweep(self), _tabulate_groups(self)]
    tables.append(tabulate_controls(best.controls, f"Controls, for {name}"))
    return Findings(paragraphs, [table for table in tables if table.rows], self.notes)

  def to_json(self) -> list[Json]:
    """A row for each recipe, as `wipid compare --json` prints them."""
    return [self._row(result) for result in self.results]

  def _row(self, result: Result) -> Json:
    scores, reference = result.closed_set, self.results[0]
    low, high = scores.intervals["accuracy"] or (None, None)
    lead, limits = (None, None) if result is reference else result.lead_over(reference)
    folds = range(len(self.splits))
    return result.reidentification | {
      "recipe": result.recipe,
      "split": self.splits[0].kind,
      "folds": len(folds),
      "seeds": len(result.named),
      "windows": len(self.windows),
      "accuracy": scores.accuracy,
      "accuracy_low": low,
      "accuracy_high": high,
      "accuracy_for_other_people": scores.intervals_for_other_people["accuracy"],
      "chance": scores.chance,
      "fold_accuracies": [float(result.hit[:, self.fold == n].mean()) for n in folds],
      "f1": scores.f1,
      "against": reference.recipe,
      "lead": lead,
      "lead_low": limits and limits[0],
      "lead_high": limits and limits[1],
      "controls": {name: control.figure for name, control in result.controls.items()},
      "verdict": result.verdict.sentence,
      "winner": self.winner and self.winner.recipe,
      "outcome": self.outcome,
      "notes": self.notes,
      "sweep": [each._asdict() for each in result.sweep],
      "by_people": [each._asdict() for each in result.by_people],
    }


def _tabulate_recipes(comparison: Comparison) -> Table:
  first, split = comparison.results[0], comparison.splits[0].kind
  ranks = {key: REIDENTIFICATION[key] for key in first.reidentification}
  rows: list[list[Cell]] = [
    [
      result.recipe,
      split,
      len(result.named),
      result.closed_set.accuracy,
      result.closed_set.intervals["accuracy"],
      result.closed_set.intervals_for_other_people["accuracy"],
      *signed_lead(*((None, None) if result is first else result.lead_over(first))),
      *result.reidentification.values(),
    ]
    for result in comparison.results
  ]
  rows.append(
    ["Chance", split, None, first.closed_set.chance, *[None] * (4 + len(ranks))]
  )
  own, others = name_intervals(first.sample)
  header = ["Recipe", "Split", "Seeds", "Accuracy", own, others]
  header += [f"Lead over {first.recipe}", "95% of that lead", *ranks.values()]
  return Table("table", "Each recipe", header, rows)


def _tabulate_leads(comparison: Comparison) -> Table:
  best, rows = comparison.best, []
  for other in (result for result in comparison.results if result is not best):
    for_others = best.sample.interval_for_others(best.hit - 1.0 * other.hit, lowest=-1)
    rows.append([other.recipe, *signed_lead(*best.lead_over(other), for_others)])
  header = "Against", f"Lead of {best.recipe}", *name_intervals(best.sample)
  return Table("leads", "The most accurate against each other recipe", header, rows)


def _tabulate_sweep(comparison: Comparison) -> Table:
  rows: list[list[Cell]] = [
    [result.recipe, ", ".join(f"{k}={v}" for k, v in each.settings.items()), *each[1:]]
    for result in comparison.results
    for each in result.sweep
  ]
  header = "Recipe", "Settings", "Validation accuracy", "Folds won"
  title = "The sweep: each fold tests only what did best on its validation part"
  return Table("sweep", title, header, rows)


def _tabulate_groups(comparison: Comparison) -> Table:
  rows: list[list[Cell]] = [
    [result.recipe, people, len(each), fmean(each), min(each), max(each), 1 / people]
    for result in comparison.results
    for people, each in result.by_people
  ]
  header = "Recipe", "People", "Groups", "Accuracy", "Lowest", "Highest", "1 / people"
  return Table("by_people", "Accuracy by the number of people", header, rows)
