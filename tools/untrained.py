"""Any recipe with a random network, for checks and timings that need no skill."""

import functools
from collections.abc import Sequence

import jax
import numpy as np

from wipid_jax import Config, Dataset, Gallery, Identifier, Split
from wipid_jax.identity.gallery.enrolment import Enrolment, Summary
from wipid_jax.identity.rule import Calibration
from wipid_jax.models.building import abstract_batch
from wipid_jax.models.model import compute_outputs, for_gallery
from wipid_jax.models.variables import FITTED
from wipid_jax.runs.finishing import find_requirements
from wipid_jax.runs.weights import weights_hash
from wipid_jax.training.job import Job


def plan_on_all(config: Config, dataset: Dataset) -> Job:
  """With every window in the training part."""
  config = config.updated({"train.keep": "last"})
  return Job.plan(dataset, config, Split(dataset.spans, ()), 0)


def untrained(config: Config, dataset: Dataset) -> Identifier:
  """Only the closed-form parts are fitted to `dataset`. Its answers mean nothing."""
  random, job = np.random.default_rng(0), plan_on_all(config, dataset)
  variables, one = (
    job.fit_closed_form(),
    abstract_batch(1, dataset.input_shape, job.needs),
  )
  init = functools.partial(job.model.clone(start=lambda: variables).init, train=False)
  for name, shapes in jax.eval_shape(init, jax.random.key(0), one).items():
    if name not in FITTED:
      variables[name] = jax.tree.map(lambda leaf: _draw(random, leaf.shape), shapes)
  embeds = for_gallery(job.model, variables)
  width = compute_outputs.eval_shape(embeds, variables, one).embedding.shape[1]
  gallery = random_gallery(weights_hash(variables), dataset.people, width)
  parts = jax.device_put(variables), find_requirements(job), gallery
  return Identifier(job.config, *parts, Calibration(separation=4.0))


def random_gallery(model: str, people: Sequence[str], width: int) -> Gallery:
  centroids = np.random.default_rng(0).normal(size=(len(people), width)).astype("f")
  summaries = [Summary(10, 0.2)] * len(people)
  return Gallery(
    model, width, tuple(map(Enrolment.from_mean, people, centroids, summaries))
  )


def _draw(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
  """No gate is left at zero, so every layer shows in the outputs."""
  if len(shape) == 1:
    return random.uniform(0.1, 0.5, shape).astype(np.float32)
  deviation = 0.5 / np.sqrt(np.prod(shape[:-1]))
  return random.normal(0, deviation, shape).astype(np.float32)
