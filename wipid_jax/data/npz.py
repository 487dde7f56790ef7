"""A dataset as plain arrays of windows, in memory or in a `.npz`.

Axes: P packets, N windows, A antennas, S subcarriers, T packets in a window.
"""

import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wipid_jax.base import storage
from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import Json
from wipid_jax.base.wording import name_some
from wipid_jax.batch import Batch
from wipid_jax.capture import packet_rate
from wipid_jax.capture.arrays.allowance import Allowance
from wipid_jax.capture.arrays.axes import WIDTHS, arrange
from wipid_jax.data.profile import Reading
from wipid_jax.data.segments import PARTS, Segment

VERSION = 4  # Of a dataset, in either form.
# Fields of `Dataset` that hold one value for all of it.
ABOUT = ("radio", "given_shows", "simulated", "recordings_unknown", "reading")
# Fields of `Segment` that are stored for each window.
_TEXT = ("person", "session", "recording", "event", "part")
_NUMBERS = {"rate_hz": float, "bandwidth": int, "streams": float, "began": float}


def about_from(stored: Json) -> dict[str, Any]:
  """The fields of a `Dataset` that a stored one gives for all of it."""
  about = {name: stored[name] for name in ABOUT if name in stored}
  if "reading" in about:
    return about | {"reading": Reading.from_json(json.loads(about["reading"]))}
  if stored.get("version") != 1:  # A user's own arrays.
    return about | {"reading": Reading()}
  return about | {"reading": Reading.from_version_1(about.get("given_shows", ""))}


def as_windows(csi: ArrayLike, axes: str | None) -> np.ndarray:
  """A user's array as `[N, A, S, T]`. A shape that looks transposed needs `axes`."""
  try:
    array = np.asarray(csi)
  except ValueError:
    shapes = name_some({str(list(np.shape(each))) for each in csi})  # type: ignore
    raise WipidError(
      f"The samples of csi have unequal shapes: {shapes}. Cut them to one length."
    ) from None
  if axes:
    packets = arrange(array, axes)  # [N, T, streams, A, S]
    return np.moveaxis(packets.reshape(*packets.shape[:2], -1, packets.shape[4]), 1, -1)
  _, antennas, subcarriers, last = array.shape if array.ndim == 4 else (0, 0, 0, 0)
  if max(antennas, subcarriers) > last and last in WIDTHS and subcarriers not in WIDTHS:
    likely = "NTAS" if antennas > last else "N,X,T,3S" if last == 90 else "NATS"
    raise WipidError(
      f"csi has the shape {list(array.shape)}, which should be [windows, antennas, "
      f"subcarriers, packets]. But no radio has {subcarriers} subcarriers, and {last} "
      f'is usual. Give `Dataset.from_arrays` its axes, such as axes="{likely}", or '
      'axes="NAST" if it is as it should be.'
    )
  return array


def unpack_windows(
  csi: np.ndarray, time: ArrayLike | None, columns: Mapping[str, ArrayLike | None]
) -> dict[str, Any]:
  """The fields of a `Dataset` of windows `[N, A, S, T]`, which are a segment each."""
  values = _to_packets(csi)
  amplitude = np.abs(values) if np.iscomplexobj(values) else values
  count, length = values.shape[:2]
  seconds = _times(time, (count, length))
  table = {
    name: read_column(name, column, count)
    for name, column in columns.items()
    if column is not None
  }
  is_labelled = any(table.get("person", ()))
  segments = []
  for index, window in enumerate(amplitude):
    row: dict[str, Any] = {"person": "", "session": "", "recording": str(index)}
    row["rate_hz"] = packet_rate(seconds[index])
    row |= {name: column[index] for name, column in table.items()}
    _check_window(index, window, row, is_labelled)
    row["antennas"] = tuple(window.any(axis=-1).mean(axis=0).tolist())
    segments.append(Segment(index * length, (index + 1) * length, **row))
  shape = (count * length, *values.shape[2:])
  return {
    "amplitude": amplitude.reshape(shape),
    "time": seconds.ravel(),
    "segments": tuple(segments),
    "window": length,
    "recordings_unknown": "recording" not in table,
    "csi": None if values is amplitude else values.reshape(shape),
  }


