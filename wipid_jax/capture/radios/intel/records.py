"""Finds the whole CSI records in an Intel 5300 log, however damaged it is.

A log is a run of records: a 2-byte length, a code, a body. It has no sync word
or checksum, but a CSI record states its size three times over, which is enough
to recognise one anywhere.
"""

import dataclasses

import numpy as np

from wipid_jax.capture.packets import CUT, DAMAGED, NO_CSI, Tally

CSI_CODE, FRAME_CODE = 0xBB, 0xC1
HEADER = np.dtype(
  [
    ("length", ">u2"),
    ("code", "u1"),
    ("timestamp", "<u4"),
    ("count", "<u2"),
    ("reserved", "<u2"),
    ("nrx", "u1"),
    ("ntx", "u1"),
    ("rssi", "u1", 3),
    ("noise", "i1"),
    ("agc", "u1"),
    ("antenna_sel", "u1"),
    ("matrix_size", "<u2"),
    ("rate", "<u2"),
  ]
)

_NRX_AT = 11
_LONGEST_RECORD = 2 + 0xFFFF
# The last bytes of any record could be the length that starts another.
_LENGTH_BYTES = 2


def matrix_size(nrx: np.ndarray | int, ntx: np.ndarray | int) -> np.ndarray:
  """Bytes of CSI in a record of `nrx` antennas and `ntx` streams."""
  return 60 * np.asarray(nrx, np.int64) * ntx + 12


@dataclasses.dataclass(frozen=True)
class Records:
  """CSI records in `buffer`: the `[P]` headers, and where each starts and ends."""

  buffer: bytearray
  headers: np.ndarray
  starts: np.ndarray
  ends: np.ndarray

  def __len__(self) -> int:
    return len(self.starts)

  def where(self, keep: np.ndarray) -> "Records":
    """The records that a `[P]` mask selects."""
    if keep.all():
      return self
    # On headers, `compress` is many times faster than indexing.
    kept = (array.compress(keep) for array in (self.headers, self.starts, self.ends))
    return Records(self.buffer, *kept)

  @property
  def fill_buffer(self) -> bool:
    """Whether they lie end to end, from its first byte to its last."""
    starts, ends = self.starts, self.ends
    spans = len(starts) and (starts[0], ends[-1]) == (0, len(self.buffer))
    return bool(spans and (starts[1:] == ends[:-1]).all())


def starts_with_header(data: bytes) -> bool:
  """A shortcut for the usual log, where `find_headers` would find one at 0."""
  if len(data) < HEADER.itemsize:
    return False
  (header,) = np.frombuffer(data, HEADER, 1)
  nrx, ntx, size = (int(header[name]) for name in ("nrx", "ntx", "matrix_size"))
  fits = size == matrix_size(nrx, ntx) == int(header["length"]) + 2 - HEADER.itemsize
  return bool(fits and header["code"] == CSI_CODE and {nrx, ntx} <= {1, 2, 3})


def find_headers(buffer: bytearray) -> Records:
  """Every place where a sound CSI header starts; the body may be cut or missing."""
  octets = np.frombuffer(buffer, np.uint8)
  places = max(len(buffer) - HEADER.itemsize + 1, 0)
  starts = np.flatnonzero(octets[2 : 2 + places] == CSI_CODE)
  starts = starts[octets[starts + _NRX_AT] <= 3]  # Most are a byte of some matrix.
  everywhere = np.ndarray(places, f"V{HEADER.itemsize}", buffer, strides=1)
  headers = everywhere[starts].view(HEADER)
  nrx, ntx, stated = headers["nrx"], headers["ntx"], headers["length"]
  size = matrix_size(nrx, ntx)
  length = size + HEADER.itemsize - 2
  sound = (np.minimum(nrx, ntx) >= 1) & (np.maximum(nrx, ntx) <= 3)
  sound &= headers["matrix_size"] == size
  # Some live tools send the length in host order. No length is valid both ways.
  sound &= (stated == length) | (stated.byteswap() == length)
  return Records(buffer, headers, starts, starts + 2 + length).where(sound)


