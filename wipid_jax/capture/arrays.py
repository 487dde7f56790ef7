"""One recording from a `.npy`, `.npz` or `.mat` file."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from wipid_jax.capture import containers, intel, intel_cells
from wipid_jax.capture.axes import arrange
from wipid_jax.capture.clock import Clock
from wipid_jax.capture.decoder import NotACapture, ReadOptions
from wipid_jax.capture.packets import ALL_ZERO, Capture, Tally, as_antennas
from wipid_jax.errors import WipidError

_VALUES_A_PIECE = 1 << 20


def stream_array(path: Path, kind: str, options: ReadOptions) -> Iterator[Capture]:
  """Yields the packets of a container of this `kind`, in pieces."""
  variables = _flatten(containers.load(path, kind))
  if (
    kind == "npz"
    and {"csi", "person"} <= variables.keys()
    and variables["csi"].ndim == 4
  ):
    raise WipidError(
      "It holds labelled windows, not one capture. Give it to `wipid convert` "
      "alone, or to `wipid train --data`."
    )
  value = _choose(variables, None if kind == "npy" else options.key)
  if intel_cells.is_trace(value):
    yield dataclasses.replace(
      intel_cells.read_trace(value, options.streams or 1), format=kind
    )
  elif intel_cells.is_scaled(value):
    yield _capture(intel_cells.stack_scaled(value), format=kind, radio=intel.NAME)
  else:
    array = arrange(value, options.axes)
    step = max(_VALUES_A_PIECE // array[0].size, 1)
    clock = Clock(wraps=False)
    microseconds = _microseconds(variables, len(array))
    for start in range(0, len(array), step):
      piece = as_antennas(array[start : start + step], options.streams or 1)
      time = clock.seconds(microseconds[start : start + step])
      yield _capture(piece, time=time, began=clock.began, format=kind)


def _microseconds(variables: containers.Variables, packets: int) -> np.ndarray:
  """From a variable `time` of seconds, one for each packet; else zeros."""
  time = np.ravel(variables.get("time", []))
  usable = time.dtype.kind in "iuf" and len(time) == packets and np.isfinite(time).all()
  return np.rint(time * 1e6) if usable else np.zeros(packets)


def _flatten(variables: containers.Variables, prefix: str = "") -> containers.Variables:
  """Names the fields of structs as MATLAB does: `struct.field`."""
  flat: containers.Variables = {}
  for name, value in variables.items():
    nested = isinstance(value, dict)
    flat |= _flatten(value, f"{prefix}{name}.") if nested else {prefix + name: value}
  return flat


def _may_be_csi(value: Any) -> bool:
  if not isinstance(value, np.ndarray):
    return intel_cells.is_trace(value) or intel_cells.is_scaled(value)
  # A vector is times or labels, even when MATLAB gives it two axes.
  return value.dtype.kind in "iufc" and value.size > 0 and value.squeeze().ndim >= 2


def _choose(variables: containers.Variables, key: str | None) -> Any:
  names = [name for name, value in variables.items() if _may_be_csi(value)]
  if not names:
    raise NotACapture("It holds no matrix of numbers, so no CSI. Check the path.")
  choices = f"Pass `key=` with one of {', '.join(names)}."
  if key is not None:
    if key not in names:
      raise WipidError(f"It has no CSI variable {key!r}. {choices}")
    return variables[key]
  # A trace is the log itself; whatever is saved beside it was derived from it.
  names = [name for name in names if intel_cells.is_trace(variables[name])] or names
  if len(names) > 1:
    raise WipidError(f"Several of its variables could be the CSI. {choices}")
  return variables[names[0]]


def _capture(values: np.ndarray, **source: Any) -> Capture:
  """The packets of `[P, A, S]` that are neither padding nor broken."""
  with np.errstate(over="ignore", invalid="ignore"):
    capture = Capture.from_array(np.array(values, order="C"), **source)
  finite = np.isfinite(capture.amplitude).all(axis=(1, 2))
  filled = capture.present.any(axis=1)
  skipped = Tally()
  skipped.add("with NaN or infinity", (~finite).sum(), values[~finite].nbytes)
  skipped.add(ALL_ZERO, (~filled).sum(), values[~filled].nbytes)
  return dataclasses.replace(capture[finite & filled], skipped=skipped)
