"""Runs a model over files of any size, while the next block is being read."""

import dataclasses
import functools
import math
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import jax
import numpy as np
import tqdm

from wipid_jax.base import devices, storage
from wipid_jax.base.errors import WipidError, require_at_least
from wipid_jax.base.prefetch import read_ahead
from wipid_jax.base.storage import Json, PathLike, as_path
from wipid_jax.base.wording import as_csv
from wipid_jax.batch import Batch
from wipid_jax.capture import CaptureFile, ReadOptions
from wipid_jax.inference import sources
from wipid_jax.inference.predictor import Predictor
from wipid_jax.inference.streaming import Account
from wipid_jax.ingest.labels import Files

BLOCK_VALUES = 1 << 23
_LABELS = "path", "start", "person", "recording"
_Rows = tuple[Batch, list[np.ndarray]]  # Windows, and their `_LABELS`.


@dataclasses.dataclass
class Written:
  """What `embed` did.

  Attributes:
    windows: How many it wrote.
    seconds: How long that took, with reading, compiling and writing.
    refusals: A message for each file that could not be used.
    notes: What was left out, and what the readers chose where a file left it open.
    accounts: For each capture that was used, by its path, the `account` that an
      `Answer` has.
  """

  windows: int = 0
  seconds: float = 0.0
  refusals: list[str] = dataclasses.field(default_factory=list)
  notes: list[str] = dataclasses.field(default_factory=list)
  accounts: dict[str, Json] = dataclasses.field(default_factory=dict)


def embed(
  identifier: Predictor,
  paths: PathLike | Iterable[PathLike],
  out: PathLike,
  *,
  options: ReadOptions | None = None,
  batch_size: int | None = None,
  share: tuple[int, int] = (0, 1),
  progress: bool = False,
) -> Written:
  """Writes each window's logits, embedding, file and start, in bounded memory.

  Args:
    identifier: It runs on all of this host's devices.
    paths: Captures, stacks of windows `[N, A, S, T]`, datasets, or folders of these.
    out: A new file, ending in `.npz` or `.csv`.
    options: How to read captures, where not as conversion did.
    batch_size: For each device. By default it suits the device.
    share: This host's number, and how many hosts divide the files among them. A host
      that gets no file writes none.
    progress: Whether to show the windows done, and their rate, on standard error.

  Returns:
    The count and the time, what was left out, and why any file was refused.
  """
  out, written, began = as_path(out), Written(), time.monotonic()
  if out.suffix.lower() not in (".npz", ".csv"):
    raise WipidError(f"`out=` is {out}. Give a name that ends in .npz or .csv.")
  storage.require_vacant(out)
  require_at_least(1, batch_size=batch_size)
  files = Files(
    [paths] if isinstance(paths, str | os.PathLike) else paths, with_datasets=True
  )
  own = files.paths[share[0] :: share[1]]
  if files.paths and not own:
    return written
  batch_size = batch_size or devices.evaluation_batch(identifier.input_shape)
  size = batch_size * jax.local_device_count()
  count = size * max(BLOCK_VALUES // (size * math.prod(identifier.input_shape)), 2)

  def read_all(scratch: Path) -> Iterator[_Rows]:
    for path in own:
      with files.reporting(path, written.refusals.append):
        for windows, *labels in _read(
          identifier, path, options or ReadOptions(), count, scratch, written
        ):
          yield windows, list(np.broadcast_arrays(path, *labels))
    written.notes += files.notes

  def compute(scratch: Path) -> Iterator[Json]:
    for windows, labels in read_ahead(_regroup(read_all(scratch), count)):
      logits, embedding, _ = identifier.outputs(windows, batch_size)
      written.windows += len(logits)
      bar.update(len(logits))
      yield dict(zip(_LABELS, labels, strict=True), logits=logits, embedding=embedding)
    if not written.windows:
      raise WipidError("\n".join([*written.refusals, "There is no window to embed."]))

  bar = tqdm.tqdm(
    desc="Embedding", unit=" windows", leave=False, disable=None if progress else True
  )
  write = _write_csv if out.suffix.lower() == ".csv" else storage.write_arrays
  with bar, storage.scratch_folder(out.parent) as scratch:
    write(out, compute(scratch), {"people": np.array(identifier.people)})
  written.seconds = time.monotonic() - began
  return written


def _read(
  model: Predictor,
  path: str,
  options: ReadOptions,
  count: int,
  scratch: Path,
  written: Written,
) -> Iterator[sources.Block]:
  """It refuses a source that is unlike the model's data."""
  if as_path(path).is_dir():
    yield from sources.read_dataset(as_path(path), model.requirements, count)
  elif not options.axes and (arrays := sources.map_stack(as_path(path), scratch)):
    try:
      yield from sources.read_stack(arrays, model.requirements, count)
    except WipidError as error:
      raise WipidError(f"{path}: {error}") from None
  else:
    reading, tell = (
      model.profile.reading.overridden(options),
      functools.cache(written.notes.append),
    )
    account = Account(model.requirements, CaptureFile(path, reading, tell), path)
    yield from (sources.Block(*each) for each in account.cut())
    if account.refusal and not account.windows:
      raise account.explain(account.refusal)
    account.tell()
    written.accounts[path] = account.to_json()


def _regroup(parts: Iterable[_Rows], count: int) -> Iterator[_Rows]:
  """In blocks of `count` windows, since short files would leave batches part empty."""
  held: list[_Rows] = []
  size = 0
  for part in parts:
    # Joining a full block to a rest would copy every later one.
    if held and len(part[0].amplitude) == count:
      yield _join(held)
      held, size = [], 0
    held.append(part)
    size += len(part[0].amplitude)
    while size >= count:
      joined, size = _join(held), size - count
      yield jax.tree.map(lambda array: array[:count], joined)
      held = [jax.tree.map(lambda array: array[count:], joined)] if size else []
  if held:
    yield _join(held)


def _join(parts: list[_Rows]) -> _Rows:
  return (
    jax.tree.map(lambda *each: np.concatenate(each), *parts) if parts[1:] else parts[0]
  )


def _write_csv(path: Path, parts: Iterable[Json], whole: Json) -> None:
  with storage.atomic_file(path) as file:
    for index, part in enumerate(parts):
      logits, embedding = part.pop("logits"), part.pop("embedding")
      part["predicted"] = whole["people"][logits.argmax(axis=1)]
      if not index:
        header = [*part, *(f"logit_{name}" for name in whole["people"])]
        header += [f"embedding_{n}" for n in range(embedding.shape[1])]
        file.write(as_csv([header]).encode())
      values = np.hstack([logits, embedding])
      template = ",%.7g" * values.shape[1] + "\r\n"
      labels = zip(*(column.tolist() for column in part.values()), strict=True)
      for label, numbers in zip(labels, values.tolist(), strict=True):
        line = as_csv([label]).removesuffix("\r\n") + template % tuple(numbers)
        file.write(line.encode(errors="replace"))
