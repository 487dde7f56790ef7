"""What runs of formats 1 to 3 stored, in today's terms."""

from pathlib import Path

import numpy as np
from flax import traverse_util

from wipid_jax.base import storage
from wipid_jax.base.storage import Json
from wipid_jax.config import DEFAULT_FALSE_ACCEPT_RATE, Config
from wipid_jax.data import Reading
from wipid_jax.identity import rule
from wipid_jax.identity.gallery.gallery import Gallery
from wipid_jax.models.variables import Variables, by_name, move_old_layers
from wipid_jax.runs import files

# Format 1 measured no spreads, so a limit is about a fifth of the gap to other people.
_SEPARATION_OF_VERSION_1 = 7.0
# What was found to keep strangers out of an `lda` of a few people.
_OPENNESS_OF_LDA = 0.55


def read_config(document: Json) -> Config:
  """From a `run.json` or a `model.json` of any format."""
  config, version = Config().updated(document["config"]), document["version"]
  if version == 1 and config.model.name != "wipid":
    config = config.updated({"model.head": "linear"})  # Only WiPID had a choice.
  # A training that inherits these may be of other people, or have no validation part.
  # Formats 1 and 2 also stored their settings before they were resolved.
  unresolved = ["model.statistics", "augment.resample"] if version < 3 else []
  return config.suggesting(
    ["train.margin", "train.household_margin", "train.keep", *unresolved]
  )


def infer_reading(run_folder: Path) -> Reading:
  """For format 1, which stored no read options."""
  manifest = run_folder / files.MANIFEST
  if not manifest.exists():
    return Reading.from_version_1("")
  document = storage.read_document(manifest, "run", files.VERSION)
  return Reading.from_version_1(document["split"]["shows"])


def move_layers(variables: Variables) -> Variables:
  """Those of any format, with their layers where they are now."""
  moved = {move_old_layers(name): array for name, array in by_name(variables).items()}
  return traverse_util.unflatten_dict(moved, sep="/")


def read_calibration(
  folder: Path, about: Json, gallery: Gallery, config: Config
) -> rule.Calibration:
  """From a run's `model` folder, its `model.json`, its people and its settings."""
  stored = about["calibration"]
  if about["version"] >= 3:
    stored.pop("strangers", None)
    return rule.Calibration(**stored | {"rule": rule.Rule(**stored["rule"])})
  share, name = config.model.statistics, config.model.name
  has_statistics = share >= 0.5 and name not in ("lda", "svm", "wipin", "dtw")
  openness = _OPENNESS_OF_LDA if name == "lda" else float(has_statistics)
  separation = rule.find_separation(gallery)
  with storage.opened_arrays(folder / files.IMPOSTORS) as arrays:
    if about["version"] == 1:
      # Its `lda` kept only what parts its own people.
      separation, openness = _SEPARATION_OF_VERSION_1, float(has_statistics)
      if stored["unseen"]:
        distances = 1 - arrays["1"]
        openness = _fit_openness(distances / distances.mean() * separation)
    elif "arr_0" in arrays and not (has_statistics and share < 1):
      openness = _fit_openness(arrays["arr_0"])  # Nearly in today's scale.
  return rule.Calibration(separation, len(gallery.people), openness)


def _fit_openness(distances: np.ndarray) -> float:
  """The one at which the default share of some strangers' windows gets a name.

  Args:
    distances: From each window to each centroid, over that centroid's scale, `[N, G]`.
  """
  passing = np.quantile(distances.min(axis=1), DEFAULT_FALSE_ACCEPT_RATE)
  return float(np.clip(passing / rule.Rule.limit / (1 + rule.Rule.window_noise), 0, 1))
