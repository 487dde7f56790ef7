"""Reads a capture file, whatever its format."""

from collections.abc import Iterator
from pathlib import Path

from wipid_jax.capture import intel
from wipid_jax.capture.decoder import NotACapture, ReadOptions
from wipid_jax.capture.packets import Capture, concatenate
from wipid_jax.storage import PathLike

CHUNK_BYTES = 1 << 20


def stream_capture(
  path: PathLike, options: ReadOptions | None = None
) -> Iterator[Capture]:
  """Yields a file's packets in pieces; a piece may hold only what was skipped."""
  decoder = intel.IntelDecoder()
  with Path(path).open("rb") as file:
    chunk = file.read(CHUNK_BYTES)
    if not intel.recognises(chunk):
      raise NotACapture(f"{path} is not a CSI capture. Check the path.")
    while chunk:
      yield decoder.feed(chunk)
      chunk = file.read(CHUNK_BYTES)
  yield decoder.finish()


def read_capture(path: PathLike, **options: str | None) -> Capture:
  """Reads a whole file; `options` are the fields of `ReadOptions`."""
  return concatenate(stream_capture(path, ReadOptions(**options)))
