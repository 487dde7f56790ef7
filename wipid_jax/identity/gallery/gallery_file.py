"""A gallery as one `.npz`, in today's format and in those of earlier releases.

Axes: N windows, D embedding.
"""

import dataclasses
import json
import zipfile
from collections.abc import Mapping

import numpy as np

from wipid_jax.base import storage
from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import Json
from wipid_jax.identity.gallery.enrolment import Enrolment, Summary

VERSION = 4
NO_RUN = "standalone"  # In place of the hash of a model's weights.
_FIELDS = {field.name for field in dataclasses.fields(Enrolment)}

# The fields of a `Gallery`: its model, width, enrolments and set-up.
Contents = tuple[str, int, tuple[Enrolment, ...], Json | None]


def write(path: storage.PathLike, contents: Contents) -> None:
  model, width, enrolments, setup = contents
  about = storage.stamp("gallery", VERSION) | {
    "model": model,
    "setup": setup,
    "enrolments": [_describe(each) for each in enrolments],
  }
  padded = [Enrolment(None, np.zeros((0, width), np.float32)), *enrolments]
  with storage.atomic_file(path, gallery=True) as file:
    np.savez(
      file,
      about=np.frombuffer(json.dumps(about).encode(), np.uint8),
      embeddings=np.concatenate([each.embeddings for each in padded]),
      hashes=np.concatenate([each.hashes for each in padded]),
    )


def _describe(enrolment: Enrolment) -> Json:
  row: Json = vars(enrolment) | {
    "summary": enrolment.summary and vars(enrolment.summary)
  }
  lengths = [len(row.pop("embeddings")), len(row.pop("hashes"))]
  return row | {"lengths": lengths}


def read(path: storage.PathLike) -> Contents:
  path = storage.as_path(path)
  if not path.exists():
    raise WipidError(f"There is no gallery at {path}. `wipid enroll` makes one.")
  if not zipfile.is_zipfile(path):
    raise WipidError(f"{path} is not a wipid gallery. Check the path.")
  with storage.opened_arrays(path) as arrays:
    about = json.loads(arrays["about"].tobytes()) if "about" in arrays else None
    storage.check_stamp(about, path, "gallery", VERSION)
    assert about
    if about["version"] == 1:
      return _read_version_1(about, arrays)
    contents = _read(about, arrays["embeddings"], arrays["hashes"])
    if about["version"] == 2 and about.get("setup"):
      return _from_version_2_without_a_run(contents)
    return contents


def _read(about: Json, embeddings: np.ndarray, hashes: np.ndarray) -> Contents:
  width, enrolments = embeddings.shape[1], []
  for row in about["enrolments"]:
    windows, *_, hash_count = row["lengths"]  # Format 2 has a third between them.
    own: Json = {"embeddings": embeddings[:windows], "hashes": hashes[:hash_count]}
    own |= {name: tuple(row.get(name, ())) for name in ("files", "link")}
    if summary := row["summary"]:
      row["summary"] = Summary(summary["windows"], summary["spread"])
    enrolments.append(Enrolment(**{k: v for k, v in row.items() if k in _FIELDS} | own))
    embeddings, hashes = embeddings[windows:], hashes[hash_count:]
  return about["model"], width, tuple(enrolments), about.get("setup")


def _from_version_2_without_a_run(old: Contents) -> Contents:
  """Its windows overlap, and each mean is followed by deviations, which nothing uses.

  The sender of its first enrolment stood in the set-up, and so outlasted that person.
  """
  model, width, enrolments, setup = old
  assert setup
  width, profile = width // 2, setup["profile"]
  first, *later = (
    dataclasses.replace(each, embeddings=each.embeddings[:, :width], overlap=4)
    for each in enrolments
  )
  first = dataclasses.replace(first, sender=profile["reading"]["sender"])
  profile["reading"]["sender"] = None
  return model, width, (first, *later), setup


def _read_version_1(about: Json, arrays: Mapping[str, np.ndarray]) -> Contents:
  """It kept only the centroids."""
  centroids = arrays["centroids"]
  summaries = map(Summary, arrays["counts"].tolist())
  enrolments = map(Enrolment.from_mean, about["names"], centroids, summaries)
  return about["model"], centroids.shape[1], tuple(enrolments), None
