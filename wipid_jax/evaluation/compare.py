"""Trains and scores several recipes on the same folds, with several seeds."""

import contextlib
import dataclasses
import hashlib
import itertools
import json
import math
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import tqdm

from wipid_jax import data
from wipid_jax.base import devices, storage
from wipid_jax.base.errors import WipidError
from wipid_jax.base.progress import announce
from wipid_jax.base.storage import Json
from wipid_jax.base.wording import printable
from wipid_jax.config import Config
from wipid_jax.config.recipes import load_recipe
from wipid_jax.data import Dataset, Split, Windows
from wipid_jax.evaluation import evaluate
from wipid_jax.evaluation.closed_set import score_closed_set
from wipid_jax.evaluation.comparison import Candidate, Comparison, Groups, Result
from wipid_jax.evaluation.controls import Controls, measure_data
from wipid_jax.evaluation.predictions import Predictions, predict_test
from wipid_jax.models.building import build_model
from wipid_jax.runs.train import carry_out
from wipid_jax.runs.trained import RunIdentifier
from wipid_jax.training.checkpoints import CHECKPOINTS
from wipid_jax.training.job import Job
from wipid_jax.training.step import Loss
from wipid_jax.training.validating import validate

Folds = Literal["session"] | int | Sequence[Split] | None
DEFAULT_FOLDS = 5


def compare(
  dataset: Dataset,
  workdir: storage.PathLike | None,
  recipes: Iterable[str] | Mapping[str, Config],
  *,
  folds: Folds = None,
  split: str | None = None,
  seeds: int = 1,
  loss: Loss | None = None,
  sweep: Mapping[str, Sequence[object]] | None = None,
  people: Sequence[int] = (),
  groups: int = 3,
  write: bool = False,
  progress: bool = False,
) -> Comparison:
  """Trains and scores recipes on the same folds.

  Each run is kept in `workdir`, so the same call resumes, or adds to what is there.

  Args:
    dataset: Two or more people.
    workdir: A new folder, or that of an earlier comparison. None keeps nothing.
    recipes: Each a name or a config file, with any changes, as in
      "small:train.epochs=5". Or configs by their labels.
    folds: As `wipid_jax.folds` takes them, or splits. By default the split that came
      with the data, or else the hardest folds that it allows.
    split: One split of this kind, in place of folds.
    seeds: How many times each network is trained on each fold.
    loss: Your own, as `train` takes it, for every recipe that has a network.
    sweep: Values to try, as in `{"train.margin": [0, 0.25]}`. In each fold the best
      combination on validation data is chosen, and only that is tested.
    people: Sizes of groups to draw, each of which is trained and tested too.
    groups: How many to draw of each size.
    write: Whether to write the report, the tables and each window's result in
      `workdir`, as `wipid compare` does.
    progress: Whether to show a bar on standard error.

  Returns:
    Each recipe's scores on the same test windows.
  """
  if not isinstance(recipes, Mapping):
    recipes = {recipe: load_recipe(recipe) for recipe in recipes}
  if not recipes or min(seeds, groups) < 1:
    raise WipidError("A comparison needs a recipe, and `seeds=` and `groups=` from 1.")
  if split and folds:
    raise WipidError("Give either `folds=` or `split=`.")
  folds = folds if split or folds is not None else _choose_folds(dataset)
  splits = _make_splits(dataset, folds, split)
  entrants = [
    _enter(label, config, dataset, splits[0], seeds, loss, sweep or {})
    for label, config in recipes.items()
  ]
  drawn = _draw_groups(dataset, people, groups, folds)
  folder = None if workdir is None else _claim(storage.as_path(workdir))
  if write and not folder:
    raise WipidError("`write=True` needs a `workdir=`.")
  runs = sum(len(each.configs) * each.seeds for each in entrants) * len(splits)
  total = runs * (1 + sum(map(len, drawn.values())))
  with tqdm.tqdm(total=total, unit="run", disable=None if progress else True) as bar:
    bench = _Bench(folder, bar)
    found = [bench.test(each, dataset, splits) for each in entrants]
    by_people = [
      bench.test_groups(each, dataset, drawn, folds, split) for each in entrants
    ]
  announce("Measuring the controls", progress)
  tests = found[0].seeds[0]  # All recipes share their test windows.
  shared = measure_data(dataset, evaluate.join_samples(tests).sessions)
  results = [
    _score(*each, shared, len(found)) for each in zip(found, by_people, strict=True)
  ]
  notes = evaluate.data_notes(dataset) + [n for test in tests for n in test.left_out]
  notes += evaluate.interval_notes(results[0].sample, *(r.closed_set for r in results))
  fold = np.repeat(np.arange(len(tests)), [len(test.windows) for test in tests])
  windows = Windows.join([test.windows for test in tests])
  comparison = Comparison(dataset, splits, windows, fold, results, notes)
  if write and folder:
    from wipid_jax.evaluation.report.page import write_comparison  # Slow to import.

    announce("Drawing the report", progress)
    write_comparison(comparison, folder)
  return comparison


