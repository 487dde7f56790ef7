"""What a training gives: a model that also knows how it was trained.

Axes: N windows, A antennas, S subcarriers, T packets in a window.
"""

import dataclasses
import functools
from pathlib import Path

import flax
import jax
import numpy as np
from flax import linen as nn

from wipid_jax.base import devices, storage
from wipid_jax.base.errors import WipidError
from wipid_jax.base.wording import name_some
from wipid_jax.batch import Input
from wipid_jax.config import Config
from wipid_jax.config.recipes import as_config
from wipid_jax.data import Dataset, Split, make_split
from wipid_jax.identity.identifier import Identifier
from wipid_jax.inference.predictor import Predictor
from wipid_jax.models import Autoencoder, channels_last
from wipid_jax.models.frontends import FrontEnd
from wipid_jax.models.variables import Variables, by_name
from wipid_jax.runs import files, model_folder, weights
from wipid_jax.runs.folder import Run
from wipid_jax.runs.model_folder import Record
from wipid_jax.training.history import History


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class RunIdentifier(Identifier):
  """An `Identifier` that also has the record of its training.

  Attributes:
    unsaved: The record of its training, unless that is in `workdir`.
  """

  unsaved: Record | None = None

  @functools.cached_property
  def record(self) -> Record:
    assert self.unsaved or self.workdir
    return self.unsaved or Record.read(Run.open(self.workdir or ""))

  @property
  def history(self) -> History:
    """A row of figures for each epoch."""
    return self.record.history

  def save(self, workdir: storage.PathLike) -> None:
    """Writes a finished run, which `load` and every command can open.

    Args:
      workdir: A new or empty folder.
    """
    found, expected = weights.weights_hash(self.variables), self.hash
    if found != expected and self.workdir:  # Older formats had other names.
      with model_folder.reading(self.workdir) as (_, stored, _):
        expected = weights.weights_hash(stored)
    if found != expected:
      raise WipidError(
        "The centroids are not those of these variables. Call `with_variables` first."
      )
    with storage.atomic_folder(workdir) as draft:
      (draft / files.MODEL).mkdir()
      self.write(draft / files.MODEL)
      self.record.run.moved_to(storage.as_path(workdir)).write_manifest(draft)

  def write(self, folder: Path) -> None:
    """Into a run's `model` folder."""
    self.record.write(folder)
    model_folder.write_model(self, folder)

  @devices.own_placement()
  def with_variables(
    self, variables: Variables, dataset: Dataset, split: Split | str | None = None
  ) -> "RunIdentifier":
    """The same model with other values, and the centroids and thresholds that fit them.

    Args:
      variables: With the names and shapes of `self.variables`, in any number type.
      dataset: Of the same people.
      split: A `Split` or its kind.
        Its training part gives the centroids, and its validation part the
        thresholds. `evaluate` takes its test part as unseen. By default the run's own
        split for the run's own data; for other data, one without a test part.

    Returns:
      A model in memory. Galleries of the earlier weights do not fit it.
    """
    from wipid_jax.runs import finishing  # It is slow to import.
    from wipid_jax.training.job import Job

    variables = self._convert(variables, dataset)
    before = self.record.run
    split = split or (before.split if before.is_of(dataset) else "none")
    split = make_split(dataset, split) if isinstance(split, str) else split
    split.check(dataset)
    job = Job(dataset, self.config, split, before.seed, len(self.people))
    run = Run.plan(None, job, "change", self.hash, is_unchecked=True)
    record = finishing.make_record(run, job, History(), self.record.ancestry)
    gallery, calibration = finishing.find_people(job, variables)
    return RunIdentifier(
      self.config,
      jax.device_put(variables),
      finishing.find_requirements(job),
      gallery,
      dataclasses.replace(calibration, openness=self.calibration.openness),
      unsaved=record,
    )

  def _convert(self, variables: Variables, dataset: Dataset) -> Variables:
    """In the types of this model's own. It refuses those that do not fit."""
    theirs, ours = (
      {(name, np.shape(value)) for name, value in by_name(tree).items()}
      for tree in (variables, self.variables)
    )
    if unlike := {name for name, _ in theirs ^ ours}:
      raise WipidError(
        f"The variables differ from this model's in the names or shapes of "
        f"{name_some(unlike, 2)}. Give them all, as in "
        "`identifier.variables | {'params': params}`."
      )
    variables = jax.tree.map(
      lambda given, own: np.asarray(given, own.dtype),
      flax.core.unfreeze(variables),
      self.variables,
    )
    if not all(np.isfinite(value).all() for value in jax.tree.leaves(variables)):
      raise WipidError("The variables hold NaN or infinity. Try a lower learning rate.")
    self.requirements.check_shape(dataset.input_shape, dataset.name)
    if dataset.people != self.people:
      raise WipidError(
        f"{dataset.name} and the model differ in "
        f"{name_some({*dataset.people} ^ {*self.people})}. Select the model's people. "
        "For others, use `enroll` or `train(..., init_from=variables)`."
      )
    return variables


