"""Windows from captures, stacks and datasets, a block at a time.

Axes: N windows, A antennas, S subcarriers, T packets in a window.
"""

import contextlib
import math
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from wipid_jax.base import storage
from wipid_jax.base.errors import WipidError
from wipid_jax.batch import Batch
from wipid_jax.capture import CaptureFile, ReadOptions
from wipid_jax.capture.arrays import containers
from wipid_jax.data import CaptureProfile, Dataset
from wipid_jax.data.npz import about_from
from wipid_jax.inference import streaming
from wipid_jax.inference.requirements import Requirements

BLOCK_VALUES = 1 << 23


class Block(NamedTuple):
  """Some windows of one source. `start` is `[N]`, and so are any labels."""

  windows: Batch
  path: str
  start: np.ndarray
  person: np.ndarray | str = ""
  recording: np.ndarray | str = ""


def read_blocks(
  path: Path,
  requirements: Requirements,
  options: ReadOptions,
  tell: Callable[[str], None],
) -> Iterator[Block]:
  """It refuses a source that is unlike the model's data. `tell` gets any notes."""
  if path.is_dir():
    return _read_dataset(Dataset.open(path), requirements)
  reading = requirements.profile.reading.overridden(options)
  if not options.axes and _is_stack(path):
    return _read_stack(path, requirements)
  return _read_capture(CaptureFile(path, reading, tell), requirements)


def _read_capture(pieces: CaptureFile, requirements: Requirements) -> Iterator[Block]:
  first, refusal, has_any = 0, None, False
  path = pieces.path
  for capture in streaming.blocks(pieces, requirements.packets_per_window):
    try:
      windows, start = requirements.cut(capture, path)
    except WipidError as error:  # As `predict` does, it passes over such a stretch.
      refusal = refusal or error
    else:
      has_any = True
      yield Block(windows, str(path), first + start)
    first += len(capture)
  if refusal and not has_any:
    raise refusal


def _read_dataset(dataset: Dataset, requirements: Requirements) -> Iterator[Block]:
  requirements.check_shape(dataset.input_shape, dataset.name)
  dataset.check_fits(requirements.profile)
  windows, count = dataset.windows(), _count_in_block(dataset.input_shape)
  people = np.array(dataset.people)
  recordings = np.array([segment.recording for segment in dataset.segments])
  for first in range(0, len(windows), count):
    own = windows[first : first + count]
    batch = requirements.as_batch(dataset.cut(own.start, requirements.needs))
    dataset.release_pages()
    labels = people[own.person], recordings[own.segment]
    yield Block(batch, dataset.name, own.start, *labels)


def _count_in_block(shape: tuple[int, ...]) -> int:
  return max(BLOCK_VALUES // math.prod(shape), 1)


def _is_stack(path: Path) -> bool:
  """Whether it is a `.npy` of four axes, or a `.npz` whose `csi` has four."""
  if not path.is_file():
    return False
  with path.open("rb") as file:
    if containers.recognise(file.read(512)) not in ("npy", "npz"):
      return False
  with storage.damage_reported(path), _opened(path, "csi") as file:
    return file is not None and len(_read_header(file)[0]) == 4


@contextlib.contextmanager
def _opened(path: Path, name: str) -> Iterator[IO[bytes] | None]:
  """An array of a `.npz`, or None without it. A `.npy` is its `csi`."""
  with contextlib.ExitStack() as stack:
    if not _is_archive(path):
      yield stack.enter_context(path.open("rb")) if name == "csi" else None
      return
    archive = stack.enter_context(zipfile.ZipFile(path))
    is_there = f"{name}.npy" in archive.namelist()
    yield stack.enter_context(archive.open(f"{name}.npy")) if is_there else None


def _is_archive(path: Path) -> bool:
  with path.open("rb") as file:
    return file.read(2) == b"PK"


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
  is_first_version = np.lib.format.read_magic(file) == (1, 0)
  if is_first_version:
    return np.lib.format.read_array_header_1_0(file)
  return np.lib.format.read_array_header_2_0(file)


def _stream_rows(path: Path, name: str, count: int) -> Iterator[np.ndarray]:
  """An array in pieces of `count` rows. NumPy would load that of a `.npz` whole."""
  with storage.damage_reported(path), _opened(path, name) as file:
    if file is None:
      return
    shape, is_by_columns, dtype = _read_header(file)
    if dtype.hasobject or is_by_columns:
      raise WipidError(
        f"{path} holds its {name} as objects or in Fortran order. Save it again, as "
        "`np.ascontiguousarray` of numbers or plain strings."
      )
    for first in range(0, shape[0], count):
      rows = np.empty((min(count, shape[0] - first), *shape[1:]), dtype)
      if file.readinto(rows.data.cast("B")) < rows.nbytes:  # type: ignore[attr-defined]
        raise EOFError("it is cut short")
      yield rows


def _read_profile(path: Path) -> CaptureProfile:
  """What a `.npz` that `wipid convert` wrote tells of its radio."""
  if not _is_archive(path):
    return CaptureProfile()
  with storage.opened_arrays(path) as arrays:
    radio = str(arrays["radio"]) if "radio" in arrays else None
    rates, widths = (set(arrays.get(n, [])) - {0} for n in ("rate_hz", "bandwidth"))
    about = {"reading": str(arrays["reading"])} if "reading" in arrays else {}
  lowest, highest = min(rates, default=None), max(rates, default=None)
  bandwidths, reading = tuple(map(int, sorted(widths))), about_from(about)["reading"]
  return CaptureProfile(radio, bandwidths, lowest, highest, reading)


def _read_stack(path: Path, requirements: Requirements) -> Iterator[Block]:
  count, length = _count_in_block(requirements.input_shape), requirements.input_shape[2]
  csi, times, people, recordings = (
    _stream_rows(path, name, count)
    for name in ("csi", "packet_time", "person", "recording")
  )
  clocks = (row for rows in _stream_rows(path, "packet_time", count) for row in rows)
  requirements.profile.check_clocks(_read_profile(path), clocks, path)
  for index, values in enumerate(csi):
    requirements.check_shape(values.shape[1:], f"A window of {path}")
    if not np.isfinite(values).all():
      raise WipidError(f"{path} holds NaN or infinity. Mend or remove those windows.")
    if np.iscomplexobj(values):
      batch = Batch(np.abs(values).astype("f"), values.astype(np.complex64))
    else:
      batch = Batch(values.astype("f", copy=False))
    if not requirements.profile.values and np.mean(batch.amplitude[:8] < 0) > 0.001:
      raise WipidError(f"{path} holds negative values, but the model takes amplitudes.")
    time = next(times, None) if requirements.needs.time else None
    if time is not None:
      batch = batch._replace(time=(time - time[:, :1]).astype("f"))
    start = (index * count + np.arange(len(values))) * length
    labels = (np.asarray(next(each, "")).astype(str) for each in (people, recordings))
    yield Block(requirements.as_batch(batch), str(path), start, *labels)