def _to_packets(csi: np.ndarray) -> np.ndarray:
  """`[N, A, S, T]` of any numeric type to float32 or complex64 `[N, T, A, S]`."""
  if csi.ndim != 4 or not csi.size or not np.issubdtype(csi.dtype, np.number):
    raise WipidError(
      "csi must be numbers of shape [windows, antennas, subcarriers, packets], "
      f"not {csi.dtype} of shape {list(csi.shape)}. For other axes, give "
      "`Dataset.from_arrays` their order."
    )
  dtype = np.complex64 if np.iscomplexobj(csi) else np.float32
  return np.array(csi.transpose(0, 3, 1, 2), dtype, order="C")


def _times(time: ArrayLike | None, shape: tuple[int, int]) -> np.ndarray:
  seconds = np.zeros(shape) if time is None else np.array(time, np.float64)
  if seconds.shape != shape or not (np.diff(seconds) >= 0).all():
    raise WipidError(
      f"time must be seconds of shape {list(shape)} that never fall within a window."
    )
  return seconds


def read_column(name: str, values: ArrayLike, count: int) -> list[Any]:
  column = np.asarray(values)
  if column.shape != (count,):
    raise WipidError(
      f"{name} has shape {list(column.shape)}, but csi has {count} windows. "
      "Give one label a window."
    )
  if name in _NUMBERS:
    return [_NUMBERS[name](value) or None for value in column.tolist()]
  return [
    v.decode(errors="replace") if isinstance(v, bytes) else str(v)
    for v in column.tolist()
  ]


def _check_window(index: int, window: np.ndarray, row: Json, is_labelled: bool) -> None:
  if not np.isfinite(window).all():
    raise WipidError(f"Window {index} holds NaN or infinity. Mend or remove it.")
  if is_labelled and not row["person"]:
    raise WipidError(f"Window {index} has no person. Name one, or remove the window.")
  if row.get("part", "") not in ("", *PARTS):
    raise WipidError(
      f"Window {index} is in part {row['part']!r}. Use one of {', '.join(PARTS)}."
    )


def read(path: Path) -> dict[str, Any]:
  """The fields of the `Dataset` in a `.npz`."""
  if not storage.holds_windows(path):
    raise WipidError(
      f"{path} is not a dataset: that is a folder, or a .npz with the arrays `csi` "
      "and `person`. Make one from captures with `wipid convert`."
    )
  try:
    with path.open("rb") as stream, np.load(stream) as file:
      unpacked = sum(member.file_size for member in file.zip.infolist())
      Allowance(path, most=math.inf).spend(unpacked)
      columns = {name: file[name] for name in (*_TEXT, *_NUMBERS) if name in file}
      stored = {name: file[name].item() for name in (*ABOUT, "version") if name in file}
      csi, time = file["csi"], file.get("packet_time")
      about = about_from(stored)
  except WipidError as error:
    raise WipidError(f"{path}: {error}") from None
  except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
    raise WipidError(
      f"{path} cannot be read ({error}). Save it again, with labels as plain strings."
    ) from None
  stamp = storage.stamp("dataset", stored.get("version", VERSION))
  storage.check_stamp(stamp, path, "dataset", VERSION)
  try:
    csi = csi if "version" in stored else as_windows(csi, None)
    return unpack_windows(csi, time, columns) | about
  except WipidError as error:
    raise WipidError(f"{path}: {error}") from None


def write(
  path: Path,
  batches: Iterator[Batch],
  segments: Sequence[Segment],
  about: Json,
) -> None:
  """Writes windows, each with its segment, without holding them all in memory."""
  storage.require_vacant(path)
  small: dict[str, Any] = {n: [getattr(s, n) for s in segments] for n in _TEXT}
  small |= {n: [getattr(s, n) or 0 for s in segments] for n in _NUMBERS}
  small |= {name: value for name, value in about.items() if value}
  windows = (
    {"csi": each.amplitude if each.csi is None else each.csi, "packet_time": each.time}
    for each in batches
  )
  storage.write_arrays(path, windows, small | {"version": VERSION})
