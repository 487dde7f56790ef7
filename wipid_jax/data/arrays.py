"""A dataset as plain arrays of windows, in memory or in a `.npz`.

Axes: P packets, N windows, A antennas, S subcarriers, T packets in a window.
"""

from __future__ import annotations

import mmap
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from wipid_jax import storage
from wipid_jax.data.segments import PARTS, Segment
from wipid_jax.data.windows import cut_windows, list_windows
from wipid_jax.errors import WipidError

if TYPE_CHECKING:
  from wipid_jax.data.dataset import Dataset

VERSION = 1
# Fields of `Dataset` that hold one value for all of it.
ABOUT = ("radio", "given_shows", "simulated")
# Fields of `Segment` that are stored for each window.
_TEXT = ("person", "session", "recording", "event", "part")
_NUMBERS = {"rate_hz": float, "bandwidth": int}


def unpack_windows(
  csi: ArrayLike, columns: Mapping[str, ArrayLike | None]
) -> tuple[np.ndarray, tuple[Segment, ...]]:
  """Turns windows `[N, A, S, T]` into packets `[P, A, S]` and a segment each."""
  packets = _to_packets(np.asarray(csi))
  count, length = packets.shape[:2]
  table = {
    name: _column(name, values, count)
    for name, values in columns.items()
    if values is not None
  }
  segments = []
  for index, window in enumerate(packets):
    row: dict[str, Any] = {"session": "", "recording": str(index)}
    row |= {name: values[index] for name, values in table.items()}
    _check_window(index, window, row)
    row["antennas"] = tuple(window.any(axis=-1).mean(axis=0).tolist())
    segments.append(Segment(index * length, (index + 1) * length, **row))
  return packets.reshape(-1, *packets.shape[2:]), tuple(segments)


def _to_packets(csi: np.ndarray) -> np.ndarray:
  """`[N, A, S, T]` of any numeric type to float32 `[N, T, A, S]`."""
  if csi.ndim != 4 or not csi.size or not np.issubdtype(csi.dtype, np.number):
    raise WipidError(
      "csi must be numbers of shape [windows, antennas, subcarriers, packets], "
      f"not {csi.dtype} of shape {list(csi.shape)}."
    )
  amplitude = np.abs(csi) if np.iscomplexobj(csi) else csi
  return np.array(amplitude.transpose(0, 3, 1, 2), np.float32, order="C")


def _column(name: str, values: ArrayLike, count: int) -> list[Any]:
  column = np.asarray(values)
  if column.shape != (count,):
    raise WipidError(
      f"{name} has shape {list(column.shape)}, but csi has {count} windows. "
      "Give one label a window."
    )
  if name in _NUMBERS:
    return [_NUMBERS[name](value) or None for value in column.tolist()]
  return [v.decode() if isinstance(v, bytes) else str(v) for v in column.tolist()]


def _check_window(index: int, window: np.ndarray, row: Mapping[str, Any]) -> None:
  if not np.isfinite(window).all():
    raise WipidError(f"Window {index} holds NaN or infinity. Mend or remove it.")
  if not row.get("person"):
    raise WipidError(f"Window {index} has no person. Name one, or remove the window.")
  if row.get("part", "") not in ("", *PARTS):
    raise WipidError(
      f"Window {index} is in part {row['part']!r}. Use one of {', '.join(PARTS)}."
    )


def read_npz(path: Path) -> tuple[np.ndarray, dict[str, Any], dict[str, Any]]:
  """The windows `[N, A, S, T]`, their labels by name, and the fields in `ABOUT`."""
  if not storage.holds_windows(path):
    raise WipidError(
      f"{path} is not a dataset: that is a folder, or a .npz with the arrays `csi` "
      "and `person`. Make one from captures with `wipid convert`."
    )
  try:
    with np.load(path) as file:
      columns = {name: file[name] for name in (*_TEXT, *_NUMBERS) if name in file}
      about = {name: file[name].item() for name in (*ABOUT, "version") if name in file}
      csi = file["csi"]
  except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
    raise WipidError(
      f"{path} cannot be read ({error}). Save it again, with labels as plain strings."
    ) from None
  stamp = storage.stamp("dataset", about.pop("version", VERSION))
  storage.check_stamp(stamp, path, "dataset", VERSION)
  return csi, columns, about


def write_npz(dataset: Dataset, path: Path) -> None:
  """Writes every whole window, without holding them all in memory."""
  storage.require_vacant(path)
  windows = list_windows(dataset, dataset.spans)
  segments = [dataset.segments[index] for index in windows.segment]
  small: dict[str, Any] = {n: [getattr(s, n) for s in segments] for n in _TEXT}
  small |= {n: [getattr(s, n) or 0 for s in segments] for n in _NUMBERS}
  small |= {n: value for n in ABOUT if (value := getattr(dataset, n))}
  with storage.atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:
    with archive.open("csi.npy", "w", force_zip64=True) as member:
      header = npy_header(np.float32, (len(windows), *dataset.input_shape))
      np.lib.format.write_array_header_1_0(member, header)
      for window in _each_window(dataset, windows.start):
        member.write(window.tobytes())
    for name, values in (small | {"version": VERSION}).items():
      with archive.open(f"{name}.npy", "w") as member:
        np.save(member, values, allow_pickle=False)


def _each_window(dataset: Dataset, starts: np.ndarray) -> Iterator[np.ndarray]:
  fill = dataset.has_absent_antennas
  for index, start in enumerate(starts):
    yield cut_windows(dataset.amplitude, [start], dataset.window, fill=fill)
    if index % 128 == 127:
      _release_pages(dataset.amplitude)


def _release_pages(array: np.ndarray) -> None:
  """Hands back what was read of a mapped file, which counts as memory in use."""
  base: object = array.base
  if isinstance(base, mmap.mmap) and not array.flags.writeable and os.name == "posix":
    base.madvise(mmap.MADV_DONTNEED)


def npy_header(dtype: type, shape: tuple[int, ...]) -> dict[str, Any]:
  """The header of a `.npy` file whose values are written separately."""
  return {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
