"""Writes a finished run's model, and loads it again."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from wipid_jax.base import storage
from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import Json
from wipid_jax.batch import Needs
from wipid_jax.config import Own
from wipid_jax.data import CaptureProfile
from wipid_jax.identity.gallery.gallery import Gallery
from wipid_jax.identity.identifier import Identifier
from wipid_jax.inference.predictor import Predictor
from wipid_jax.inference.requirements import Requirements
from wipid_jax.models import Variables
from wipid_jax.runs import files, older_formats, weights
from wipid_jax.runs.folder import Run, describe_resuming
from wipid_jax.training.history import History

Traits = dict[str, np.ndarray]
Face = TypeVar("Face", bound=Identifier)


class Record(NamedTuple):
  """What a run knows beside its model. Naming people needs none of it.

  Attributes:
    baseline: The variables of the linear baseline; empty for a pretraining.
    seen: Hashes of the packets behind the model, as in `data.seen`.
    traits: What the controls need of the training data, so that they do not depend on
      finding it again. Runs of earlier formats have none.
  """

  run: Run
  history: History
  baseline: Variables
  seen: np.ndarray
  traits: Traits

  @classmethod
  def read(cls, run: Run) -> "Record":
    baseline = weights.load_weights(run.model_folder / files.BASELINE)
    with storage.damage_reported(run.model_folder / files.SEEN):
      seen = np.load(run.model_folder / files.SEEN)
    path = run.model_folder / files.TRAITS
    traits = weights.load_weights(path) if path.exists() else {}
    return cls(run, run.history(), older_formats.move_layers(baseline), seen, traits)

  @property
  def ancestry(self) -> Traits:
    """What a run that starts from this one has seen through it."""
    sittings = self.traits.get("sittings", np.empty((0, 3), str))
    return {"seen": self.seen, "sittings": sittings}

  def write(self, folder: Path) -> None:
    """Into a run's `model` folder."""
    weights.save_weights(folder / files.BASELINE, self.baseline)
    weights.save_weights(folder / files.TRAITS, self.traits)
    np.save(folder / files.SEEN, self.seen)
    (folder / files.HISTORY).write_text(json.dumps(self.history, indent=1))


def write_weights(predictor: Predictor, folder: Path, **about: Any) -> None:
  """Its variables, and a document with its input and whatever else it is `about`."""
  weights.save_weights(folder / files.WEIGHTS, predictor.variables)
  about |= {
    "input_shape": predictor.input_shape,
    "weights_hash": weights.weights_hash(predictor.variables),
    "profile": predictor.profile.to_json(),
    "needs": predictor.needs,
  }
  storage.write_document(folder / files.MODEL_DOCUMENT, "run", files.VERSION, about)


def write_model(identifier: Identifier, folder: Path) -> None:
  """Writes what `read_model` reads from a run's `model` folder."""
  identifier.gallery.save(folder / files.PEOPLE)
  write_weights(
    identifier,
    folder,
    config=identifier.config.flat(),
    people=identifier.people,
    gallery_hash=identifier.hash,  # The weights' own, unless an older format had them.
    calibration=dataclasses.asdict(identifier.calibration),
    probe=_probe(identifier).tolist() if identifier.config.own_parts() else None,
  )


def _probe(identifier: Identifier) -> np.ndarray:
  """Tells whether a user's parts compute what they did in training."""
  with jax.default_matmul_precision("highest"):
    return identifier.outputs(identifier.requirements.example(1)).embedding[0]


@contextlib.contextmanager
def reading(workdir: Path) -> Iterator[tuple[Json, Variables, Requirements]]:
  """Yields a finished run's document, its checked variables, and its input."""
  folder = workdir / files.MODEL
  if not folder.exists():
    storage.read_document(workdir / files.MANIFEST, "run", files.VERSION)
    raise WipidError(
      f"The training in {workdir} is not finished. Repeat its command."
      + describe_resuming(workdir)
    )
  with storage.reading(folder / files.MODEL_DOCUMENT, "run", files.VERSION) as about:
    variables = weights.load_weights(folder / files.WEIGHTS)
    if weights.weights_hash(variables) != about["weights_hash"]:
      raise WipidError(
        f"{folder / files.WEIGHTS} belongs to another run. Restore it from a copy."
      )
    profile = CaptureProfile.from_json(about["profile"])
    if about["version"] == 1:
      profile = dataclasses.replace(
        profile, reading=older_formats.infer_reading(workdir)
      )
    variables = older_formats.move_layers(variables)
    shape, needs = tuple(about["input_shape"]), Needs(*about.get("needs", ()))
    yield about, jax.device_put(variables), Requirements(shape, profile, needs)


def read_model(face: type[Face], workdir: Path, given: dict[str, Own]) -> Face:
  """`given` are the user's own parts, which a run does not store."""
  with reading(workdir) as (about, variables, requirements):
    if "people" not in about:
      raise WipidError(
        f"{workdir} holds a pretrained autoencoder, which names nobody. Train a "
        "classifier with it as `init_from=`."
      )
    config, folder = older_formats.read_config(about), workdir / files.MODEL
    _require_parts(config.own_parts(), given, workdir)
    like = Gallery(about.get("gallery_hash", about["weights_hash"]), 0)
    gallery = Gallery.open(folder / files.PEOPLE, like)
    calibration = older_formats.read_calibration(folder, about, gallery, config)
  config = config.updated(given)
  identifier = face(config, variables, requirements, gallery, calibration, workdir)
  if given:
    _require_same_parts(identifier, np.array(about["probe"]), workdir)
  return identifier


def _require_parts(
  wanted: dict[str, Own], given: dict[str, Own], workdir: Path
) -> None:
  if given.keys() != wanted.keys():
    parts = [f"the {key.split('.')[1]} {part.name}" for key, part in wanted.items()]
    raise WipidError(
      f"{workdir} was trained with {' and '.join(parts)}, which a run does not "
      "store. Give the same again, or the file that names them as `config=`."
      if wanted
      else f"{workdir} was trained with no part of your own. Load it without any."
    )


def _require_same_parts(
  identifier: Identifier, expected: np.ndarray, workdir: object
) -> None:
  unlike = f"The parts given are not those that {workdir} was trained with"
  try:
    found = _probe(identifier)
  except Exception as error:  # They are the user's own code, and may raise anything.
    raise WipidError(f"{unlike}: {error}") from error
  tolerance = 0.02 * np.abs(np.nan_to_num(expected)).max()
  if found.shape != expected.shape or not np.allclose(
    found, expected, 0, tolerance, equal_nan=True
  ):
    raise WipidError(
      f"{unlike}: they compute other values. Undo the change, or train again."
    )
