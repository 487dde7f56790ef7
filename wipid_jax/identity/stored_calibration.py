"""A stored run's calibration. Runs of earlier releases get today's rule.

Axes: N windows of strangers, M centroids that they were scored against.
"""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wipid_jax import storage
from wipid_jax.identity import rule
from wipid_jax.identity.gallery import Gallery
from wipid_jax.models import Model

# Format 1 measured no spreads, so a limit is about a fifth of the gap to other people.
_SEPARATION_OF_VERSION_1 = 7.0


def read(
  folder: Path, about: Mapping[str, Any], gallery: Gallery, model: Model
) -> rule.Calibration:
  """From a run's `model` folder, its `model.json`, its people and its model."""
  stored = about["calibration"]
  if about["version"] >= 3:
    return rule.Calibration(**stored | {"rule": rule.Rule(**stored["rule"])})
  calibration = rule.calibrate(gallery, model.openness)
  with storage.opened_arrays(folder / "impostors.npz") as arrays:
    if about["version"] == 2:
      if model.is_whitened or "arr_0" not in arrays:
        return calibration
      # Its strangers' distances are in nearly the same scale as today's.
      return rule.fit_openness(calibration, arrays["arr_0"], stored["strangers"])
    calibration = dataclasses.replace(calibration, separation=_SEPARATION_OF_VERSION_1)
    if not stored["unseen"]:  # Its `lda` kept only what parts its own people.
      return dataclasses.replace(calibration, openness=float(model.is_whitened))
    distances = 1 - arrays["1"]
    scale = distances.mean() / _SEPARATION_OF_VERSION_1
    return rule.fit_openness(calibration, distances / scale, stored["people"])