class Framer:
  """Cuts a stream into whole CSI records, and accounts for every other byte.

  Only what follows a record shows that it was cut and written over. So the
  last record waits for the next, unless the stream is `live`: then it is
  released at once, and a cut that only later bytes could reveal goes unseen.
  """

  def __init__(self, *, live: bool = False) -> None:
    self._live = live
    self._buffer = bytearray()
    self._position = 0  # Bytes before this are accounted for.
    self._adrift = False  # In damage, where lengths mean nothing.
    self._skipped = Tally()

  def split(self, chunk: bytes, *, final: bool = False) -> tuple[Records, Tally]:
    """The records that `chunk` settles, and what lay between them."""
    self._buffer += chunk
    self._skipped = Tally()
    found = find_headers(self._buffer)
    if final and not self._position and found.fill_buffer:
      self._buffer = bytearray()
      return found, self._skipped
    waiting = bool(len(found)) and not final and not self._is_settled(found)
    settled = np.arange(len(found)) < len(found) - waiting
    ends = np.where(settled, self._true_ends(found), found.starts)
    cut = settled & (ends < found.ends)
    self._skipped.add(CUT, cut.sum(), (ends - found.starts)[cut].sum())
    self._pass_gaps(found.starts, ends)
    if not waiting:
      self._pass_gap(len(self._buffer), closed=final)
    keep = max(self._position - _LENGTH_BYTES, 0)
    self._buffer, self._position = self._buffer[keep:], self._position - keep
    return found.where(settled & ~cut), self._skipped

  def _is_settled(self, found: Records) -> bool:
    """Whether no later byte can change the verdict on the last record."""
    end, size = int(found.ends[-1]), len(self._buffer)
    if not self._live:
      return size >= end + _LONGEST_RECORD + HEADER.itemsize
    unchecked = range(size - HEADER.itemsize + 1, end - _LENGTH_BYTES)
    return size >= end and not any(map(self._may_start_header, unchecked))

  def _may_start_header(self, at: int) -> bool:
    return self._buffer[at + 2] == CSI_CODE and any(
      length % 60 == 33 and length <= 573 for length in self._lengths(at)
    )

  def _lengths(self, at: int) -> tuple[int, int]:
    """The length field at `at`, read big-endian and little-endian."""
    field = self._buffer[at : at + 2]
    return int.from_bytes(field, "big"), int.from_bytes(field, "little")

  def _true_ends(self, found: Records) -> np.ndarray:
    """Where each record stops: early, if something else was written over it."""
    following = np.append(found.starts[1:], len(self._buffer))[: len(found)]
    if self._live:
      overrun = found.ends - following > _LENGTH_BYTES
      return np.where(overrun | (found.ends > len(self._buffer)), following, found.ends)
    ends = np.minimum(found.ends, following)
    for i in np.flatnonzero((ends < following) & ~self._is_one_record(ends, following)):
      ends[i] = self._end_before_damage(found.starts[i], ends[i], following[i])
    return ends

  def _end_before_damage(self, start: int, end: int, following: int) -> int:
    if not any(self._buffer[end - 4 : end + 2]):  # A hole of zeros began inside.
      return start + len(self._buffer[start:end].rstrip(b"\0"))
    for at in range(start + 3, min(end, following - 2)):  # A frame record did.
      if (
        self._buffer[at + 2] == FRAME_CODE
        and at + 2 + self._lengths(at)[0] == following
      ):
        return at
    return end

  def _is_one_record(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Whether each span is exactly one record of another kind."""
    octets = np.frombuffer(self._buffer, np.uint8)
    high, low, code = (octets.take(starts + i, mode="clip") for i in range(3))
    length = stops - starts - 2
    fits = (length >> 8 == high) & (length & 255 == low)
    return fits & (length > 0) & (code != CSI_CODE)

  def _pass_gaps(self, starts: np.ndarray, ends: np.ndarray) -> None:
    """Accounts for the bytes before each of `starts`."""
    if not len(starts):
      return
    self._pass_gap(starts[0], closed=True)
    after, before = ends[:-1], starts[1:]
    single = self._is_one_record(after, before)
    self._skipped.add(NO_CSI, single.sum())
    for i in np.flatnonzero((after < before) & ~single):
      self._position = after[i]
      self._pass_gap(before[i], closed=True)
    self._position = int(ends[-1])

  def _pass_gap(self, stop: int, *, closed: bool) -> None:
    """Walks records of other kinds up to `stop`, which moves on unless `closed`."""
    if not closed:
      stop -= HEADER.itemsize - 1  # A header may be starting there.
    while not self._adrift and self._position + 3 <= stop:
      at = self._position
      code, ends = self._buffer[at + 2], [at + 2 + n for n in self._lengths(at) if n]
      if not closed and ends and ends[0] >= stop:
        return
      if closed and code != CSI_CODE and stop in ends:
        self._position = stop
      elif code == FRAME_CODE and ends and ends[0] <= stop:
        self._position = ends[0]
      else:
        self._adrift = True
        break
      self._skipped.add(NO_CSI, 1)
    if (closed or self._adrift) and self._position < stop:
      self._skipped.add(DAMAGED, size=stop - self._position)
      self._position = stop
    self._adrift &= not closed
