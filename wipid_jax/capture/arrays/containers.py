"""The variables of `.npy`, `.npz`, `.mat` and HDF5 files."""

import functools
import io
import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.capture.arrays import mat_check
from wipid_jax.capture.arrays.allowance import Allowance

# A MATLAB cell or struct array is a list, or a list of rows. A struct is a dict.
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
  if head.startswith(b"\x89HDF\r\n\x1a\n"):
    return "hdf5"
  return "mat7.3" if head[124:128] in (b"\x00\x02IM", b"\x02\x00MI") else None


def load(path: Path, kind: str) -> Variables:
  """Every variable of a container. Pickles are never loaded."""
  try:
    with warnings.catch_warnings(action="ignore"):
      return _LOADERS[kind](path)
  except WipidError:
    raise
  except Exception as error:  # On damage these libraries raise nearly anything.
    raise WipidError(
      f"This {kind} file cannot be read ({error}). Save plain arrays to it again."
    ) from error


def _load_npy(path: Path) -> Variables:
  return {"array": np.load(path, mmap_mode="r")}


def _load_npz(path: Path) -> Variables:
  with path.open("rb") as file, np.load(file) as archive:
    Allowance(path).spend(sum(member.file_size for member in archive.zip.infolist()))
    return dict(archive)


def _load_mat(path: Path) -> Variables:
  import scipy.io

  allowance = Allowance(path)
  allowance.spend(path.stat().st_size)
  content = path.read_bytes()
  mat_check.check(content, allowance)
  variables = scipy.io.loadmat(io.BytesIO(content))
  return {k: _from_scipy(v) for k, v in variables.items() if not k.startswith("__")}


def _from_scipy(value: Any) -> Any:
  if not isinstance(value, np.ndarray):
    return None
  if names := value.dtype.names:
    structs = [{n: _from_scipy(item[n]) for n in names} for item in value.ravel("F")]
    return structs[0] if len(structs) == 1 else _in_rows(structs, value.shape)
  if value.dtype == object:
    return _in_rows(list(map(_from_scipy, value.ravel("F"))), value.shape)
  return value


def _in_rows(cells: list[Any], shape: tuple[int, ...]) -> list[Any]:
  """A matrix of cells, given column by column, as rows that run along its long side."""
  if min(shape[:2]) < 2:
    return cells
  table = np.arange(len(cells)).reshape(-1, shape[0])
  return [[cells[n] for n in row] for row in min(table.T, table, key=len)]


def _load_hdf5(path: Path, *, matlab: bool = False) -> Variables:
  import h5py

  allowance, seen = Allowance(path), set()

  def convert(node: Any) -> Any:
    if node.id in seen:  # Links can form loops.
      return np.zeros(0)
    seen.add(node.id)
    if isinstance(node, h5py.Group):
      links = {n: node.get(n, getlink=True) for n in node if not n.startswith("#")}
      own = [name for name, link in links.items() if isinstance(link, h5py.HardLink)]
      return {name: convert(node[name]) for name in own}
    if not isinstance(node, h5py.Dataset) or node.external or node.is_virtual:
      return None  # Only this file is read.
    if node.attrs.get("MATLAB_empty") or node.attrs.get("MATLAB_class") == b"char":
      return np.zeros(0)
    allowance.spend(math.prod(node.shape or ()) * node.dtype.itemsize)
    if h5py.check_ref_dtype(node.dtype):
      cells = [convert(node.file[reference]) for reference in node[()].flat]
      return _in_rows(cells, (*node.shape[::-1], 1))
    if node.dtype.names == ("real", "imag"):
      array = node["real"] + 1j * node["imag"]
    elif node.dtype.kind in "iufc" and node.shape is not None:
      array = np.asarray(node)
    else:
      return None
    return array.T if matlab else array  # HDF5 shows MATLAB's axes reversed.

  with h5py.File(path, "r", locking=False) as file:
    return convert(file)


_LOADERS: dict[str, Callable[[Path], Variables]] = {
  "npy": _load_npy,
  "npz": _load_npz,
  "mat": _load_mat,
  "mat7.3": functools.partial(_load_hdf5, matlab=True),
  "hdf5": _load_hdf5,
}
KINDS = _LOADERS.keys()
