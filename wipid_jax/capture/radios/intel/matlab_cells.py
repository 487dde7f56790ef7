"""The cells, one a packet, that the Intel CSI Tool's MATLAB scripts make."""

from typing import Any

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.capture.clock import Clock
from wipid_jax.capture.packets import Capture, Tally
from wipid_jax.capture.radios.intel import decoding as intel
from wipid_jax.capture.radios.intel.records import HEADER


def is_trace(value: Any) -> bool:
  """Whether `value` holds the structs of `read_bf_file`."""
  return any(isinstance(c, dict) and {"csi", "agc"} <= c.keys() for c in _filled(value))


def is_scaled(value: Any) -> bool:
  """Whether `value` holds matrices such as `get_scaled_csi` returns."""
  cells = _filled(value)
  return bool(cells) and all(map(_is_matrix, cells))


def read_trace(value: list[Any], streams: int) -> Capture:
  """The same capture as the log that the structs were read from."""
  cells, skipped = _filled(value), Tally()
  try:
    headers = np.array([_header(cell) for cell in cells], HEADER)
  except (LookupError, TypeError, ValueError, OverflowError) as error:
    raise WipidError(
      f"A cell is not as read_bf_file makes it ({error!r}). Read the log itself."
    ) from None
  keep = intel.usable(headers, skipped)
  raw = np.zeros(
    (len(cells), max(streams, 3), intel.ANTENNAS, intel.SUBCARRIERS), np.complex64
  )
  for i in np.flatnonzero(keep):
    ntx, nrx, _ = cells[i]["csi"].shape
    # read_bf_file puts rows in port order only when there are three.
    ports = range(3) if nrx == 3 else _ports(cells[i])[:nrx]
    raw[i][:ntx, ports] = cells[i]["csi"]
  power = np.sum(np.abs(raw[keep], dtype=float) ** 2, axis=(1, 2, 3))
  return intel.scale(raw[keep, :streams], power, headers[keep], Clock(), skipped)


def stack_scaled(value: list[Any]) -> np.ndarray:
  """Each matrix's first stream, `[P, 3, 30]`. Nothing here tells the ports apart."""
  streams = [cell if cell.ndim == 2 else cell[0] for cell in _filled(value)]
  return np.stack([np.pad(s, [(0, intel.ANTENNAS - len(s)), (0, 0)]) for s in streams])


def _filled(value: Any) -> list[Any]:
  """`read_bf_file` leaves empty cells after a cut record."""
  cells = value if isinstance(value, list) else []
  return [cell for cell in cells if not isinstance(cell, np.ndarray) or cell.size]


def _is_matrix(cell: Any) -> bool:
  """Whether `cell` is `[Ntx, Nrx, 30]`, or `[Nrx, 30]`."""
  return (
    isinstance(cell, np.ndarray)
    and cell.dtype.kind in "iufc"
    and cell.ndim in (2, 3)
    and cell.shape[-1] == intel.SUBCARRIERS
    and max(cell.shape[:-1]) <= 3
  )


def _ports(cell: dict[str, Any]) -> list[int]:
  return [int(port) - 1 for port in np.ravel(cell["perm"])[:3]]


def _header(cell: dict[str, Any]) -> np.ndarray:
  def number(name: str) -> int:
    return int(np.ravel(cell[name])[0])

  if not _is_matrix(cell["csi"]) or not (abs(cell["csi"]) < 1e6).all():
    raise ValueError("csi is not Ntx x Nrx x 30 small numbers")
  header = np.zeros((), HEADER)
  header["ntx"], header["nrx"], _ = cell["csi"].shape
  # Built for 64 bits, the tool extends the clock's sign over the upper 32.
  header["timestamp"] = number("timestamp_low") % 2**32
  header["rssi"] = [number(f"rssi_{port}") for port in "abc"]
  for name in ("noise", "agc", "rate"):
    header[name] = number(name)
  ports = [*_ports(cell), 3, 3, 3][:3]  # There is no port 3.
  header["antenna_sel"] = sum((p & 3) << 2 * chain for chain, p in enumerate(ports))
  return header
