"""Reads a capture file, recognised by its content and not by its name."""

import contextlib
import dataclasses
import io
import stat
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.base.prefetch import read_ahead
from wipid_jax.base.storage import PathLike, as_path
from wipid_jax.capture.arrays import containers, loading
from wipid_jax.capture.decoder import Decoder, NotACapture, ReadOptions
from wipid_jax.capture.detection import decoder_for
from wipid_jax.capture.inspection import diagnosis
from wipid_jax.capture.packets import Capture, concatenate
from wipid_jax.capture.radios.intel import decoding as intel
from wipid_jax.capture.text import rewriting

CHUNK_BYTES = 1 << 21
Options = TypeVar("Options", bound=ReadOptions)


def read_capture(path: PathLike, **options: Any) -> Capture:
  """Reads a whole file.

  Args:
    path: A capture of any supported format.
    **options: `chip`, `key`, `axes`, `columns`, `field`, `sender`, `link`,
      `time_unit` or `streams`, as `wipid_jax.capture.ReadOptions` describes them.

  Returns:
    Its packets, with amplitudes `[P, A, S]`.

  Raises:
    NotACapture: The file is something else altogether.
    WipidError: It gives no packet, or needs an option.
  """
  return gather(stream_capture(path, ReadOptions(**options)))


def gather(pieces: Iterable[Capture]) -> Capture:
  """As `concatenate`. The values grow in place, so a long log is never held twice."""
  amplitude, csi, blanks = bytearray(), bytearray(), []
  for piece in pieces:
    amplitude += piece.amplitude.ravel().data
    csi += b"" if piece.csi is None else piece.csi.ravel().data
    blank = np.empty((len(piece), 0, 0))
    blanks.append(dataclasses.replace(piece, amplitude=blank, csi=None))
  shape = -1, piece.antennas, piece.subcarriers
  return dataclasses.replace(
    concatenate(blanks),
    amplitude=np.frombuffer(amplitude, np.float32).reshape(shape),
    csi=np.frombuffer(csi, np.complex64).reshape(shape) if csi else None,
  )


def stream_capture(
  path: PathLike, options: ReadOptions | None = None
) -> Iterator[Capture]:
  """Yields a file in pieces, in bounded memory. It raises as `read_capture` does.

  Every piece has packets, except that the last may carry only what was skipped.
  A thread reads ahead, so a forked process must start an iterator of its own.

  Args:
    path: A capture of any supported format.
    options: What its content leaves open.
  """
  try:
    yield from _with_packets(_pieces(as_path(path), options or ReadOptions()))
  except WipidError as error:
    raise type(error)(f"{path}: {error}") from error.__cause__
  except OSError as error:
    raise WipidError(f"{path}: {error.strerror or error}. Check the path.") from error


@dataclasses.dataclass(frozen=True)
class CaptureFile:
  """The pieces of `stream_capture`, read anew each time they are gone through.

  Attributes:
    tell: Is given each note of each piece, after the path.
  """

  path: PathLike
  options: ReadOptions
  tell: Callable[[str], None] = lambda note: None

  def __iter__(self) -> Iterator[Capture]:
    for piece in stream_capture(self.path, self.options):
      for note in piece.notes:
        self.tell(f"{self.path}: {note}")
      yield piece


def settle_field(paths: Sequence[PathLike], options: Options) -> Options:
  """With the training field that most of these files give, if they are an ESP32's."""
  fields = []
  for path in paths[:: len(paths) // 12 | 1] if options.field in (None, "ht") else ():
    with contextlib.suppress(WipidError):
      fields.append(next(stream_capture(path, options)).field)
    if fields == [None]:
      break
  return options.overridden(ReadOptions(field=statistics.mode(fields or [None])))


def _pieces(path: Path, options: ReadOptions) -> Iterator[Capture]:
  status = path.stat()
  if stat.S_ISDIR(status.st_mode):
    raise WipidError("It is a folder or a dataset, not one capture. Name files.")
  if not stat.S_ISREG(status.st_mode):  # Opening a pipe could wait for ever.
    raise NotACapture("It is a pipe or a device. Save the capture to a file first.")
  with path.open("rb") as file:
    # Asking for more than a small file holds slows its reading.
    head = file.read(min(status.st_size + 1, CHUNK_BYTES))
    if kind := containers.recognise(head):
      yield from loading.stream_array(path, kind, options)
    else:
      diagnosis.refuse_at_sight(head)
      head, options = rewriting.as_rows(head, file, options)
      decoder = decoder_for(head, options)
      if not (decoder or intel.holds_only_frames(head)):
        raise diagnosis.unrecognised(head)
      pieces = _decode(decoder or intel.IntelDecoder(), head, file)
      # A long file is decoded on another core, while the caller works on its pieces.
      yield from read_ahead(pieces) if file.peek(1) else pieces


def _decode(
  decoder: Decoder, chunk: bytes, file: io.BufferedReader
) -> Iterator[Capture]:
  while file.peek(1):
    yield decoder.feed(chunk)
    chunk = file.read(CHUNK_BYTES)
  yield decoder.finish(chunk)


def _with_packets(pieces: Iterator[Capture]) -> Iterator[Capture]:
  """Folds empty pieces into the next, and refuses a file that has no other."""
  last = None
  pending: list[Capture] = []
  for piece in pieces:
    pending = [concatenate([*pending, piece])]
    if len(piece):
      last = pending.pop()
      yield last
  if last is None:
    raise diagnosis.why_empty(concatenate(pending))
  if pending and pending[0].skipped:
    yield concatenate([*pending, last[:0]])