class _Entrant(NamedTuple):
  """A recipe, with a config for each of a sweep's `settings`."""

  label: str
  settings: list[Json]
  configs: list[Config]
  seeds: int


def _enter(
  label: str,
  config: Config,
  dataset: Dataset,
  split: Split,
  seeds: int,
  loss: Loss | None,
  sweep: Mapping[str, Sequence[object]],
) -> _Entrant:
  if not all(map(len, sweep.values())):
    raise WipidError("Each setting of `sweep=` needs one or more values.")
  settings = [
    dict(zip(sweep, v, strict=True)) for v in itertools.product(*sweep.values())
  ]
  configs = [config.updated(each) for each in settings]
  networks = [build_model(each, 1).network for each in configs]
  configs = [
    each.with_parts(loss=loss if network else None)
    for each, network in zip(configs, networks, strict=True)
  ]
  for each in configs:  # What cannot train is refused before anything has.
    Job.plan(dataset, each, split, 0)
  if len(configs) > 1 and not split.validation:
    raise WipidError("A `sweep=` chooses on validation data, and this split has none.")
  return _Entrant(label, settings, configs, seeds if any(networks) else 1)


def _choose_folds(dataset: Dataset) -> Folds:
  """The hardest there are. None stands for the dataset's default split."""
  choices: tuple[Literal["session"], int] = "session", DEFAULT_FOLDS
  for choice in () if any(segment.part for segment in dataset.segments) else choices:
    with contextlib.suppress(WipidError):
      data.folds(dataset, choice)
      return choice
  return None


def _make_splits(dataset: Dataset, folds: Folds, kind: str | None) -> Sequence[Split]:
  if isinstance(folds, str | int):
    return data.folds(dataset, folds)  # type: ignore[arg-type]
  splits = [data.make_split(dataset, kind)] if folds is None else folds
  if not (splits and all(split.test for split in splits)):
    raise WipidError("A comparison needs folds that each have a test part.")
  return splits


def _draw_groups(
  dataset: Dataset, sizes: Sequence[int], count: int, folds: Folds
) -> dict[int, list[tuple[str, ...]]]:
  """Different groups of each size. Asking for more keeps the first ones."""
  everyone = dataset.people
  if not all(2 <= size <= len(everyone) for size in sizes):
    raise WipidError(f"Each size in `people=` must be from 2 to {len(everyone)}.")
  if sizes and not isinstance(folds, str | int | None):
    raise WipidError("Your own splits are of everyone. With `people=`, use `split=`.")
  drawn = {}
  for size in sorted(set(sizes)):
    random = np.random.default_rng(size)
    found: dict[tuple[str, ...], None] = {}
    while len(found) < min(count, math.comb(len(everyone), size)):
      found[tuple(sorted(random.choice(everyone, size, replace=False).tolist()))] = None
    drawn[size] = list(found)
  return drawn


class _Tested(NamedTuple):
  """A recipe's predictions, by seed and then by fold."""

  label: str
  seeds: list[list[Predictions]]
  sweep: list[Candidate]


