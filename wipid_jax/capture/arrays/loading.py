"""One recording from a `.npy`, `.npz`, `.mat` or HDF5 file."""

import dataclasses
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.capture import links, names, units
from wipid_jax.capture.arrays import containers
from wipid_jax.capture.arrays.axes import arrange
from wipid_jax.capture.arrays.matrices import Matrices, infer_kind
from wipid_jax.capture.clock import BREAK_S, Clock
from wipid_jax.capture.decoder import NotACapture, ReadOptions
from wipid_jax.capture.packets import Capture, Tally, as_antennas
from wipid_jax.capture.radios.intel import decoding as intel
from wipid_jax.capture.radios.intel import matlab_cells

_VALUES_A_PIECE = 1 << 20
_SAMPLED_PACKETS = 200


def stream_array(path: Path, kind: str, options: ReadOptions) -> Iterator[Capture]:
  """Yields the packets of a container of this `kind`, in pieces."""
  variables = _flatten(containers.load(path, kind))
  if {"logits", "embedding", "people"} <= variables.keys():
    raise NotACapture("It is what `wipid embed` wrote, and no capture.")
  if kind == "npz" and "person" in variables and np.ndim(variables.get("csi", 0)) == 4:
    raise WipidError(
      "It holds labelled windows, not one capture. Give it to `wipid convert` "
      "alone, or to `wipid train --data`."
    )
  value = _choose(variables, None if kind == "npy" else options.key)
  if isinstance(value, np.ndarray):
    yield from _pieces(arrange(value, options.axes), variables, kind, options)
    return
  link = links.Choice(
    "receivers, a row each", "link", options.link, options.usual_links
  )
  skipped = Tally()
  if rows := _rows_of(value):
    is_kept = link.keep(np.arange(len(rows)) + 1)
    if not is_kept.any():
      raise WipidError(f"It has {len(rows)} receivers. Give `link=` a row's number.")
    value = [cell for row in itertools.compress(rows, is_kept) for cell in row]
    skipped.add(links.OTHER_LINKS, sum(map(len, rows)) - len(value))
  if matlab_cells.is_trace(value):
    capture = matlab_cells.read_trace(value, options.streams or 1)
  else:
    scaled = matlab_cells.stack_scaled(value)
    matrices = Matrices(infer_kind(scaled), [])
    capture = _decode(matrices, scaled, np.zeros(len(scaled)), radio=intel.NAME)
  skipped.merge(capture.skipped)
  capture = dataclasses.replace(capture, format=kind, skipped=skipped)
  yield link.mark(capture) if rows else capture


def _rows_of(value: Any) -> list[list[Any]]:
  """Those of a cell array that has several. Of anything else, none."""
  is_table = isinstance(value, list) and all(isinstance(row, list) for row in value)
  return value if is_table else []


def _pieces(
  array: np.ndarray, variables: containers.Variables, kind: str, options: ReadOptions
) -> Iterator[Capture]:
  """Of `[N, T, X, A, S]`. No window may span two samples, so a break parts them."""
  samples, packets, held, *_ = array.shape
  head = array[0, :_SAMPLED_PACKETS, 0]
  matrices = Matrices(infer_kind(head), [head], options.field)
  step = max(_VALUES_A_PIECE // array[0, 0].size, 1)
  clock = Clock(wraps=False)
  microseconds, notes = _read_clock(variables, packets if samples == 1 else 0, options)
  source = {"streams": held, "format": kind, "notes": notes}
  for index, sample in enumerate(array):
    for start in range(0, packets, step):
      piece = as_antennas(sample[start : start + step], options.streams or 1)
      if len(microseconds):
        time = clock.seconds(microseconds[start : start + step])
      else:
        time = np.full(len(piece), index * BREAK_S)
      yield _decode(matrices, piece, time, began=clock.began, **source)


def _decode(
  matrices: Matrices, values: np.ndarray, time: np.ndarray, **source: Any
) -> Capture:
  packets, reasons = matrices.decode(values)
  skipped = Tally()
  for reason in reasons[reasons != ""]:
    skipped.add(reason, 1, values[0].nbytes)
  return matrices.wrap(packets, time=time[reasons == ""], skipped=skipped, **source)


def _read_clock(
  variables: containers.Variables, packets: int, options: ReadOptions
) -> tuple[np.ndarray, tuple[str, ...]]:
  """Microseconds from a variable with a time for each packet, if any, and any doubt."""
  every_name = sorted(variables)
  for name in (every_name[index] for index in names.find_times(every_name)):
    time = variables[name]
    if not isinstance(time, np.ndarray) or time.dtype.kind not in "iuf":
      continue
    if time.size == packets and np.isfinite(time).all():
      time = time.ravel().astype(float)
      given = options.time_unit or ("s" if name == "time" else None)
      unit, notes = units.infer(time, name, given=given)
      return units.to_microseconds(time, unit), notes
  return np.zeros(0), ()


def _flatten(variables: containers.Variables, prefix: str = "") -> containers.Variables:
  """Names the fields of structs as MATLAB does: `struct.field`."""
  flat: containers.Variables = {}
  for name, value in variables.items():
    nested = isinstance(value, dict)
    flat |= _flatten(value, f"{prefix}{name}.") if nested else {prefix + name: value}
  return flat


def _may_be_csi(value: Any) -> bool:
  if not isinstance(value, np.ndarray):
    cells = [cell for row in _rows_of(value) for cell in row] or value
    return matlab_cells.is_trace(cells) or matlab_cells.is_scaled(cells)
  # A vector is times or labels, even when MATLAB gives it two axes.
  return value.dtype.kind in "iufc" and value.size > 0 and value.squeeze().ndim >= 2


def _choose(variables: containers.Variables, key: str | None) -> Any:
  found = [name for name, value in variables.items() if _may_be_csi(value)]
  if not found:
    raise NotACapture("It holds no matrix of numbers, so no CSI. Check the path.")
  choices = f"Pass `key=` with one of {', '.join(found)}."
  if key is not None:
    if key not in found:
      raise WipidError(f"It has no CSI variable {key!r}. {choices}")
    return variables[key]
  # A trace is the log itself; whatever is saved beside it was derived from it.
  found = [name for name in found if matlab_cells.is_trace(variables[name])] or found
  parts = [variables[name] for name in names.find_parts(found)]
  if parts and np.shape(parts[0]) == np.shape(parts[1]):
    return np.asarray(parts[0]) + np.complex64(1j) * np.asarray(parts[1])
  found = [name for name in found if not re.search("(?i)phase|angle", name)] or found
  if len(found) > 1:
    raise WipidError(f"Several of its variables could be the CSI. {choices}")
  return variables[found[0]]
