"""The jitted training step. Axes: N steps in a dispatch, B batch."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from wipid_jax import devices
from wipid_jax.config import AugmentConfig, Config
from wipid_jax.feed import Feed, Feeder, gathered
from wipid_jax.models import Recogniser, Variables, transform
from wipid_jax.models.wipid import COSINE_SCALE
from wipid_jax.training.augment import augmented_input

_ADAM = optax.scale_by_adam(b1=0.9, b2=0.999)


class TrainState(NamedTuple):
  """What changes in a step. `weights` holds `params` and `batch_stats`."""

  weights: Variables
  adam: optax.ScaleByAdamState


class Batches(NamedTuple):
  """N steps' data: what `Feeder.stage` yields, people `[N, B]` and rates `[N]`."""

  staged: jax.Array
  person: jax.Array
  learning_rate: jax.Array


@dataclasses.dataclass(frozen=True)
class Objective:
  """The settings that a compiled step depends on, and no others."""

  recogniser: Recogniser
  augment: AugmentConfig
  margin: float
  reconstruction_weight: float
  weight_decay: float

  @classmethod
  def of(cls, config: Config, num_people: int) -> "Objective":
    train = config.train
    return cls(
      Recogniser.of(config, num_people),
      config.augment,
      train.margin,
      train.reconstruction_weight,
      train.weight_decay,
    )

  def loss(
    self, params: Any, batch_stats: Any, x: jax.Array, person: jax.Array
  ) -> tuple[jax.Array, Any]:
    """The loss on a network's input `x`, and the new BatchNorm statistics.

    The window's statistics play no part: they fit the training data so well that
    they would leave the network nothing to learn from.
    """
    weights = {"params": params, "batch_stats": batch_stats}
    out, changed = self.recogniser.network.apply(
      weights, x, train=True, mutable=["batch_stats"]
    )
    target = jax.nn.one_hot(person, self.recogniser.num_people)
    logits = out.logits - COSINE_SCALE * self.margin * target
    loss = optax.softmax_cross_entropy(logits, target).mean()
    if self.reconstruction_weight and out.reconstruction is not None:
      loss += self.reconstruction_weight * jnp.mean((out.reconstruction - x) ** 2)
    return loss, changed["batch_stats"]


def initial_state(
  recogniser: Recogniser, fitted: Variables, input_shape: tuple[int, ...], seed: int
) -> TrainState:
  """Fresh weights for windows of `input_shape`, `(A, S, T)`."""
  x = jax.eval_shape(
    lambda w: recogniser.network_input(fitted, transform.prepare(recogniser.input, w)),
    jax.ShapeDtypeStruct((1, *input_shape), jnp.float32),
  )
  return _initial_state(recogniser, x.shape, jax.random.key(seed))


# It runs once, and an optimised build takes four times as long to compile.
@functools.partial(
  jax.jit,
  static_argnums=(0, 1),
  compiler_options={"xla_backend_optimization_level": 0},
)
def _initial_state(
  recogniser: Recogniser, shape: tuple[int, ...], key: jax.Array
) -> TrainState:
  variables = recogniser.network.init(key, jnp.zeros(shape), train=False)
  weights = {"batch_stats": {}, **variables}
  return TrainState(weights, _ADAM.init(weights["params"]))


def dispatches(
  feeder: Feeder, start: np.ndarray, person: np.ndarray, rate: np.ndarray
) -> Iterator[Batches]:
  """Divides an epoch, `[steps, B]` and `[steps]`, among calls of `train_steps`.

  An accelerator that holds the data takes it whole. A CPU takes single steps: inside
  a loop, XLA runs a convolution's gradient there ten times slower.
  """
  calls = 1 if feeder.resident and not devices.on_cpu() else len(start)
  starts, people, rates = (np.split(array, calls) for array in (start, person, rate))
  for staged, person, rate in zip(feeder.stage(starts), people, rates, strict=True):
    labels = devices.place(person.astype(np.int32), devices.by_batch(1))
    yield Batches(staged, labels, devices.replicate(rate))


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def train_steps(
  objective: Objective,
  state: TrainState,
  fitted: Variables,
  seed: jax.Array,
  feed: Feed,
  batches: Batches,
) -> tuple[TrainState, jax.Array]:
  """Takes N steps and returns their losses `[N]`. `state` must not be used again."""

  def step(state: TrainState, batch: Batches) -> tuple[TrainState, jax.Array]:
    key = jax.random.fold_in(jax.random.key(seed), state.adam.count)
    windows = feed.windows(batch.staged)
    x = augmented_input(objective.augment, objective.recogniser, fitted, key, windows)
    params = state.weights["params"]
    (loss, batch_stats), grads = jax.value_and_grad(objective.loss, has_aux=True)(
      params, state.weights["batch_stats"], x, batch.person
    )
    updates, adam = _ADAM.update(grads, state.adam)
    params = jax.tree.map(
      lambda p, update: p - batch.learning_rate * (update + objective.weight_decay * p),
      params,
      updates,
    )
    return TrainState({"params": params, "batch_stats": batch_stats}, adam), loss

  if len(batches.person) > 1:
    return gathered(jax.lax.scan(step, state, batches))
  # Even a scan of one step is a loop, and slow on a CPU: see `dispatches`.
  state, loss = step(state, jax.tree.map(lambda array: array[0], batches))
  return gathered((state, loss[None]))
