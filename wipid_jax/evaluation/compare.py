"""Trains and scores several recipes on the same folds, with several seeds.

Axes: N test windows of all folds, R seeds, D embedding.
"""

import contextlib
import dataclasses
import functools
import hashlib
import itertools
import json
import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tqdm

from wipid_jax import data, storage
from wipid_jax.config import Config
from wipid_jax.data import Dataset, Split, Windows
from wipid_jax.errors import WipidError
from wipid_jax.evaluation import controls
from wipid_jax.evaluation.closed_set import ClosedSet, Sample, score_closed_set
from wipid_jax.evaluation.controls import Control, Embedded, Features
from wipid_jax.evaluation.evaluate import NO_INTERVAL, data_notes, evaluate
from wipid_jax.evaluation.verdict import Verdict, judge
from wipid_jax.metrics import Interval
from wipid_jax.models import Model
from wipid_jax.recipes import load_recipe
from wipid_jax.training.train import check_request, train
from wipid_jax.wording import printable

Folds = Literal["session"] | int | Sequence[Split] | None
DEFAULT_FOLDS = 5


@dataclasses.dataclass(frozen=True, eq=False)
class Result:
  """One recipe's scores. A closed-form model has one seed, since it draws nothing.

  Attributes:
    named: Whom it names in each test window, `[R, N]`.
    embeddings: For each seed and fold, those of the fold's test windows, `[n, D]`.
    embedded: Held-out windows, under the first of its models.
  """

  recipe: str
  sample: Sample
  named: np.ndarray
  embeddings: list[list[np.ndarray]]
  embedded: Embedded
  closed_set: ClosedSet
  reidentification: dict[str, float]
  controls: dict[str, Control]

  @property
  def hit(self) -> np.ndarray:
    return self.named == self.sample.person

  @functools.cached_property
  def verdict(self) -> Verdict:
    people = len(self.embedded.dataset.people)
    return judge(self.hit, self.sample, people, self.controls)

  def lead_over(self, other: "Result") -> tuple[float, Interval | None]:
    """The paired difference in accuracy."""
    difference = self.hit.astype(float) - other.hit
    return float(difference.mean()), self.sample.interval(difference, lowest=-1)


@dataclasses.dataclass(frozen=True, eq=False)
class Comparison:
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
    return max(self.results, key=lambda result: result.closed_set.accuracy)

  def to_json(self) -> list[dict[str, Any]]:
    """A row for each recipe, as `wipid compare --json` prints them."""
    return [self._row(result) for result in self.results]

  def _row(self, result: Result) -> dict[str, Any]:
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
      "chance": scores.chance,
      "fold_accuracies": [float(result.hit[:, self.fold == n].mean()) for n in folds],
      "f1": scores.f1,
      "against": reference.recipe,
      "lead": lead,
      "lead_low": limits and limits[0],
      "lead_high": limits and limits[1],
      "controls": {name: control.figure for name, control in result.controls.items()},
      "verdict": result.verdict.sentence,
      "notes": self.notes,
    }


def splits_for(dataset: Dataset, folds: Folds) -> Sequence[Split]:
  """By default the split that came with the data, or the hardest folds there are."""
  if isinstance(folds, str | int):
    return data.folds(dataset, folds)  # type: ignore[arg-type]
  if folds is not None:
    return folds
  if not any(segment.part for segment in dataset.segments):
    choices: tuple[Any, ...] = ("session", DEFAULT_FOLDS)
    for choice in choices:
      with contextlib.suppress(WipidError):
        return data.folds(dataset, choice)
  return [data.make_split(dataset)]


def compare(
  dataset: Dataset,
  workdir: storage.PathLike,
  recipes: Iterable[str] | Mapping[str, Config],
  *,
  folds: Folds = None,
  seeds: int = 1,
  progress: bool = False,
) -> Comparison:
  """Keeps each run under `workdir`, so the same call resumes, or adds to what is there.

  Args:
    dataset: Two or more people.
    workdir: A new folder, or that of an earlier comparison.
    recipes: Each a name or a config file, with any changes, as in
      "small:train.epochs=5". Or configs by their labels.
    folds: As `wipid_jax.folds` takes them, or splits. See `splits_for`.
    seeds: How many times each network is trained on each fold.
    progress: Whether to show a bar on standard error.
  """
  if not isinstance(recipes, Mapping):
    recipes = {recipe: load_recipe(recipe) for recipe in recipes}
  if not recipes or seeds < 1:
    raise WipidError("A comparison needs a recipe, and `seeds=` of 1 or more.")
  # Closed-set figures need no threshold, so it is not cross-fitted.
  configs = {
    label: config.updated({"calibration.folds": 1}).as_trained()
    for label, config in recipes.items()
  }
  for config in configs.values():
    check_request(dataset, config, 0)
  splits = splits_for(dataset, folds)
  if not (splits and all(split.test for split in splits)):
    raise WipidError("A comparison needs folds that each have a test part.")
  _claim(Path(workdir))
  counts = {n: seeds if Model.of(c, 0).network else 1 for n, c in configs.items()}
  total = sum(counts.values()) * len(splits)
  with tqdm.tqdm(
    total=total, unit="run", disable=None if progress else True, file=sys.stderr
  ) as bar:
    trainer = _Trainer(dataset, Path(workdir), splits, bar)
    results = [
      trainer.result(label, configs[label], counts[label]) for label in configs
    ]
  return trainer.comparison(results)


