"""Tell who is in a room from WiFi channel state information.

Names load on first use, so reading captures never imports JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
  from wipid_jax.capture import Capture as Capture
  from wipid_jax.capture import read_capture as read_capture
  from wipid_jax.config import Config as Config
  from wipid_jax.data import Batch as Batch
  from wipid_jax.data import Dataset as Dataset
  from wipid_jax.data import Split as Split
  from wipid_jax.data import folds as folds
  from wipid_jax.data import make_split as make_split
  from wipid_jax.errors import WipidError as WipidError
  from wipid_jax.evaluation.compare import compare as compare
  from wipid_jax.evaluation.evaluate import evaluate as evaluate
  from wipid_jax.identity.enrolling import enroll as enroll
  from wipid_jax.identity.export import export as export
  from wipid_jax.identity.gallery import Gallery as Gallery
  from wipid_jax.identity.identifier import Identifier as Identifier
  from wipid_jax.identity.identifier import load as load
  from wipid_jax.identity.scoring import score as score
  from wipid_jax.identity.standalone import load_gallery as load_gallery
  from wipid_jax.memory import tune_memory as tune_memory
  from wipid_jax.models import Outputs as Outputs
  from wipid_jax.models import WiPID as WiPID
  from wipid_jax.recipes import load_config as load_config
  from wipid_jax.training.train import train as train

_HOMES = {
  "Capture": "capture",
  "read_capture": "capture",
  "Config": "config",
  "Batch": "data",
  "Dataset": "data",
  "Split": "data",
  "folds": "data",
  "make_split": "data",
  "WipidError": "errors",
  "compare": "evaluation.compare",
  "evaluate": "evaluation.evaluate",
  "export": "identity.export",
  "Gallery": "identity.gallery",
  "Identifier": "identity.identifier",
  "load": "identity.identifier",
  "score": "identity.scoring",
  "enroll": "identity.enrolling",
  "load_gallery": "identity.standalone",
  "tune_memory": "memory",
  "Outputs": "models",
  "WiPID": "models",
  "load_config": "recipes",
  "train": "training.train",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
  if name not in _HOMES:
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
  return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
  return __all__
