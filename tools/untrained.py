"""Any recipe with a random network, for checks and timings that need no skill."""

from collections.abc import Sequence

import jax
import numpy as np

from wipid_jax import Config, Dataset, Gallery, Identifier
from wipid_jax.data import list_windows
from wipid_jax.feed import Feeder
from wipid_jax.identity.calibration import Calibration
from wipid_jax.identity.enrolment import Enrolment, Summary
from wipid_jax.identity.weights import weights_hash
from wipid_jax.models import Recogniser, transform
from wipid_jax.training import fitting


def untrained(config: Config, dataset: Dataset) -> Identifier:
  """Only the closed-form parts are fitted to `dataset`. Its answers mean nothing."""
  random = np.random.default_rng(0)
  recogniser = Recogniser.of(config, len(dataset.people))
  windows, shape = list_windows(dataset, dataset.spans), dataset.input_shape
  variables = fitting.fit_closed_form(recogniser, Feeder(dataset), windows, windows)
  one = jax.ShapeDtypeStruct((1, *shape), np.float32)

  def weights(window):
    x = recogniser.network_input(variables, transform.prepare(config.input, window))
    return recogniser.network.init(jax.random.key(0), x, train=False)

  if recogniser.has_network:
    shapes = jax.eval_shape(weights, one)
    variables |= jax.tree.map(lambda leaf: _draw(random, leaf.shape), shapes)
  width = jax.eval_shape(recogniser.apply, variables, one).embedding.shape[1]
  return Identifier(
    config,
    jax.device_put(variables),
    shape,
    random_gallery(weights_hash(variables), dataset.people, width),
    Calibration(spread=0.2, separation=4.0, limit=1.5),
    dataset.profile,
  )


def random_gallery(model: str, people: Sequence[str], width: int) -> Gallery:
  centroids = np.random.default_rng(0).normal(size=(len(people), width)).astype("f")
  summaries = [Summary(10, 0.2, 10)] * len(people)
  return Gallery(
    model, width, tuple(map(Enrolment.of_mean, people, centroids, summaries))
  )


def _draw(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
  """No gate is left at zero, so every layer shows in the outputs."""
  if len(shape) == 1:
    return random.uniform(0.1, 0.5, shape).astype(np.float32)
  deviation = 0.5 / np.sqrt(np.prod(shape[:-1]))
  return random.normal(0, deviation, shape).astype(np.float32)