@devices.own_placement()
def load(
  workdir: storage.PathLike,
  *,
  frontend: FrontEnd | None = None,
  encoder: nn.Module | None = None,
  config: Config | storage.PathLike | None = None,
) -> RunIdentifier:
  """The model of a finished run. Loading runs no code that the run holds.

  Args:
    workdir: The run's folder.
    frontend: Your own, if the run was trained with one.
    encoder: Your own, if the run was trained with one.
    config: In place of those two, a config that names them.

  Returns:
    The model, with the people that it trained on.
  """
  given = as_config(config or Config()).with_parts(frontend=frontend, encoder=encoder)
  folder = storage.as_path(workdir)
  return model_folder.read_model(RunIdentifier, folder, given.own_parts())


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Pretrained(Predictor):
  """An autoencoder with its input's scaling. `train` takes it as `init_from`.

  Attributes:
    variables: Under `params` and `batch_stats`, those of the layer `autoencoder`.
  """

  record: Record

  def __repr__(self) -> str:
    return f"Pretrained({len(self.history)} epochs, windows of {self.input_shape})"

  @property
  def history(self) -> History:
    return self.record.history

  @property
  def hash(self) -> str:
    return weights.weights_hash(self.variables)

  def reconstruct(self, windows: Input) -> tuple[np.ndarray, np.ndarray]:
    """Shows what the autoencoder keeps of some windows.

    Args:
      windows: Raw amplitudes `[N, A, S, T]`, few enough for one batch.

    Returns:
      Its input, which is smoothed and scaled, and its output. Each is `[N, T, C]`,
      with the antennas' subcarriers side by side as C.
    """
    x = channels_last(jax.jit(self.preprocess)(windows))
    own = {n: self.variables[n]["autoencoder"] for n in ("params", "batch_stats")}
    autoencoder = Autoencoder(self.config.model.autoencoder_widths)
    rebuilt = jax.jit(functools.partial(autoencoder.apply, train=False))(own, x)
    return np.asarray(x), np.asarray(rebuilt)

  def write(self, folder: Path) -> None:
    """Into a run's `model` folder."""
    self.record.write(folder)
    model_folder.write_weights(self, folder)


def load_any(workdir: storage.PathLike, config: Config) -> RunIdentifier | Pretrained:
  """A finished run or pretraining. `config` brings the user's own parts again."""
  run = Run.open(workdir)
  if run.task != "pretraining":
    return load(workdir, config=config)
  own = {k: v for k, v in config.own_parts().items() if k in run.config.own_parts()}
  config = run.config.updated(own)
  with model_folder.reading(storage.as_path(workdir)) as (_, variables, requirements):
    return Pretrained(config, variables, requirements, Record.read(run))
