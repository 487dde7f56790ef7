"""Saves a live source's own bytes as a recording that `convert` can label."""

import itertools
import re
import time
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from wipid_jax.base import storage
from wipid_jax.base.errors import WipidError
from wipid_jax.capture import AutoDecoder, Capture, ReadOptions, Skipped
from wipid_jax.capture.clock import MAX_GAP_S
from wipid_jax.capture.radios import pcap
from wipid_jax.capture.text import decoding
from wipid_jax.identity.gallery.gallery import plain
from wipid_jax.live.sources.readers import Chunk, Origin, Source

_SUFFIXES = {"nexmon": ".pcap", "picoscenes": ".csi"}
_SUFFIXES |= dict.fromkeys(decoding.FORMATS, ".csv")
_PIECE_BYTES, _MOST_HELD, _MOST_ORIGINS, _LONGEST_NAME = 1 << 12, 1 << 18, 16, 255
_HEADER = re.compile(
  rb"^(?:[^\n\d\[]|\B\d)*(?:time|rssi)(?:[^\n\d\[]|\B\d)*\n", re.MULTILINE
)


def folder_for(root: Path, person: str, session: str) -> Path:
  """`root/person/session`, under the spelling that a folder has already."""
  for flag, text in {"person": person, "session": session}.items():
    name = unicodedata.normalize("NFC", text.strip())
    unfit = re.search(r"^\.|[/\\]", name) or not name.isprintable()
    if not plain(name) or unfit or len(name.encode()) > _LONGEST_NAME:
      raise WipidError(
        f"`{flag}=` is {text!r}, which cannot name a folder. Use at most "
        f"{_LONGEST_NAME} bytes, with no slash and no dot at the start."
      )
    known = sorted(root.iterdir()) if root.is_dir() else []
    root = next((p for p in known if plain(p.name) == plain(name)), root / name)
  storage.require_unreserved(root / "recording")
  return root


class _Sender:
  """A stream that may turn out to hold CSI.

  Attributes:
    head: Its first bytes, where a file's header would be.
    held: What it has sent since the recording began, until some of that is a packet.
  """

  def __init__(self, options: ReadOptions) -> None:
    self.decoder, self.head, self.held = AutoDecoder(options), b"", b""
    self.joined_late = False


class Recorder:
  """Records the first sender of CSI. Its file is whole after any `close`.

  Attributes:
    path: None until a packet has come.
    seconds: Recorded so far, by the packets' own clock if they have one.
  """

  def __init__(self, folder: Path, options: ReadOptions) -> None:
    self._folder, self._options = folder, options
    self._senders: dict[Origin, _Sender] = {}
    self._origin: Origin | None = None
    self._file: BinaryIO | None = None
    self._last, self._format, self._tail = 0.0, "", b""
    self.path: Path | None = None
    self.packets, self.seconds = 0, 0.0

  def record(self, source: Source, seconds: float, countdown: float) -> Iterator[float]:
    """Yields the seconds left to wait, or zero, several times a second."""
    starts = time.monotonic() + countdown
    while not source.ended:
      wait = max(starts - time.monotonic(), 0)
      yield wait
      for chunk in source.read(0.1):
        if chunk.origin == self._origin and not chunk.data:
          return
        for at in range(0, len(chunk.data), _PIECE_BYTES):
          self._take(chunk, chunk.data[at : at + _PIECE_BYTES], bool(wait or chunk.old))
          if self.seconds >= seconds:
            return

  def _take(self, chunk: Chunk, data: bytes, early: bool) -> None:
    if self._origin not in (None, chunk.origin):
      return
    if chunk.origin not in self._senders:
      if len(self._senders) == _MOST_ORIGINS:
        del self._senders[next(iter(self._senders))]
      self._senders[chunk.origin] = _Sender(self._options)
    sender = self._senders[chunk.origin]
    sender.head += data[: max(_PIECE_BYTES - len(sender.head), 0)]
    packets = sender.decoder.feed(data)
    if early:
      sender.joined_late = True
      return
    if not self._file:
      sender.held = (sender.held + data)[-_MOST_HELD:]
      if not len(packets):
        return
      self._origin, self._format = chunk.origin, packets.format
      data, self._file = self._start(sender), self._create()
    self._file.write(data)
    self._tail = (self._tail + data)[-_PIECE_BYTES * 4 :]
    self._count(packets, chunk.arrived)

  @property
  def _is_text(self) -> bool:
    return self._format in decoding.FORMATS

  def _start(self, sender: _Sender) -> bytes:
    """The stream's header, and what is held from its first whole record on."""
    if not sender.joined_late:
      return sender.held
    if self._is_text:
      header = _HEADER.search(sender.head)
      return (header[0] if header else b"") + sender.held.partition(b"\n")[2]
    layout = pcap.recognise(sender.head)
    header_bytes = sender.head[: layout.preamble] if layout else b""
    scrap = AutoDecoder(self._options).finish(header_bytes + sender.held).skipped
    return header_bytes + sender.held[scrap.get("damaged", Skipped()).bytes :]

  def _create(self) -> BinaryIO:
    for folder in (*reversed(self._folder.parents[:2]), self._folder):
      folder.mkdir(0o700, parents=True, exist_ok=True)
    for number in itertools.count(1):
      self.path = self._folder / f"{number:02}{_SUFFIXES.get(self._format, '.dat')}"
      try:
        return open(self.path, "xb", buffering=0, opener=storage.private_opener)
      except FileExistsError:
        continue
    raise AssertionError

  def _count(self, packets: Capture, arrived: float) -> None:
    if len(packets):
      times = packets.time if packets.time.any() else np.array([arrived])
      steps = np.diff(times, prepend=self._last if self.packets else times[0])
      self.seconds += float(steps[(steps > 0) & (steps <= MAX_GAP_S)].sum())
      self.packets, self._last = self.packets + len(packets), float(times[-1])

  def close(self) -> None:
    """Drops the part of a record that the end cut off."""
    if not (self._file and self._origin):
      return
    with self._file as file:
      if self._is_text:
        partial = len(self._tail.rpartition(b"\n")[2])
      else:
        partial = self._senders[self._origin].decoder.finish().skipped_bytes
      file.truncate(max(file.tell() - partial, 0))
    self._file = None
