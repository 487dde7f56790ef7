"""The run folder: what was asked of a training, and where its results lie."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import filelock

from wipid_jax.base import devices, storage
from wipid_jax.base.errors import WipidError
from wipid_jax.config import Config
from wipid_jax.config.resolving import resolve
from wipid_jax.data import Dataset, Split
from wipid_jax.runs import files, older_formats
from wipid_jax.training.checkpoints import find_newest
from wipid_jax.training.history import History

if TYPE_CHECKING:  # Optax is slow to import, and `load` needs none of it.
  from wipid_jax.training.job import Job

# A change is of variables that were trained elsewhere.
Task = Literal["training", "pretraining", "change"]


@dataclasses.dataclass(frozen=True)
class Run:
  """Everything that decides a training's result.

  Attributes:
    folder: Holds `run.json`, `checkpoints/`, `tensorboard/` and, at the end, `model/`.
      None for a run in memory.
    data_fingerprint: That of the dataset.
    data_path: Where the dataset was, as a path from any `folder`; None if in memory.
    init_from: The hash of the weights that training starts from, if any.
    is_unchecked: Whether some of its weights were trained outside any run, on packets
      of which nothing is known.
    checksum: That of the traced step, if any of its parts are the user's own.
  """

  folder: Path | None
  config: Config
  seed: int
  split: Split
  data_fingerprint: str
  data_path: str | None
  init_from: str | None = None
  task: Task = "training"
  is_unchecked: bool = False
  checksum: str | None = None

  @classmethod
  def plan(
    cls,
    folder: storage.PathLike | None,
    job: "Job",
    task: Task,
    init_from: str | None,
    is_unchecked: bool,
  ) -> "Run":
    place = str(job.dataset.path.resolve()) if job.dataset.path else None
    asked = job.config, job.seed, job.split, job.dataset.fingerprint, place
    run = cls(None, *asked, init_from, task, is_unchecked, job.checksum)
    return run if folder is None else run.moved_to(storage.as_path(folder))

  @property
  def name(self) -> str:
    """What messages call it."""
    return str(self.folder or "The run")

  def moved_to(self, folder: Path) -> "Run":
    """With the dataset's place as seen from there, so that both can move together."""
    place = self._find_data()
    try:
      data_path = os.path.relpath(place, folder.resolve()) if place else None
    except ValueError:  # They are on different Windows drives.
      data_path = str(place)
    return dataclasses.replace(self, folder=folder, data_path=data_path)

  def _find_data(self) -> Path | None:
    if self.data_path is None:
      return None
    return Path(os.path.normpath((self.folder or Path()).resolve() / self.data_path))

  @classmethod
  def open(cls, folder: storage.PathLike) -> "Run":
    path = storage.as_path(folder) / files.MANIFEST
    with storage.reading(path, "run", files.VERSION) as document:
      names = document.keys() & {field.name for field in dataclasses.fields(cls)}
      stored = {name: document[name] for name in names}  # Earlier formats have fewer.
      stored["config"] = older_formats.read_config(document)
      stored["split"] = Split(**document["split"])
      return cls(path.parent, **stored)

  def write_manifest(self, folder: Path) -> None:
    content = {key: value for key, value in vars(self).items() if key != "folder"}
    content |= {"config": self.config.flat(), "split": self.split.to_json()}
    storage.write_document(folder / files.MANIFEST, "run", files.VERSION, content)

  @contextlib.contextmanager
  def claimed(self, dataset: Dataset) -> Iterator[bool]:
    """Keeps other processes out of the folder, and yields whether it is finished."""
    with contextlib.ExitStack() as stack:
      self.on_lead(lambda folder: self._claim(folder, dataset, stack))
      yield devices.on_any_host(self.folder is not None and self.model_folder.exists())

  def finish(self, write: Callable[[Path], None]) -> None:
    """Has the lead `write` into what becomes the model's folder, if there is one."""

    def store(folder: Path) -> None:
      with storage.atomic_folder(self.model_folder, reserved=True) as draft:
        write(draft)
      storage.make_private(folder)

    self.on_lead(store)

  def on_lead(self, write: Callable[[Path], None]) -> None:
    """The lead writes while the others wait. If it fails, they stop too."""
    if self.folder and devices.is_lead():
      try:
        write(self.folder)
      except Exception:
        devices.on_any_host(True)
        raise
    if devices.on_any_host(False):  # True is how the lead tells of its failure.
      raise WipidError(f"Process 0 cannot use {self.folder}. Its message says why.")

  def _claim(self, folder: Path, dataset: Dataset, stack: contextlib.ExitStack) -> None:
    """Creates the folder, or checks that it holds this very run."""
    manifest = folder / files.MANIFEST
    # The lock comes first in a new folder, and marks it as a run's.
    if not (manifest.exists() or (folder / files.LOCK).exists()):
      storage.require_vacant(folder)
      folder.mkdir(0o700, parents=True, exist_ok=True)
      storage.make_private(folder)
    try:
      stack.enter_context(filelock.FileLock(folder / files.LOCK, 0, mode=0o600))
    except filelock.Timeout:
      raise WipidError(
        f"Another process is training in {folder}. Wait for it, or stop it."
      ) from None
    if manifest.exists():
      self._require_same(Run.open(folder), dataset)
    else:
      self.write_manifest(folder)

  def _settings(self) -> dict[str, Any]:
    settings = {f"`config.{key}=`": value for key, value in self.config.flat().items()}
    return settings | {
      "`seed=`": self.seed,
      "`split=`": self.split.kind,
      "`split_seed=`": self.split.seed,
      "`init_from=`": self.init_from and f"a model with hash {self.init_from[:8]}",
    }

  def _require_same(self, stored: "Run", dataset: Dataset) -> None:
    # Earlier formats stored their settings before they were resolved.
    people = 0 if stored.task == "pretraining" else len(dataset.people)
    config = resolve(stored.config, people)
    theirs = dataclasses.replace(stored, config=config)._settings()
    differences = [
      f"{name} was {theirs[name]}, not {value}"
      for name, value in self._settings().items()
      if theirs[name] != value
    ]
    if not differences and stored.split.identity() != self.split.identity():
      differences = ["its split holds out other packets"]
    if not differences and stored.checksum != self.checksum:
      differences = [
        "its step computes something else, so either a part of your own was edited, or "
        "JAX, Flax or wipid_jax was upgraded"
      ]
    if not stored.is_of(dataset):
      differences = ["it was trained on other data"]
    if stored.task != self.task:
      differences = [f"it is a {stored.task} of the weights"]
    if differences:
      raise WipidError(
        f"{self.folder} holds another run: {'; '.join(differences[:4])}. "
        "Repeat its command to resume it, or choose a new `workdir=`."
        + describe_resuming(stored.folder if stored.is_of(dataset) else None)
      )

  def is_of(self, dataset: Dataset) -> bool:
    return self.data_fingerprint in dataset.fingerprints

  def open_dataset(self) -> Dataset:
    """The dataset that the run was trained on, if it is still where it was."""
    path = self._find_data()
    if path and path.exists():
      dataset = Dataset.open(path)
      if self.is_of(dataset):
        return dataset
    where = f"is no longer at {path}" if path else "was never saved"
    raise WipidError(
      f"The dataset of {self.folder or 'this run'} {where}. Give it as `dataset=`."
    )

  @property
  def model_folder(self) -> Path:
    assert self.folder
    return self.folder / files.MODEL

  def history(self) -> History:
    """A row for each epoch of a finished run; none for a classical model."""
    with storage.damage_reported(self.model_folder / files.HISTORY):
      return History(json.loads((self.model_folder / files.HISTORY).read_bytes()))


def describe_resuming(folder: Path | None) -> str:
  """A further sentence for a message about this run, if it has a checkpoint."""
  epoch = folder and find_newest(folder)
  if not epoch:
    return ""
  return (
    f" To go on from its checkpoint in a new folder, give `resume_from={folder}`. Add "
    f"`config.train.epochs={epoch}` to finish it without more training."
  )
