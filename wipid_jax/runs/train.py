"""`train` and `pretrain`: from a dataset to a finished run. `training.loop` fits it."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import optax
from flax import linen as nn

from wipid_jax.base import devices
from wipid_jax.base.errors import WipidError
from wipid_jax.base.progress import announce
from wipid_jax.base.storage import PathLike
from wipid_jax.config import Config
from wipid_jax.config.recipes import as_config
from wipid_jax.data import Dataset, Split
from wipid_jax.models.frontends import FrontEnd
from wipid_jax.runs import files, finishing, parents, weights
from wipid_jax.runs.folder import Run, Task
from wipid_jax.runs.trained import Pretrained, RunIdentifier, load_any
from wipid_jax.training import loop
from wipid_jax.training.checkpoints import Checkpoint, read_newest
from wipid_jax.training.history import History
from wipid_jax.training.job import Job
from wipid_jax.training.step import Loss


def train(
  dataset: Dataset,
  workdir: PathLike | None,
  config: Config | PathLike | None = None,
  *,
  split: Split | str | None = None,
  seed: int | None = None,
  init_from: parents.Start | None = None,
  resume_from: PathLike | None = None,
  frontend: FrontEnd | str | None = None,
  encoder: nn.Module | None = None,
  optimiser: optax.GradientTransformation
  | Callable[[int], optax.GradientTransformation]
  | None = None,
  loss: Loss | None = None,
  on_epoch: loop.OnEpoch | None = None,
  progress: bool = False,
) -> RunIdentifier:
  """Trains into a run folder. The same call resumes it, or returns it once finished.

  Args:
    dataset: Two or more people.
    workdir: A new or empty folder, or that of the same call. None writes nothing.
    config: A `Config`, a recipe's name or a config file. By default that of
      `init_from` or `resume_from`, or else the recipe `default`.
    split: A `Split` or its kind; by default the hardest that the data allows.
    seed: For the weights, the batches and the augmentation; not for the split. By
      default 0.
    init_from: A run or a pretraining, as a folder or as `load`, `train` or `pretrain`
      gave it; all but its head is kept. Or any of the network's variables.
    resume_from: Another run's folder, finished or not. Training goes on from its newest
      checkpoint, by default with its split and its seed.
    frontend: A function from a `Batch` to `[B, T', C]`, or a shipped one's name.
    encoder: A module from `(x [B, T', C], *, train)` to an embedding `[B, D]`.
    optimiser: In place of the config's AdamW; or a function that makes one from the
      number of steps, for a schedule.
    loss: A function from `(Outputs, Labels)` to a scalar, in place of the head's loss.
      It may also return a dict of metrics, which join the history.
    on_epoch: It is called with each epoch's row of the history and the `TrainState`.
      If it returns True, the training ends there, and finishes as usual.
    progress: Whether to show it on standard error.

  Returns:
    The run's model, as `load` gives it.
  """
  config = as_config(
    config or parents.find_config(resume_from or init_from) or "default"
  )
  config = config.with_parts(
    frontend=frontend, encoder=encoder, optimiser=optimiser, loss=loss
  )
  job = plan(dataset, config, split, seed, resume_from)
  return carry_out(job, workdir, init_from, resume_from, on_epoch, progress)


def pretrain(
  dataset: Dataset,
  workdir: PathLike | None,
  config: Config | PathLike | None = None,
  *,
  split: Split | str | None = None,
  seed: int | None = None,
  resume_from: PathLike | None = None,
  on_epoch: loop.OnEpoch | None = None,
  progress: bool = False,
) -> Pretrained:
  """Trains the paper's autoencoder alone, without labels (its Remark 3).

  Args:
    dataset: With labels or without.
    workdir: A new or empty folder, or that of the same call. None writes nothing.
    config: A recipe with an autoencoder, as for `train`. By default it is `paper`.
    split: Its test part is left out, so that a classifier can be tested there. By
      default that of `train`, or none for data without labels.
    seed: For the weights and the batches. By default 0.
    resume_from: As for `train`, of another pretraining.
    on_epoch: As for `train`.
    progress: Whether to show it on standard error.

  Returns:
    The autoencoder.
  """
  config = as_config(config or parents.find_config(resume_from) or "paper")
  sizes = config.model
  if sizes.name != "wipid" or sizes.encoder or sizes.autoencoder == "none":
    raise WipidError(
      "This recipe has no autoencoder to pretrain. Use `config='paper'`."
    )
  job = plan(dataset, config, split, seed, resume_from, is_pretraining=True)
  return carry_out(job, workdir, None, resume_from, on_epoch, progress)


def plan(
  dataset: Dataset,
  config: Config,
  split: Split | str | None,
  seed: int | None,
  resume_from: PathLike | None,
  is_pretraining: bool = False,
) -> Job:
  """With the split and the seed of the run to resume, unless others are given."""
  if resume_from is not None and (resumed := Run.open(resume_from)).is_of(dataset):
    split, seed = split or resumed.split, resumed.seed if seed is None else seed
  return Job.plan(dataset, config, split, seed or 0, is_pretraining=is_pretraining)


@devices.own_placement()
def carry_out(
  job: Job,
  workdir: PathLike | None,
  init_from: parents.Start | None = None,
  resume_from: PathLike | None = None,
  on_epoch: loop.OnEpoch | None = None,
  progress: bool = False,
) -> Any:
  """Claims the folder, fits the model unless it is there already, and stores it.

  Returns:
    A `RunIdentifier` or, for a pretraining, a `Pretrained`.
  """
  parent = parents.open_parent(job, init_from, resume_from)
  task: Task = "training" if job.people else "pretraining"
  run = Run.plan(workdir, job, task, parent.hash, parent.is_unchecked)
  announce(
    f"Split: {job.split.describe(job.dataset)}.\n{job.split.shows}", progress, ""
  )
  job.check_start(parent.values)
  with run.claimed(job.dataset) as is_finished:
    if is_finished:
      # The stored settings have only the names of an optimiser and a loss.
      return dataclasses.replace(load_any(run.name, job.config), config=job.config)
    if parent.ancestry:  # For a training that resumes this one before it is finished.
      run.on_lead(lambda at: weights.save_weights(at / files.ANCESTRY, parent.ancestry))

    announce("Fitting the scaling and statistics", progress)
    if job.model.network:
      # This state holds the module, the optimiser and the loss.
      start = Checkpoint.first(job.start(parent.values))
      if stored := read_newest(run.folder) or parent.checkpoint:
        announce(f"Resuming after epoch {len(stored.history)}", progress)
        start = start.restored(stored)
      variables, history = loop.fit(job, start, run.folder, on_epoch, progress=progress)
    else:
      variables, history = job.fit_closed_form(), History()

    announce("Finishing the run", progress)
    record = finishing.make_record(run, job, history, parent.ancestry)
    requirements = finishing.find_requirements(job)
    trained: RunIdentifier | Pretrained
    if job.people:
      gallery, calibration = finishing.find_people(job, variables)
      placed = jax.device_put(variables)
      trained = RunIdentifier(
        job.config, placed, requirements, gallery, calibration, run.folder, record
      )
    else:
      own = {
        n: {"autoencoder": variables[n]["autoencoder"]}
        for n in ("params", "batch_stats")
      }
      trained = Pretrained(job.config, variables | own, requirements, record)
    run.finish(trained.write)
  return trained
