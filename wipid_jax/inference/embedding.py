"""Runs a model over files of any size, while the next block is being read."""

import dataclasses
import functools
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import jax
import numpy as np
import tqdm

from wipid_jax.base import storage
from wipid_jax.base.errors import WipidError
from wipid_jax.base.prefetch import read_ahead
from wipid_jax.base.storage import PathLike, as_path
from wipid_jax.base.wording import as_csv
from wipid_jax.capture import NotACapture, ReadOptions
from wipid_jax.inference import sources
from wipid_jax.inference.predictor import Predictor
from wipid_jax.ingest.labels import expand_folders


@dataclasses.dataclass
class Written:
  """What `embed` did.

  Attributes:
    windows: How many it wrote.
    seconds: How long that took, with reading, compiling and writing.
    refusals: A message for each file that could not be used, or not to its end.
    notes: What the readers chose where a file left it open.
  """

  windows: int = 0
  seconds: float = 0.0
  refusals: list[str] = dataclasses.field(default_factory=list)
  notes: list[str] = dataclasses.field(default_factory=list)


def embed(
  identifier: Predictor,
  paths: PathLike | Iterable[PathLike],
  out: PathLike,
  *,
  options: ReadOptions | None = None,
  progress: bool = False,
) -> Written:
  """Writes each window's logits, embedding, file and start, in bounded memory.

  Args:
    identifier: It runs on all of this host's devices.
    paths: Captures, stacks of windows `[N, A, S, T]`, datasets, or folders of these.
    out: A new file, ending in `.npz` or `.csv`.
    options: How to read captures, where not as conversion did.
    progress: Whether to show the windows done, and their rate, on standard error.

  Returns:
    The count and the time, and why any file was refused.
  """
  out, written, began = as_path(out), Written(), time.monotonic()
  if out.suffix.lower() not in (".npz", ".csv"):
    raise WipidError(f"`out=` is {out}. Give a name that ends in .npz or .csv.")
  storage.require_vacant(out)
  named = [paths] if isinstance(paths, str | os.PathLike) else paths
  files = expand_folders(named, with_datasets=True)
  blocks = _read_all(identifier, files, options or ReadOptions(), written)
  bar = tqdm.tqdm(desc="Embedding", unit=" windows", leave=False, disable=not progress)

  def compute() -> Iterator[storage.Json]:
    for block in read_ahead(_join_small(blocks)):
      logits, embedding, _ = identifier.outputs(block.windows)
      written.windows += len(logits)
      bar.update(len(logits))
      labels = dict(zip(block._fields[1:], block[1:], strict=True))
      yield labels | {"logits": logits, "embedding": embedding}
    if not written.windows:
      raise WipidError("\n".join([*written.refusals, "There is no window to embed."]))

  with bar:
    write = _write_csv if out.suffix.lower() == ".csv" else storage.write_arrays
    write(out, compute(), {"people": np.array(identifier.people)})
  written.seconds = time.monotonic() - began
  return written


def _write_csv(path: Path, parts: Iterable[storage.Json], whole: storage.Json) -> None:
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


def _read_all(
  identifier: Predictor, files: dict[str, bool], options: ReadOptions, written: Written
) -> Iterator[sources.Block]:
  """With a path and labels for each window."""
  requirements, tell = identifier.requirements, functools.cache(written.notes.append)
  for path, was_named in files.items():
    try:
      for block in sources.read_blocks(as_path(path), requirements, options, tell):
        columns = (np.broadcast_to(each, block.start.shape) for each in block[1:])
        yield sources.Block(block.windows, *columns)  # type: ignore[arg-type]
    except (WipidError, OSError) as error:
      if was_named or not isinstance(error, NotACapture):
        written.refusals.append(str(error))


def _join_small(blocks: Iterable[sources.Block]) -> Iterator[sources.Block]:
  """Many short files would each leave a batch part empty."""
  held: list[sources.Block] = []
  size = 0
  for block in blocks:
    held.append(block)
    size += block.windows.amplitude.size
    if 2 * size >= sources.BLOCK_VALUES:
      yield _join(held)
      held, size = [], 0
  if held:
    yield _join(held)


def _join(blocks: list[sources.Block]) -> sources.Block:
  if len(blocks) == 1:
    return blocks[0]
  return jax.tree.map(lambda *parts: np.concatenate(parts), *blocks)
