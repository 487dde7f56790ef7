"""The weights that an epoch offers as the model, and how they do on validation data."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from wipid_jax.batch import Batch
from wipid_jax.models.model import Model, compute_outputs
from wipid_jax.models.variables import Variables
from wipid_jax.training import drawing, freezing
from wipid_jax.training.feed import Feed, Staged, gather_on_all_hosts
from wipid_jax.training.history import Row
from wipid_jax.training.job import Job
from wipid_jax.training.step import TrainState, forward

# An average of the weights rests mostly on the last quarter of the epochs.
_RECENCY = 4
_BATCHES_FOR_STATISTICS = 12


def validate(job: Job, variables: Variables) -> Row:
  """The figures of the validation part, if there is one. They are on the devices."""
  start, person = job.validation.start, job.validation.person
  if not len(start):
    return {}
  if not job.people:
    errors = job.feeder.map(_reconstruction_errors, start, job.model, variables)
    return {"validation_loss": float(errors.mean())}
  logits = job.feeder.map(compute_outputs, start, job.model, variables).logits
  with np.errstate(invalid="ignore"):
    own = special.log_softmax(logits, axis=1)[np.arange(len(person)), person]
  return {
    "validation_loss": float(-own.mean()),
    "validation_accuracy": float(np.mean(logits.argmax(axis=1) == person)),
  }


def _reconstruction_errors(
  model: Model, variables: Variables, batch: Batch
) -> jax.Array:
  bound: Any = model.bind(variables)
  error = bound(batch, train=False).reconstruction - bound.preprocess(batch)
  return jnp.mean(error**2, axis=(1, 2, 3))


def average(job: Job, state: TrainState, before: Variables, epoch: int) -> Variables:
  """The state's variables or, with `train.average`, their mean with those `before`.

  BatchNorm's running statistics lag the weights and fit no mean of them, so they are
  measured again.
  """
  if not job.config.train.average:
    return state.variables
  params = update_average(before["params"], state.variables["params"], epoch)
  averaged = state.variables | {"params": params}
  if averaged.get("batch_stats"):
    plain = state.replace(variables=averaged, module=job.model)
    starts = drawing.order_epoch(job, epoch)[0][:_BATCHES_FOR_STATISTICS]
    staged = job.feeder.stage(starts)
    found = [_measure_batch_statistics(plain, job.feeder.feed, each) for each in staged]
    averaged["batch_stats"] = _mean(found)
  return freezing.keep_collections(state.variables, averaged, state.frozen)


@jax.jit
def update_average(average: Variables, params: Variables, epoch: int) -> Variables:
  """A mean in which later epochs count more."""
  share = _RECENCY / (epoch + _RECENCY)
  return jax.tree.map(lambda old, new: share * new + (1 - share) * old, average, params)


@jax.jit
def _mean(trees: list[Variables]) -> Variables:
  return jax.tree.map(lambda *each: sum(each) / len(each), *trees)


@jax.jit
def _measure_batch_statistics(
  state: TrainState, feed: Feed, staged: Staged
) -> Variables:
  """The `batch_stats` of one batch alone, whatever each layer's momentum."""
  batch, key = feed.batch(staged), jax.random.wrap_key_data(state.key_data)

  def after(before: float) -> Variables:
    filled = jax.tree.map(lambda a: jnp.full_like(a, before), state.variables)
    # A frozen BatchNorm reads its statistics, so they must stay.
    filled = freezing.keep_collections(state.variables, filled, state.frozen)
    start = state.variables | {"batch_stats": filled["batch_stats"]}
    return forward(state, start, batch, key)[1]["batch_stats"]

  # A step gives momentum * before + (1 - momentum) * batch. XLA runs the layers once.
  return gather_on_all_hosts(
    jax.tree.map(lambda zero, one: zero / (1 - one + zero), after(0), after(1))
  )
