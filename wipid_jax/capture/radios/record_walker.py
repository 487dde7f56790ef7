"""Walks a run of self-sizing records, and finds its way back after damage."""

import re
from collections.abc import Iterator
from typing import Protocol

from wipid_jax.capture.packets import CUT, DAMAGED, Tally


class RecordLayout(Protocol):
  """How to size any record, and how to spot one that holds CSI.

  Attributes:
    header_size: Bytes that `size` needs; they include the signature.
    signature: Matches in the header of every CSI record, and seldom elsewhere.
    signature_at: The signature's offset in the header.
  """

  header_size: int
  signature: re.Pattern[bytes]
  signature_at: int

  def size(self, header: bytes) -> int | None:
    """The size of the record that starts so; None if no sound one does."""


def find_records(
  layout: RecordLayout, data: bytes, start: int, stop: int
) -> Iterator[int]:
  """The offsets from `start` to before `stop` where a CSI record begins."""
  stop = min(stop, len(data) - layout.header_size + 1)
  end = stop + layout.header_size
  while match := layout.signature.search(data, start + layout.signature_at, end):
    at = match.start() - layout.signature_at
    if at < stop and layout.size(data[at : at + layout.header_size]):
      yield at
    start = at + 1


def holds_records(layout: RecordLayout, data: bytes) -> bool:
  return next(find_records(layout, data, 0, len(data)), None) is not None


class RecordWalker:
  """Cuts a stream into whole records, and accounts for the bytes between them."""

  def __init__(self, layout: RecordLayout, *, preamble: int = 0) -> None:
    """`preamble` is the number of bytes before the first record."""
    self._layout = layout
    self._preamble = preamble
    self._held = b""
    self._adrift = False  # In damage, where sizes mean nothing.

  def split(self, chunk: bytes, *, final: bool = False) -> tuple[list[bytes], Tally]:
    """The records that `chunk` settles, and what lay between them."""
    data, records, skipped = self._held + chunk, [], Tally()
    at = min(self._preamble, len(data))
    self._preamble -= at
    # A header that starts at or after the horizon cannot be checked yet.
    horizon = len(data) if final else len(data) - self._layout.header_size + 1
    while at < horizon:
      header = data[at : at + self._layout.header_size]
      size = None if self._adrift else self._layout.size(header)
      if size is None:
        stop = next(find_records(self._layout, data, at, horizon), horizon)
        self._adrift = stop == horizon
        skipped.add(DAMAGED, size=stop - at)
      elif not final and at + size > horizon:
        break
      elif (stop := self._true_end(data, at, at + size)) < at + size:
        skipped.add(CUT, 1, stop - at)
      else:
        records.append(data[at:stop])
      at = stop
    self._held = data[at:]
    return records, skipped

  def _true_end(self, data: bytes, start: int, end: int) -> int:
    """Where a record stops: early, if something else was written over it."""
    if data[end - 4 : end + 16] == bytes(20):  # A hole of zeros began inside.
      end -= 4
    return next(find_records(self._layout, data, start + 1, end), min(end, len(data)))
