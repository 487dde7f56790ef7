"""Writes Intel 5300 logs, for the simulator and for tests."""

import numpy as np
from numpy.typing import ArrayLike

from wipid_jax.capture.radios.intel.decoding import SUBCARRIERS, WIDE_CHANNEL
from wipid_jax.capture.radios.intel.records import CSI_CODE, HEADER, matrix_size

_HIGH_THROUGHPUT = 0x100
_SKIPPED_BITS = 3  # Before each subcarrier.


def encode(
  csi: np.ndarray,
  time: ArrayLike,
  *,
  rssi: ArrayLike = 40,
  noise: ArrayLike = -92,
  agc: ArrayLike = 30,
  permutation: ArrayLike = (0, 1, 2),
  bandwidth: ArrayLike = 20,
) -> bytes:
  """The log that `log_to_file` would write for these packets.

  Args:
    csi: `[P, Nrx, Ntx, 30]` by receive chain. Both parts are rounded, and must
      lie in -128..127.
    time: `[P]` seconds. The log's counter wraps as the card's does.
    rssi: dB at each port, broadcast to `[P, 3]`. Unused ports get 0.
    noise: dBm, one value or `[P]`; -127 means unknown.
    agc: dB, one value or `[P]`.
    permutation: The port of each chain, `[Nrx]` or `[P, Nrx]`; further entries
      are ignored. Chain `j` is read back as antenna `permutation[j]`.
    bandwidth: 20 or 40 MHz, one value or `[P]`.
  """
  if csi.ndim != 4 or csi.shape[3] != SUBCARRIERS or not {*csi.shape[1:3]} <= {1, 2, 3}:
    raise ValueError(f"Expected CSI of shape [P, 1-3, 1-3, 30], got {csi.shape}.")
  packets, nrx, ntx, _ = csi.shape
  ports = np.broadcast_to(np.asarray(permutation)[..., :nrx], (packets, nrx))
  in_use = (ports[:, :, None] == np.arange(3)).any(axis=1)
  wide = np.where(np.asarray(bandwidth) == 40, WIDE_CHANNEL, 0)

  headers = np.zeros(packets, HEADER)
  headers["length"] = HEADER.itemsize - 2 + matrix_size(nrx, ntx)
  headers["code"] = CSI_CODE
  headers["timestamp"] = np.rint(np.multiply(time, 1e6)).astype(np.int64) % 2**32
  headers["count"] = np.arange(packets) % 2**16
  headers["nrx"], headers["ntx"] = nrx, ntx
  headers["rssi"] = np.where(in_use, np.rint(rssi), 0)
  headers["noise"], headers["agc"] = np.rint(noise), np.rint(agc)
  headers["antenna_sel"] = (ports << 2 * np.arange(nrx)).sum(axis=1)
  headers["matrix_size"] = matrix_size(nrx, ntx)
  headers["rate"] = _HIGH_THROUGHPUT | (ntx - 1) << 3 | wide
  header_bytes = headers.view(np.uint8).reshape(packets, HEADER.itemsize)
  return np.hstack([header_bytes, _pack(csi)]).tobytes()


def _pack(csi: np.ndarray) -> np.ndarray:
  """Each packet's matrix as the card's bit stream, `[P, matrix_size]` uint8."""
  packets, nrx, ntx, _ = csi.shape
  parts = np.rint(np.stack([csi.real, csi.imag], axis=-1))
  if not ((parts >= -128) & (parts <= 127)).all():
    raise ValueError("The real and imaginary parts of CSI must lie in -128..127.")
  width = 2 * nrx * ntx
  octets = np.moveaxis(parts.astype(np.int8).view(np.uint8), 3, 0)
  matrix = np.zeros((packets, int(matrix_size(nrx, ntx))), np.uint8)
  for subcarrier, entries in enumerate(octets):
    at, shift = divmod(_SKIPPED_BITS * (subcarrier + 1) + 8 * width * subcarrier, 8)
    shifted = entries.reshape(packets, width).astype(np.uint16) << shift
    matrix[:, at : at + width] |= shifted.astype(np.uint8)
    matrix[:, at + 1 : at + 1 + width] |= (shifted >> 8).astype(np.uint8)
  return matrix