def _claim(workdir: Path) -> None:
  if not (workdir / "runs").is_dir():
    storage.require_vacant(workdir)
    (workdir / "runs").mkdir(parents=True)
    storage.make_private(workdir)


class _Trainer:
  """Trains and scores on one list of folds. What all recipes share is found once."""

  def __init__(
    self, dataset: Dataset, workdir: Path, splits: Sequence[Split], bar: tqdm.tqdm
  ) -> None:
    self._dataset, self._workdir, self._splits, self._bar = (
      dataset,
      workdir,
      splits,
      bar,
    )
    self._tests: list[Windows] = []
    self._baseline: list[np.ndarray] = []
    self._notes, self._new_sessions = data_notes(dataset), True

  def _folder(self, label: str, config: Config, split: Split, seed: int) -> Path:
    """Named after everything that decides the result."""
    code = [part.source for part in config.own_parts().values()]
    decisive = [self._dataset.fingerprint, split.to_json(), config.flat(), code, seed]
    digest = hashlib.sha256(json.dumps(decisive).encode()).hexdigest()[:12]
    name = re.sub(r"\W+", "-", Path(label.split(":")[0]).stem)[:24]
    return self._workdir / "runs" / f"{name}-{digest}"

  def result(self, label: str, config: Config, seeds: int) -> Result:
    named, embeddings, ranks, embedded = [], [], [], None
    self._bar.set_description(printable(label))
    for seed, (fold, split) in itertools.product(range(seeds), enumerate(self._splits)):
      folder = self._folder(label, config, split, seed)
      found = evaluate(
        train(self._dataset, folder, config, split=split, seed=seed), self._dataset
      )
      shutil.rmtree(folder / "checkpoints", ignore_errors=True)
      if fold == len(self._tests):
        self._tests.append(found.windows)
        self._baseline.append(found.named_by_baseline)
        self._notes += found.left_out
        self._new_sessions &= found.sample.new_sessions
      named.append(found.named)
      embeddings.append(np.asarray(found.outputs.embedding))
      ranks.append(found.reidentification)
      embedded = embedded or found.embedded
      self._bar.update()
    assert embedded
    count, every = len(self._splits), np.concatenate(named).reshape(seeds, -1)
    baseline = np.concatenate(self._baseline)
    return Result(
      label,
      self._sample,
      every,
      [embeddings[first : first + count] for first in range(0, len(embeddings), count)],
      embedded,
      score_closed_set(self._dataset.people, self._sample, every, baseline),
      {key: float(np.mean([each[key] for each in ranks])) for key in ranks[0]},
      self._controls | embedded.controls(),
    )

  @functools.cached_property
  def _sample(self) -> Sample:
    return Sample.of(Windows.joined(self._tests), new_sessions=self._new_sessions)

  @functools.cached_property
  def _controls(self) -> dict[str, Control]:
    features, people = Features(self._dataset), len(self._dataset.people)
    folds = [
      controls.predictions(features, self._dataset.windows(split.train), features, test)
      for split, test in zip(self._splits, self._tests, strict=True)
    ]
    fitted = {
      name: controls.scored(
        np.concatenate([f[name] for f in folds]), self._sample, people
      )
      for name in folds[0]
    }
    return fitted | controls.of_data(features, new_sessions=self._new_sessions)

  def comparison(self, results: list[Result]) -> Comparison:
    fold = np.repeat(np.arange(len(self._tests)), [len(test) for test in self._tests])
    notes = self._notes + [NO_INTERVAL] * (
      not results[0].closed_set.intervals["accuracy"]
    )
    windows = Windows.joined(self._tests)
    return Comparison(self._dataset, self._splits, windows, fold, results, notes)
