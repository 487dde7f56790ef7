"""Reads a capture file, recognised by its content and not by its name."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from wipid_jax.capture import arrays, containers, intel
from wipid_jax.capture.decoder import Decoder, NotACapture, ReadOptions
from wipid_jax.capture.detection import decoder_for
from wipid_jax.capture.packets import DAMAGED, NO_CSI, Capture, Tally, concatenate
from wipid_jax.errors import WipidError
from wipid_jax.storage import PathLike

CHUNK_BYTES = 1 << 21

_INTEL_CAUSES = (
  "The Intel 5300 measures only unencrypted 802.11n (HT) packets. Check that the "
  "link is open, that the sender transmits at an HT rate, and that the driver was "
  "loaded with connector_log=0x1."
)
_NEXMON_CAUSES = (
  "Check that nexutil set the extractor to the sender's channel and address, that "
  "monitor mode is on, and that tcpdump listened on UDP port 5500."
)
_CAUSES = {"intel5300": _INTEL_CAUSES, "nexmon": _NEXMON_CAUSES}
# An archive of logs would otherwise read as one damaged log.
_ARCHIVE_MARKS = {
  b"PK\x03\x04": 0,
  b"\x1f\x8b\x08": 0,
  b"7z\xbc\xaf": 0,
  b"Rar!": 0,
  b"ustar": 257,
}
_PCAPNG_MARK = b"\x0a\x0d\x0d\x0a"


def read_capture(path: PathLike, **options: Any) -> Capture:
  """Reads a whole file. `options` are the fields of `ReadOptions`.

  Raises:
    NotACapture: The file is something else altogether.
    WipidError: It gives no packet, or needs an option.
  """
  return concatenate(stream_capture(path, ReadOptions(**options)))


def stream_capture(
  path: PathLike, options: ReadOptions | None = None
) -> Iterator[Capture]:
  """Yields a file in pieces, in bounded memory. It raises as `read_capture` does.

  Every piece has packets, except that the last may carry only what was skipped.
  """
  try:
    yield from _with_packets(_pieces(Path(path), options or ReadOptions()))
  except WipidError as error:
    raise type(error)(f"{path}: {error}") from error.__cause__
  except OSError as error:
    raise WipidError(f"{path}: {error.strerror or error}. Check the path.") from error


def _pieces(path: Path, options: ReadOptions) -> Iterator[Capture]:
  if path.is_dir():
    raise WipidError("It is a folder. Name the files in it.")
  if path.exists() and not path.is_file():  # Opening a pipe could wait for ever.
    raise NotACapture("It is a pipe or a device. Save the capture to a file first.")
  with path.open("rb") as file:
    head = file.read(CHUNK_BYTES)
    if kind := containers.recognise(head):
      yield from arrays.stream_array(path, kind, options)
    else:
      yield from _decode(_decoder(head, options), head, file)


def _decoder(head: bytes, options: ReadOptions) -> Decoder:
  if not head:
    raise WipidError(f"It is empty: the logger received no CSI. {_INTEL_CAUSES}")
  if any(head.startswith(mark, at) for mark, at in _ARCHIVE_MARKS.items()):
    raise NotACapture("It is an archive or a workbook. Unpack it, or save it as CSV.")
  if head.startswith(_PCAPNG_MARK):
    raise WipidError("It is a pcapng file. Convert it with `editcap -F pcap IN OUT`.")
  if decoder := decoder_for(head, options):
    return decoder
  if intel.holds_only_frames(head):
    return intel.IntelDecoder()
  raise NotACapture(
    "It is not a CSI capture: no Intel 5300 or Atheros log, Nexmon pcap, ESP32 rows "
    "in UTF-8, .mat, .npy or .npz. Check the path."
  )


def _decode(decoder: Decoder, chunk: bytes, file: BinaryIO) -> Iterator[Capture]:
  while following := file.read(CHUNK_BYTES):
    yield decoder.feed(chunk)
    chunk = following
  yield decoder.finish(chunk)


def _with_packets(pieces: Iterator[Capture]) -> Iterator[Capture]:
  """Folds empty pieces into the next, and refuses a file that has no other."""
  last, pending = None, Capture.empty()
  for piece in pieces:
    pending = concatenate([pending, piece])
    if len(pending):
      yield (last := pending)
      pending = last[:0]
  if last is None:
    raise WipidError(_why_empty(pending))
  if pending.skipped:
    yield concatenate([pending, last[:0]])


def _why_empty(capture: Capture) -> str:
  advice = "Record it again, or check the flags."
  if capture.radio == "esp32" and DAMAGED in capture.skipped:
    advice = "Keep the columns as the firmware prints them, with the raw values last."
  if capture.skipped.keys() <= {NO_CSI}:
    advice = _CAUSES.get(capture.radio, advice)
  left_out = f" (left out: {Tally(capture.skipped)})" if capture.skipped else ""
  return f"This {capture.format} file holds no usable CSI{left_out}. {advice}"