@dataclasses.dataclass(frozen=True)
class _Bench:
  """Trains each run once, in a folder that is named after what decides it."""

  workdir: Path | None
  bar: tqdm.tqdm

  def test(
    self, entrant: _Entrant, dataset: Dataset, splits: Sequence[Split]
  ) -> _Tested:
    """Each fold chooses alone, since its validation part is another fold's test."""
    self.bar.set_description(printable(entrant.label))
    folds, scores, winners = [], [], []
    for split in splits:
      runs = [
        [self._train(entrant.label, dataset, c, split, n) for n in range(entrant.seeds)]
        for c in entrant.configs
      ]
      has_sweep = any(entrant.settings)
      scores.append([_validate(seeds, dataset) for seeds in runs] if has_sweep else [])
      winners.append(scores[-1].index(max(scores[-1])) if has_sweep else 0)
      folds.append([predict_test(each, dataset) for each in runs[winners[-1]]])
    sweep = [
      Candidate(each, float(np.mean([fold[n][0] for fold in scores])), winners.count(n))
      for n, each in enumerate(entrant.settings)
      if each
    ]
    return _Tested(entrant.label, list(map(list, zip(*folds, strict=True))), sweep)

  def test_groups(
    self,
    entrant: _Entrant,
    dataset: Dataset,
    drawn: Mapping[int, list[tuple[str, ...]]],
    folds: Folds,
    kind: str | None,
  ) -> list[Groups]:
    def measure_accuracy(group: tuple[str, ...]) -> float:
      own = dataset.select(people=group)
      tested = self.test(entrant, own, _make_splits(own, folds, kind))
      hits = [p.named == p.sample.person for seed in tested.seeds for p in seed]
      return float(np.concatenate(hits).mean())

    return [Groups(n, list(map(measure_accuracy, each))) for n, each in drawn.items()]

  def _train(
    self, label: str, dataset: Dataset, config: Config, split: Split, seed: int
  ) -> RunIdentifier:
    job = Job.plan(dataset, config, split, seed)
    folder = self.workdir and self.workdir / "runs" / _name_run(label, job)
    identifier = carry_out(job, folder)
    if folder:
      shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)
    self.bar.update()
    return identifier


@devices.own_placement()
def _validate(seeds: list[RunIdentifier], dataset: Dataset) -> tuple[float, float]:
  """The mean accuracy and, to part equals, the negated loss: higher is better."""
  first = seeds[0]
  job = Job(dataset, first.config, first.record.run.split, 0, len(first.people))
  rows = [validate(job, devices.replicate(each.variables)) for each in seeds]
  accuracy, loss = (
    float(np.mean([row.get(f"validation_{key}", np.nan) for row in rows]))
    for key in ("accuracy", "loss")
  )
  return accuracy, -loss


def _claim(workdir: Path) -> Path:
  if not (workdir / "runs").is_dir():
    storage.require_vacant(workdir)
    (workdir / "runs").mkdir(parents=True)
    storage.make_private(workdir)
  return workdir


def _name_run(label: str, job: Job) -> str:
  """After everything that decides its result."""
  data = job.dataset.fingerprint, job.split.identity()
  decisive = [*data, job.config.flat(), job.checksum, job.seed]
  digest = hashlib.sha256(json.dumps(decisive).encode()).hexdigest()[:12]
  name = re.sub(r"\W+", "-", Path(label.split(":")[0]).stem)[:24]
  return f"{name}-{digest}"


def _score(
  tested: _Tested, by_size: list[Groups], shared: Controls, tries: int
) -> Result:
  label, seeds, sweep = tested
  first, sample = seeds[0][0], evaluate.join_samples(seeds[0])
  named = np.array([np.concatenate([fold.named for fold in folds]) for folds in seeds])
  baseline = np.concatenate([fold.named_by_baseline for fold in seeds[0]])
  ranks = [evaluate.score_reidentification(fold) for s in seeds for fold in s]
  return Result(
    label,
    sample,
    named,
    [[fold.outputs.embedding for fold in folds] for folds in seeds],
    first.embedded,
    score_closed_set(first.dataset.people, sample, named, baseline),
    {key: float(np.mean([each[key] for each in ranks])) for key in ranks[0]},
    evaluate.score_fitted_controls(seeds[0]) | shared | first.embedded.controls(),
    sweep,
    by_size,
    tries,
  )
