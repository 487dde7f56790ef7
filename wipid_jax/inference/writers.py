"""Writes each window's outputs as they come, in bounded memory.

Axes: N windows, K people, D embedding.
"""

import itertools
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from wipid_jax.base.wording import as_csv
from wipid_jax.data.npz import GrowingArray, npy_header


class Rows(NamedTuple):
  """Each field is `[N]`, except `logits` `[N, K]` and `embedding` `[N, D]`."""

  path: np.ndarray
  start: np.ndarray
  person: np.ndarray
  recording: np.ndarray
  logits: np.ndarray
  embedding: np.ndarray


def write_csv(file: IO[bytes], parts: Iterable[Rows], people: Sequence[str]) -> None:
  for index, rows in enumerate(parts):
    if not index:
      numbers = range(rows.embedding.shape[1])
      header = [*Rows._fields[:4], "predicted", *(f"logit_{name}" for name in people)]
      file.write(as_csv([header + [f"embedding_{n}" for n in numbers]]).encode())
    predicted = np.array(people)[rows.logits.argmax(axis=1)]
    values = np.hstack([rows.logits, rows.embedding])
    template = ",%.7g" * values.shape[1] + "\r\n"
    labels = zip(*(column.tolist() for column in (*rows[:4], predicted)), strict=True)
    for label, numbers in zip(labels, values.tolist(), strict=True):
      line = as_csv([label]).removesuffix("\r\n") + template % tuple(numbers)
      file.write(line.encode(errors="replace"))


def write_npz(
  file: IO[bytes], parts: Iterable[Rows], people: Sequence[str], scratch: Path
) -> None:
  """An archive takes one array at a time, so they wait in the folder `scratch`."""
  numbers: dict[str, GrowingArray] = {}
  # As runs of equal text, since a path repeats for every window of its file.
  texts: dict[str, list[tuple[str, int]]] = {"path": [], "person": [], "recording": []}
  for rows in parts:
    for name, values in rows._asdict().items():
      if name in texts:
        runs = itertools.groupby(values.tolist())
        texts[name] += [(text, len(list(run))) for text, run in runs]
        continue
      if name not in numbers:
        path = scratch / f"{name}.npy"
        numbers[name] = GrowingArray(path, values.dtype, values.shape[1:])
      numbers[name].append(np.ascontiguousarray(values))
  with zipfile.ZipFile(file, "w") as archive:
    for name, array in numbers.items():
      archive.write(array.finish(), f"{name}.npy")
    for name, found in (texts | {"people": [(name, 1) for name in people]}).items():
      with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        _write_runs(member, found)


def _write_runs(file: IO[bytes], runs: list[tuple[str, int]]) -> None:
  dtype = np.dtype(f"U{max(len(text) for text, _ in runs) or 1}")
  shape = (sum(count for _, count in runs),)
  np.lib.format.write_array_header_1_0(file, npy_header(dtype, shape))
  for text, count in runs:
    file.write(np.array(text, dtype).tobytes() * count)
