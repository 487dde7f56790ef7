"""The run folder: what was asked of a training, and where its results lie."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from wipid_jax.base import storage
from wipid_jax.base.errors import WipidError
from wipid_jax.config import Config
from wipid_jax.config.resolving import resolve
from wipid_jax.data import Dataset, Split
from wipid_jax.runs import files, older_formats


@dataclasses.dataclass(frozen=True)
class Run:
  """Everything that decides a training's result.

  Attributes:
    folder: Holds `run.json`, `checkpoints/`, `tensorboard/` and, at the end, `model/`.
    data_fingerprint: That of the dataset.
    data_path: Where the dataset was, as a path from `folder`; None if in memory.
    init_from: The hash of the weights that training starts from, if any.
  """

  folder: Path
  config: Config
  seed: int
  split: Split
  data_fingerprint: str
  data_path: str | None
  init_from: str | None = None

  @classmethod
  def open(cls, folder: storage.PathLike) -> "Run":
    path = Path(folder) / files.MANIFEST
    with storage.reading(path, "run", files.VERSION) as document:
      return cls(
        Path(folder),
        older_formats.read_config(document),
        document["seed"],
        Split.from_json(document["split"]),
        document["data_fingerprint"],
        document["data_path"],
        document["init_from"],
      )

  @contextlib.contextmanager
  def claimed(self, dataset: Dataset) -> Iterator[None]:
    """Creates the folder or checks that it holds this very run; keeps others out."""
    manifest = self.folder / files.MANIFEST
    # The lock comes first in a new folder, and marks it as a run's.
    if not (manifest.exists() or (self.folder / files.LOCK).exists()):
      storage.require_vacant(self.folder)
      self.folder.mkdir(0o700, parents=True, exist_ok=True)
      storage.make_private(self.folder)
    with self._locked():
      if manifest.exists():
        self._require_same(Run.open(self.folder), dataset)
      else:
        content = {k: v for k, v in vars(self).items() if k != "folder"}
        content |= {"config": self.config.flat(), "split": self.split.to_json()}
        storage.write_document(manifest, "run", files.VERSION, content)
      yield

  def _locked(self) -> contextlib.AbstractContextManager:
    try:
      return filelock.FileLock(self.folder / files.LOCK, mode=0o600).acquire(
        blocking=False
      )
    except filelock.Timeout:
      raise WipidError(
        f"Another process is training in {self.folder}. Wait for it, or stop it."
      ) from None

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
    config = resolve(stored.config, len(dataset.people))
    theirs = dataclasses.replace(stored, config=config)._settings()
    differences = [
      f"{name} was {theirs[name]}, not {value}"
      for name, value in self._settings().items()
      if theirs[name] != value
    ]
    if not differences and stored.split.identity() != self.split.identity():
      differences = ["its split holds out other packets"]
    if not stored.is_of(dataset):
      differences = ["it was trained on other data"]
    if differences:
      raise WipidError(
        f"{self.folder} holds another run: {'; '.join(differences[:4])}. "
        "Repeat its command to resume it, or choose a new `workdir=`."
      )

  def is_of(self, dataset: Dataset) -> bool:
    return self.data_fingerprint in dataset.fingerprints

  def open_dataset(self) -> Dataset:
    """The dataset that the run was trained on, if it is still where it was."""
    path = self.data_path and Path(
      os.path.normpath(self.folder.resolve() / self.data_path)
    )
    if path and path.exists():
      dataset = Dataset.open(path)
      if self.is_of(dataset):
        return dataset
    where = f"is no longer at {path}" if path else "was never saved"
    raise WipidError(f"The dataset of {self.folder} {where}. Give it as `dataset=`.")

  @property
  def model_folder(self) -> Path:
    return self.folder / files.MODEL

  def history(self) -> list[dict[str, float]]:
    """A row for each epoch of a finished run; none for a classical model."""
    with storage.damage_reported(self.model_folder / files.HISTORY):
      return json.loads((self.model_folder / files.HISTORY).read_bytes())

  def seen(self) -> np.ndarray:
    """Hashes of the packets behind a finished run's model, as in `data.seen`."""
    with storage.damage_reported(self.model_folder / files.SEEN):
      return np.load(self.model_folder / files.SEEN)


def path_from(folder: storage.PathLike, dataset: Dataset) -> str | None:
  """The dataset's place as seen from a run, so that the two can move together."""
  if dataset.path is None:
    return None
  try:
    return os.path.relpath(dataset.path.resolve(), Path(folder).resolve())
  except ValueError:  # They are on different Windows drives.
    return str(dataset.path.resolve())
