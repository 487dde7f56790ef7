"""Trains and scores many runs in one folder. Repeating a command resumes it."""

import dataclasses
import hashlib
import json
import multiprocessing
import os
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from absl import app, flags, logging

import wipid_jax
from wipid_jax import metrics, storage
from wipid_jax.cli import runtime
from wipid_jax.data import SPLIT_KINDS

DATA = flags.DEFINE_string("data", None, "What `wipid convert` wrote.")
WORKDIR = flags.DEFINE_string("workdir", None, "A folder for the runs and the results.")
SPLIT = flags.DEFINE_enum("split", None, SPLIT_KINDS, "By default the hardest.")
SEEDS = flags.DEFINE_integer("seeds", 1, "Runs for each row.", lower_bound=1)
JOBS = flags.DEFINE_integer("jobs", 1, "Runs at a time.", lower_bound=1)


@dataclasses.dataclass(frozen=True)
class Trial:
  """One run. Its folder is named after everything that decides its result."""

  data: str
  workdir: str
  split: str | None
  config: wipid_jax.Config
  seed: int

  def result(self):
    """The stored figures, made first if they are missing."""
    dataset = wipid_jax.Dataset.open(self.data)
    split = wipid_jax.make_split(dataset, self.split)
    key = json.dumps([dataset.fingerprint, split.kind, self.config.flat(), self.seed])
    folder = Path(self.workdir, "runs", hashlib.sha256(key.encode()).hexdigest()[:12])
    stored = folder.with_suffix(".json")
    if not stored.exists():
      result = self._measure(dataset, split, folder)
      with storage.atomic_file(stored) as file:
        file.write(json.dumps(result).encode())
      shutil.rmtree(folder / "checkpoints", ignore_errors=True)
    return json.loads(stored.read_bytes())

  def _measure(self, dataset, split, folder):
    runtime.start()
    began = time.monotonic()
    wipid_jax.train(
      dataset, folder, self.config, split=split, seed=self.seed, progress=True
    )
    seconds = time.monotonic() - began
    evaluation = wipid_jax.evaluate(folder, dataset)
    person = evaluation.windows.person
    return evaluation.to_json() | {
      "run": str(folder),
      "seconds": seconds,
      "history": evaluation.run.history(),
      "person": person.tolist(),
      "hit": (evaluation.outputs.logits.argmax(axis=1) == person).tolist(),
    }


@dataclasses.dataclass(frozen=True)
class Row:
  """The results of one config, one for each seed."""

  results: list[dict]

  def mean(self, key):
    return float(np.mean([result[key] for result in self.results]))

  @property
  def hit(self):
    """Each test window's share of seeds that named it rightly."""
    return np.mean([result["hit"] for result in self.results], axis=0)

  def lead_over(self, other):
    """The difference in accuracy, with a paired 95% interval bootstrapped by person."""
    if other.results == self.results:
      return ""
    difference = self.hit - other.hit
    low, high = metrics.mean_interval(difference, np.array(self.results[0]["person"]))
    return f"{difference.mean():+.3f} ({low:+.3f} to {high:+.3f})"

  def validation_accuracy(self, keep):
    """Of the epoch that `keep` chooses; None for a classical model."""
    curves = [[e["validation_accuracy"] for e in r["history"]] for r in self.results]
    return (
      np.mean([max(c) if keep == "best" else c[-1] for c in curves])
      if curves[0]
      else None
    )


def recipe(name, **settings):
  """A named config, with `train__epochs=5` for `train.epochs`.

  Closed-set figures need no threshold, so it is not cross-fitted.
  """
  settings = {key.replace("__", "."): value for key, value in settings.items()}
  return wipid_jax.load_config(name, {"calibration.folds": 1} | settings)


def each(function, items):
  """`function` of each item, `--jobs` at a time."""
  if JOBS.value == 1:
    return list(map(function, items))
  os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # They share a GPU.
  with ProcessPoolExecutor(JOBS.value, multiprocessing.get_context("spawn")) as pool:
    return list(pool.map(function, items))


def run_all(configs):
  """A `Row` for each distinct config, by the flags."""
  trials = [
    Trial(DATA.value, WORKDIR.value, SPLIT.value, config, seed)
    for seed in range(SEEDS.value)
    for config in dict.fromkeys(configs)
  ]
  rows = {config: Row([]) for config in configs}
  for trial, result in zip(trials, each(Trial.result, trials), strict=True):
    rows[trial.config].results.append(result)
  return rows


def table(header, rows):
  """Markdown. Numbers get three decimals."""

  def line(cells):
    shown = (f"{c:.3f}" if isinstance(c, float) else str(c or "") for c in cells)
    return f"| {' | '.join(shown)} |"

  return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


def publish(name, text):
  """Prints Markdown, and keeps it in `--workdir`."""
  with storage.atomic_file(Path(WORKDIR.value, name)) as file:
    file.write(f"{text}\n".encode())
  print(text)


def describe(row):
  result = row.results[0]
  return (
    f"Split: {result['split']}, {result['windows']} test windows; "
    f"seeds: {len(row.results)}. {result['shows']}"
  )


def run_tool(main):
  """Parses the flags and calls `main()`. Bad input ends in a message."""
  flags.mark_flags_as_required(["data", "workdir"])

  def guarded(_):
    logging.set_verbosity(logging.WARNING)  # Orbax narrates every checkpoint.
    try:
      main()
    except wipid_jax.WipidError as error:
      sys.exit(str(error))

  app.run(guarded)
