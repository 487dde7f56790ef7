"""The open-set protocol on Wi-PER81, over its five folds.

    python -m tools.open_set --data=DATA --workdir=DIR

In the first fold, people whose number mod 5 is 1, 2 or 3 train the model, those with
4 are only enrolled, from file A, and those with 0 are strangers. Every window of
file B of the last two groups is a probe. The other folds rotate the residues.
"""

import dataclasses
import functools
from pathlib import Path

import numpy as np
from absl import flags

import wipid_jax
from tools import experiments
from wipid_jax import metrics
from wipid_jax.cli import runtime
from wipid_jax.data import cut_windows, list_windows
from wipid_jax.evaluation import summary
from wipid_jax.evaluation.open_set import Trials
from wipid_jax.identity.scoring import cosines

RECIPES = flags.DEFINE_list("recipes", "lda,default", "The first is the reference.")
FOLDS = 5
STRANGERS, ENROLLED = 0, 4


def of_people(dataset, names):
  """A view of the dataset that holds these people alone."""
  segments = tuple(s for s in dataset.segments if s.person in names)
  fingerprint = f"{dataset.fingerprint}:{','.join(names)}"
  return dataclasses.replace(
    dataset, segments=segments, fingerprint=fingerprint, path=None
  )


def run_fold(data, workdir, job):
  """The trials of one recipe on one fold, and whose each probe is."""
  recipe, fold = job
  runtime.start()
  dataset = wipid_jax.Dataset.open(data)
  role = (np.array(dataset.people, int) - fold) % FOLDS
  known = [
    p
    for p, r in zip(dataset.people, role, strict=True)
    if r not in (STRANGERS, ENROLLED)
  ]
  folder = Path(workdir, f"{Path(recipe).stem}-fold{fold + 1}")
  identifier = wipid_jax.train(of_people(dataset, known), folder, recipe, progress=True)

  def embedded(spans, roles):
    windows = list_windows(dataset, spans)
    windows = windows[np.isin(role[windows.person], roles)]
    amplitudes = cut_windows(dataset.amplitude, windows.start, dataset.window)
    return identifier.embed(amplitudes), windows.person

  split = wipid_jax.make_split(dataset, "given")
  gallery = wipid_jax.Gallery.of(
    identifier.hash, dataset.people, *embedded(split.train, [ENROLLED])
  )
  probes, person = embedded(split.validation + split.test, [ENROLLED, STRANGERS])
  own = [gallery.find(dataset.people[index]) for index in person]
  scores = np.asarray(cosines(probes, gallery.centroids))
  rows = np.array([-1 if row is None else row for row in own])
  return Trials(scores, rows, identifier.matcher(gallery).threshold()), person


def mean_figures(folds, weight):
  """Each figure's mean over the folds, with a `weight` for each person."""
  return np.mean(
    [[*trials.figures(weight[who]).values()] for trials, who in folds], axis=0
  )


def with_intervals(figure, people):
  low, high = metrics.bootstrap(figure, np.arange(people))
  cells = zip(figure(np.ones(people)), low, high, strict=True)
  return [f"{value:.3f} ({summary.span(limits)})" for value, *limits in cells]


def main():
  data, recipes = experiments.DATA.value, RECIPES.value
  people = wipid_jax.Dataset.open(data).people
  if not all(map(str.isdecimal, people)):
    raise wipid_jax.WipidError(f"{data} does not number its people, as Wi-PER81 does.")
  jobs = [(recipe, fold) for recipe in recipes for fold in range(FOLDS)]
  done = experiments.each(
    functools.partial(run_fold, data, experiments.WORKDIR.value), jobs
  )
  figures = {
    f"`{recipe}`": functools.partial(mean_figures, done[FOLDS * index :][:FOLDS])
    for index, recipe in enumerate(recipes)
  }
  first, *_, last = [*figures.values()] * 2
  figures["Last less first"] = lambda weight: last(weight) - first(weight)
  columns = [with_intervals(figure, len(people)) for figure in figures.values()]
  labels = [summary.OPEN_SET[key] for key in done[0][0].figures()]
  table = experiments.table(["", *figures], zip(labels, *columns, strict=True))
  experiments.publish("open_set.md", table)


if __name__ == "__main__":
  experiments.run_tool(main)
