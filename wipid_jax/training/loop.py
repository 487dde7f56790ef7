"""The training loop: epochs of `train_step`, validation, and checkpoints.

Axes: N steps in one jitted call.
"""

import contextlib
import functools
import time
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

from wipid_jax.base import devices
from wipid_jax.base.errors import WipidError
from wipid_jax.base.progress import announce
from wipid_jax.models.variables import Variables
from wipid_jax.training import drawing, validating
from wipid_jax.training.checkpoints import Checkpoint, Checkpoints
from wipid_jax.training.feed import Feed, gather_on_all_hosts
from wipid_jax.training.history import History, Row
from wipid_jax.training.job import Job
from wipid_jax.training.monitor import Monitor
from wipid_jax.training.preemption import Preemption
from wipid_jax.training.step import Metrics, TrainState, key_of_step, train_step

# It sees each epoch's row and state, and ends the training by returning True.
OnEpoch = Callable[[Row, TrainState], object]

# Writing one takes a second or two from the cores that train.
_SECONDS_BETWEEN_CHECKPOINTS = 60


def fit(
  job: Job,
  start: Checkpoint,
  folder: Path | None = None,
  on_epoch: OnEpoch | None = None,
  *,
  progress: bool = False,
) -> tuple[Variables, History]:
  """Trains on from `start`.

  Args:
    job: One with a network.
    start: A fresh state, or a restored one.
    folder: For checkpoints and TensorBoard.
    on_epoch: As `train` takes it.
    progress: Whether to show it on standard error.

  Returns:
    The variables of the epoch to keep, on the host, and a row for each epoch.
  """
  state, kept, history = start
  began = time.monotonic() - (history[-1]["seconds"] if history else 0)
  saved, is_stopped = -np.inf, False
  with (
    Preemption() as preemption,
    contextlib.closing(Checkpoints(folder)) as checkpoints,
    contextlib.closing(Monitor(job, folder, history, progress)) as monitor,
  ):
    while not (is_stopped or history.is_complete(job.config.train)):
      state, row = train_epoch(job, state, len(history), monitor)
      last = validating.average(job, state, kept["last"], len(history))
      row |= validating.validate(job, last)
      _require_finite(row)
      history.append(row | {"seconds": time.monotonic() - began})
      kept = {
        "best": last if history.best is history[-1] else kept["best"],
        "last": last,
      }
      monitor.end_epoch(history[-1])

      is_stopped = devices.on_any_host(
        bool(on_epoch and on_epoch({**history[-1]}, state))
      )
      is_due = time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS
      if devices.on_any_host(is_due or preemption.has_arrived):
        checkpoints.save(Checkpoint(state, kept, history))
        saved = time.monotonic()
        if devices.on_any_host(preemption.has_arrived):
          monitor.close()
          announce(f"Stopping with a checkpoint of epoch {len(history)}", progress)
          preemption.pass_on()
    checkpoints.save(Checkpoint(state, kept, history))
  return jax.device_get(kept[job.config.train.keep]), history


def train_epoch(
  job: Job, state: TrainState, epoch: int, monitor: Monitor
) -> tuple[TrainState, Row]:
  """Takes an epoch's steps, and gives the means of their metrics.

  An accelerator that holds the data takes the epoch in one call. A CPU takes single
  steps: inside a loop, XLA runs a convolution's gradient there ten times slower.
  """
  is_whole = job.feeder.resident and not devices.on_cpu()
  found: list[Metrics] = []
  for draws in drawing.divide_epoch(job, epoch, 1 if is_whole else job.steps_per_epoch):
    state, metrics = take_steps(
      job.config.augment.resample, state, job.feeder.feed, draws
    )
    # Waiting for the call before this one leaves the device work to do.
    jax.block_until_ready(found[-1:])
    found.append(metrics)
    monitor.advance(len(draws.labels.person))
  means = jax.tree.map(lambda *each: float(np.mean(each)), *jax.device_get(found))
  return state, {"epoch": epoch + 1, "loss": means["loss"]} | means


@functools.partial(jax.jit, static_argnums=0)
def take_steps(
  resample: bool, state: TrainState, feed: Feed, draws: drawing.Draws
) -> tuple[TrainState, Metrics]:
  """Cuts the windows of N steps on the devices, and takes those steps.

  `draws` says which windows to take, and `feed` holds the packets to cut them from.
  """

  def step(state: TrainState, draw: drawing.Draws) -> tuple[TrainState, Metrics]:
    key = key_of_step(state.key_data, state.step)
    return train_step(state, drawing.cut(resample, feed, draw.staged, key), draw.labels)

  if len(draws.labels.person) == 1:  # Even a scan of one step is a loop.
    return gather_on_all_hosts(step(state, draws.first()))
  return gather_on_all_hosts(jax.lax.scan(step, state, draws))


def _require_finite(row: Row) -> None:
  if not np.isfinite([row["loss"], row.get("validation_loss", 0)]).all():
    raise WipidError(
      f"The loss is not finite in epoch {row['epoch']}; earlier checkpoints "
      "are kept. Use a new `workdir=` and a lower `config.train.learning_rate=`."
    )
