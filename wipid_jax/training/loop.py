"""The training loop: epochs, validation, checkpoints and resuming."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from scipy import special

from wipid_jax.base import devices
from wipid_jax.base.errors import WipidError
from wipid_jax.base.progress import announce
from wipid_jax.batch import Needs
from wipid_jax.config import BASELINE, Config
from wipid_jax.data import Dataset, Windows, seen
from wipid_jax.models import Model, Variables
from wipid_jax.models.model import abstract_batch
from wipid_jax.models.network import select_weights
from wipid_jax.runs import files
from wipid_jax.runs.folder import Run
from wipid_jax.runs.history import History, Row
from wipid_jax.runs.model_folder import Record
from wipid_jax.training import dispatch, fitting
from wipid_jax.training.feed import Feeder
from wipid_jax.training.monitor import Monitor
from wipid_jax.training.plan import Plan, limit_per_person
from wipid_jax.training.preemption import Preemption
from wipid_jax.training.traits import summarise_training

# Writing one takes a second or two from the cores that train.
_SECONDS_BETWEEN_CHECKPOINTS = 60
_BATCHES_FOR_STATISTICS = 12
_mean = jax.jit(lambda trees: jax.tree.map(lambda *each: sum(each) / len(each), *trees))
_copy = jax.jit(lambda tree: jax.tree.map(jnp.copy, tree))


@dataclasses.dataclass(frozen=True)
class Job:
  """One model to fit.

  Attributes:
    is_pretraining: Whether it is the config's autoencoder alone.
    warm_start: Values to start from, by their paths among the variables.
  """

  config: Config
  feeder: Feeder
  train: Windows
  validation: Windows
  seed: int
  is_pretraining: bool = False
  warm_start: Mapping[tuple[str, ...], np.ndarray] = dataclasses.field(
    default_factory=dict
  )

  @classmethod
  def from_run(cls, run: Run, dataset: Dataset, needs: Needs) -> "Job":
    train = dataset.windows(run.split.train)
    if limit := run.config.train.windows_per_person:
      train = limit_per_person(train, limit, run.split.seed)
    validation = dataset.windows(run.split.validation)
    feeder, is_pretraining = Feeder(dataset, needs), run.task == "pretraining"
    return cls(run.config, feeder, train, validation, run.seed, is_pretraining)

  @property
  def model(self) -> Model:
    if self.is_pretraining:
      return Model.for_pretraining(self.config)
    return Model.from_config(self.config, len(self.feeder.dataset.people))

  def fit(
    self, folder: Path | None = None, label: str | None = None
  ) -> tuple[Variables, History]:
    """The model's variables, on the host, and a row of figures for each epoch.

    Args:
      folder: For checkpoints and TensorBoard. Training resumes from what it holds.
      label: For a progress bar.
    """
    began = time.monotonic()
    fitted = fitting.fit_closed_form(
      self.model, self.config.input, self.feeder, self.train, self.validation
    )
    if not self.model.network:
      return fitted, History()
    # The layers that are kept expect their input as it was scaled for them.
    fitted = self.warmed(fitted)
    weights, history = _Training(self, fitted, began).run(folder, label)
    return fitted | weights, history

  def warmed(self, variables: Variables) -> Variables:
    """With the values of `warm_start`."""
    flat = traverse_util.flatten_dict(variables)
    warm = {path: self.warm_start.get(path, value) for path, value in flat.items()}
    return variables | traverse_util.unflatten_dict(warm)

  def record(self, run: Run, history: History, parent: Record | None = None) -> Record:
    """With the linear baseline, and what this job and any `parent` have seen."""
    spans = (*run.split.train, *run.split.validation)
    hashes = seen.all_hashes(self.feeder.dataset, spans)
    if parent:
      hashes = np.union1d(hashes, parent.seen)
    if self.is_pretraining:
      return Record(run, history, {}, hashes, {})
    baseline, _ = dataclasses.replace(self, config=BASELINE).fit()
    traits = summarise_training(
      self.feeder.dataset, run.split, parent.traits if parent else {}
    )
    return Record(run, history, baseline, hashes, traits)

  def validate(self, variables: Variables) -> Row:
    """The figures of the validation part, for variables that are on the devices."""
    start, person = self.validation.start, self.validation.person
    if self.is_pretraining:
      measure, network = dispatch.measure_reconstruction, self.model.network
      errors = self.feeder.map(measure, network, variables, start=start)
      return {"validation_loss": float(errors.mean())}
    logits = self.feeder.outputs(self.model, variables, start).logits
    with np.errstate(invalid="ignore"):
      own = special.log_softmax(logits, axis=1)[np.arange(len(person)), person]
    return {
      "validation_loss": float(-own.mean()),
      "validation_accuracy": float(np.mean(logits.argmax(axis=1) == person)),
    }


class _Training:
  """The changing state of one job's network."""

  def __init__(self, job: Job, fitted: Variables, began: float) -> None:
    self.job, self.began = job, began
    self.plan = Plan(job.config, job.train, job.seed)
    steps = job.config.train.epochs * self.plan.steps_per_epoch
    batch = abstract_batch(1, job.feeder.dataset.input_shape, job.feeder.needs)
    state = dispatch.start_recipe(job.model, job.config, fitted, batch, job.seed, steps)
    self.state = devices.replicate(state.replace(variables=job.warmed(state.variables)))
    self.fitted = devices.replicate(fitted)
    # The best epoch's weights, and those of the latest as it was validated.
    self.kept = {name: _copy(self.weights) for name in ("best", "last")}
    self.history = History()

  @property
  def weights(self) -> Variables:
    return select_weights(self.state.variables)

  def run(self, folder: Path | None, label: str | None) -> tuple[Variables, History]:
    epochs = self.job.config.train.epochs
    with contextlib.ExitStack() as stack:
      preemption = stack.enter_context(Preemption())
      save = self._resume(folder, stack) if folder else lambda: None
      if self.history:
        announce(f"Resuming after epoch {len(self.history)}", bool(label))
      events = folder and folder / files.TENSORBOARD
      monitor = Monitor(events, label, self.history, epochs, self.plan.steps_per_epoch)
      stack.callback(monitor.close)
      saved = -np.inf
      for epoch in range(len(self.history), epochs):
        loss = self._train_epoch(epoch, monitor)
        with monitor.running("validation"):
          self._end_epoch(loss)
        monitor.end_epoch(self.history[-1])
        is_due = time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS
        if devices.on_any_host(is_due or preemption.has_arrived or epoch == epochs - 1):
          with monitor.running("saving"):
            save()
          saved = time.monotonic()
          if devices.on_any_host(preemption.has_arrived):
            monitor.close()
            stopping = f"Stopping with a checkpoint of epoch {epoch + 1}"
            announce(stopping, bool(label and folder))
            preemption.pass_on()
    return jax.device_get(self.kept[self.job.config.train.keep]), self.history

  def _resume(self, folder: Path, stack: contextlib.ExitStack) -> Callable[[], None]:
    """Restores the newest checkpoint, if any, and returns what saves the next."""
    from wipid_jax.runs.checkpoints import Checkpoints, Latest

    def gather_latest() -> Latest:
      return Latest(self.weights, self.state.optimiser_state, self.state.step)

    checkpoints = Checkpoints(folder / files.CHECKPOINTS)
    stack.callback(checkpoints.close)
    if restored := checkpoints.restore(gather_latest(), self.kept):
      latest, self.kept, rows = restored
      self.state = self.state.replace(
        variables=self.state.variables | latest.weights,
        optimiser_state=latest.optimiser,
        step=latest.step,
      )
      self.history = History(rows)
      self.began -= self.history[-1]["seconds"]
    return lambda: checkpoints.save(gather_latest(), self.kept, list(self.history))

  def _train_epoch(self, epoch: int, monitor: Monitor) -> float:
    """Takes an epoch's steps and returns their mean loss."""
    job = self.job
    own_loss = None if job.is_pretraining else job.config.train.loss
    losses: list[jax.Array] = []
    for batches in dispatch.divide_epoch(job.feeder, *self.plan.batches(epoch)):
      with monitor.running("steps"):
        self.state, loss = dispatch.train_steps(
          own_loss, self.state, job.feeder.feed, batches
        )
      # Waiting for the dispatch before this one leaves the device work to do.
      if losses:
        monitor.advance(len(losses[-1].block_until_ready()))
      losses.append(loss)
    monitor.advance(len(losses[-1].block_until_ready()))
    return float(np.mean(jax.device_get(losses)))

  def _end_epoch(self, loss: float) -> None:
    """Validates, adds a row to the history, and keeps the weights if they are best."""
    is_averaged = self.job.config.train.average
    self.kept["last"] = self._average() if is_averaged else _copy(self.weights)
    row = {"epoch": len(self.history) + 1, "loss": loss}
    row |= self.job.validate(self.fitted | self.kept["last"])
    if not np.isfinite(list(row.values())).all():
      raise WipidError(
        f"The loss is not finite in epoch {row['epoch']}; earlier checkpoints "
        "are kept. Use a new `workdir=` and a lower `config.train.learning_rate=`."
      )
    self.history.append(row | {"seconds": time.monotonic() - self.began})
    if self.history.best is self.history[-1]:
      self.kept["best"] = self.kept["last"]

  def _average(self) -> Variables:
    """BatchNorm's running statistics lag the weights, and fit no average of them."""
    epoch, job = len(self.history), self.job
    weights = dispatch.update_average(self.kept["last"], self.weights, epoch)
    if not weights.get("batch_stats"):
      return weights
    starts = self.plan.batches(epoch)[0][:_BATCHES_FOR_STATISTICS]
    variables, seed = self.fitted | weights, np.uint32(job.seed)
    found = [
      dispatch.measure_batch_statistics(
        job.model.network, variables, seed, job.feeder.feed, staged
      )
      for staged in job.feeder.stage(starts)
    ]
    return weights | {"batch_stats": _mean(found)}
