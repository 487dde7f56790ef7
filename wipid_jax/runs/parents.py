"""What a training may start from: a run, a pretraining, variables, or a checkpoint."""

import dataclasses
from collections.abc import Mapping

import jax

from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import PathLike
from wipid_jax.config import Config
from wipid_jax.data import seen
from wipid_jax.models.variables import Named, Variables, by_name
from wipid_jax.runs import files, weights
from wipid_jax.runs.folder import Run
from wipid_jax.runs.model_folder import Traits
from wipid_jax.runs.trained import Pretrained, RunIdentifier, load_any
from wipid_jax.training import checkpoints
from wipid_jax.training.job import Job

Start = PathLike | RunIdentifier | Pretrained | Variables


@dataclasses.dataclass(frozen=True)
class Parent:
  """By default there is none.

  Attributes:
    values: The variables to start from.
    ancestry: As `Record.ancestry`: what the runs behind those values have seen.
    is_unchecked: As in `Run`.
    checkpoint: One to go on from, with its optimiser's state and its history.
  """

  hash: str | None = None
  values: Named = dataclasses.field(default_factory=dict)
  ancestry: Traits = dataclasses.field(default_factory=dict)
  is_unchecked: bool = False
  checkpoint: checkpoints.Stored | None = None


def find_config(start: Start | None) -> Config | None:
  """That of a run or a pretraining, which a training inherits unless it has its own."""
  if isinstance(start, RunIdentifier | Pretrained):
    return start.config
  return None if start is None or isinstance(start, Mapping) else Run.open(start).config


def open_parent(
  job: Job, init_from: Start | None, resume_from: PathLike | None
) -> Parent:
  """Refuses one that does not suit these settings or this data."""
  if init_from is None and resume_from is None:
    return Parent()
  if not job.model.network:
    raise WipidError(
      "This model has no network. Leave out `init_from=` and `resume_from=`."
    )
  if resume_from is not None:
    if init_from is not None:
      raise WipidError("Give either `init_from=` or `resume_from=`.")
    return _open_checkpoint(job, Run.open(resume_from))
  if isinstance(init_from, Mapping):
    if not jax.tree.leaves(init_from):
      raise WipidError("`init_from=` holds nothing. Give some variables, or None.")
    values = _select_values(init_from)
    return Parent(weights.weights_hash(values), values, is_unchecked=True)
  assert init_from
  return _open_run(job, init_from)


def _open_run(job: Job, start: PathLike | RunIdentifier | Pretrained) -> Parent:
  config, dataset = job.config, job.dataset
  if not isinstance(start, RunIdentifier | Pretrained):
    start = load_any(start, config)
  record, shared = start.record, ["input.", "model."]
  name = record.run.folder or "The model to start from"
  # The layer that names people starts afresh, so that they may differ.
  values = {
    k: v
    for k, v in _select_values(start.variables).items()
    if not k.startswith("params/head/")
  }
  if isinstance(start, Pretrained):
    shared[1:] = "model.name", "model.encoder", "model.autoencoder"
    if config.model.autoencoder == "none":
      raise WipidError(f"{name} is an autoencoder, but this `config=` has none.")
  elif not start.model.network:
    raise WipidError(f"{name} has no network to fine-tune. Leave out `init_from=`.")
  _require_same(tuple(shared), config, start.config, name)
  start.requirements.check_shape(dataset.input_shape[:2], dataset.name)
  if seen.holds_seen(dataset, dataset.windows(job.split.test).start, record.seen).any():
    raise WipidError(
      f"{name} was trained on packets in the test part of {dataset.name}, so a score "
      "would show nothing. Give it only the other recordings, or use `split='none'`."
    )
  return Parent(start.hash, values, record.ancestry, record.run.is_unchecked)


def _open_checkpoint(job: Job, run: Run) -> Parent:
  assert run.folder
  if not (run.is_of(job.dataset) and run.split.identity() == job.split.identity()):
    raise WipidError(
      f"{run.name} was trained on other data, or on another split. Give the same "
      "again, or start from its weights with `init_from=`."
    )
  if (run.task == "pretraining") == bool(job.people):
    raise WipidError(
      f"{run.name} is a {run.task}. Use `init_from=`, or its own command."
    )
  _require_same(("input.", "model."), job.config, run.config, run.name)
  stored = checkpoints.read_newest(run.folder)
  has_scaling = stored and "state/weights/scaling/scale" in stored.arrays
  if not stored or (run.init_from and not has_scaling):
    raise WipidError(
      f"{run.name} has no whole checkpoint. Start from its weights with `init_from=`."
    )
  if len(stored.history) > job.config.train.epochs:
    raise WipidError(
      f"{run.name} has done {len(stored.history)} epochs. Set `config.train.epochs=` "
      "to that or more."
    )
  path = run.folder / files.ANCESTRY
  ancestry = weights.load_weights(path) if path.exists() else {}
  return Parent(
    weights.weights_hash(stored.arrays), {}, ancestry, run.is_unchecked, stored
  )


def _select_values(variables: Mapping) -> Named:
  """Without the statistics, which are always fitted anew."""
  named = by_name(jax.device_get(variables))
  return {
    k: v for k, v in named.items() if not k.startswith(("statistics/", "naming/"))
  }


def _require_same(
  prefixes: tuple[str, ...], config: Config, other: Config, name: object
) -> None:
  theirs = other.flat()
  for key, value in config.flat().items():
    if key.startswith(prefixes) and key != "model.dtype" and theirs[key] != value:
      raise WipidError(
        f"`config.{key}=` is {value}, but {theirs[key]} in {name}. The layers that are "
        f"kept need the same, so use its recipe and sizes, as a training without "
        "`config=` does."
      )
