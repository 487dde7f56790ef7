"""The variables of `.npy`, `.npz` and `.mat` files, as arrays, lists and dicts."""

import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from wipid_jax.capture import mat_check
from wipid_jax.errors import WipidError

# A MATLAB cell or struct array is a list, and a struct is a dict.
Variables = dict[str, Any]


def recognise(head: bytes) -> str | None:
  """The kind of container that starts with `head`, if any."""
  if head.startswith(b"\x93NUMPY"):
    return "npy"
  if head.startswith(b"PK\x03\x04"):
    first_member = head[30 : 30 + int.from_bytes(head[26:28], "little")]
    return "npz" if first_member.endswith(b".npy") else None
  if head[124:128] in (b"\x00\x01IM", b"\x01\x00MI"):
    return "mat"
  return "mat7.3" if head[124:128] in (b"\x00\x02IM", b"\x02\x00MI") else None


def load(path: Path, kind: str) -> Variables:
  """Every variable of a container. Pickles are never loaded."""
  try:
    with warnings.catch_warnings(action="ignore"):
      return _LOADERS[kind](path)
  except Exception as error:  # On damage these libraries raise nearly anything.
    raise WipidError(
      f"This {kind} file cannot be read ({error}). Save plain arrays to it again."
    ) from error


def _load_npy(path: Path) -> Variables:
  return {"array": np.load(path, mmap_mode="r")}


def _load_npz(path: Path) -> Variables:
  with path.open("rb") as file, np.load(file) as archive:
    return dict(archive)


def _load_mat(path: Path) -> Variables:
  import scipy.io

  content = path.read_bytes()
  mat_check.check(content)
  variables = scipy.io.loadmat(io.BytesIO(content))
  return {k: _from_scipy(v) for k, v in variables.items() if not k.startswith("__")}


def _from_scipy(value: Any) -> Any:
  if not isinstance(value, np.ndarray):
    return None
  if names := value.dtype.names:
    structs = [{n: _from_scipy(item[n]) for n in names} for item in value.ravel("F")]
    return structs[0] if len(structs) == 1 else structs
  return list(map(_from_scipy, value.ravel("F"))) if value.dtype == object else value


def _load_mat73(path: Path) -> Variables:
  import h5py

  def convert(node: Any) -> Any:
    if isinstance(node, h5py.Group):
      return {name: convert(node[name]) for name in node if not name.startswith("#")}
    if node.attrs.get("MATLAB_empty") or node.attrs.get("MATLAB_class") == b"char":
      return np.zeros(0)
    if h5py.check_ref_dtype(node.dtype):
      return [convert(node.file[reference]) for reference in node[()].flat]
    array = np.asarray(node).T  # HDF5 shows MATLAB's axes reversed.
    return array["real"] + 1j * array["imag"] if array.dtype.names else array

  with h5py.File(path, "r", locking=False) as file:
    return convert(file)


_LOADERS: dict[str, Callable[[Path], Variables]] = {
  "npy": _load_npy,
  "npz": _load_npz,
  "mat": _load_mat,
  "mat7.3": _load_mat73,
}
