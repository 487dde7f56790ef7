"""The decoder of formats in which one record holds one whole packet."""

import collections
from typing import NamedTuple, Protocol

import numpy as np

from wipid_jax.capture.clock import Clock
from wipid_jax.capture.decoder import Decoder
from wipid_jax.capture.packets import (
  ALL_ZERO,
  NO_CSI,
  OTHER_WIDTH,
  Capture,
  as_antennas,
)
from wipid_jax.capture.radios.record_walker import RecordLayout, RecordWalker

_SAMPLED_RECORDS = 300


class Frame(NamedTuple):
  """One packet. `csi` is `[streams, antennas that the radio can have, subcarriers]`."""

  csi: np.ndarray
  microseconds: int
  bandwidth: int
  sender: int | None = None

  @property
  def kind(self) -> tuple[int, ...]:
    return (*self.csi.shape[1:], self.bandwidth)


class Format(RecordLayout, Protocol):
  name: str

  def frame(self, record: bytes) -> Frame | str:
    """A whole record's packet, or the reason why it has none."""


class FrameDecoder(Decoder):
  """Keeps the kind of packet that is commonest in `head`, where its stream starts."""

  def __init__(self, format: Format, head: bytes, streams: int, preamble: int = 0):
    self._format, self._streams = format, streams
    self._walker = RecordWalker(format, preamble=preamble)
    self._clock = Clock()
    records, _ = RecordWalker(format, preamble=preamble).split(head, final=True)
    frames = map(format.frame, records[:: len(records) // _SAMPLED_RECORDS + 1])
    kinds = collections.Counter(f.kind for f in frames if isinstance(f, Frame))
    self._kind = max(kinds, key=kinds.__getitem__, default=None)

  def decode(self, chunk: bytes, *, final: bool) -> Capture:
    records, skipped = self._walker.split(chunk, final=final)
    kept, name = [], self._format.name
    for record in records:
      frame = self._checked(self._format.frame(record))
      if isinstance(frame, Frame):
        kept.append(frame)
      else:
        skipped.add(frame, 1, 0 if frame == NO_CSI else len(record))
    if not kept:
      return Capture.empty(format=name, radio=name, skipped=skipped)
    return Capture.from_array(
      np.concatenate([as_antennas(f.csi[None], self._streams) for f in kept]),
      time=self._clock.seconds(np.array([f.microseconds % 2**32 for f in kept])),
      bandwidth=kept[0].bandwidth,
      streams=np.array([len(frame.csi) for frame in kept]),
      sender=None if kept[0].sender is None else np.array([f.sender for f in kept]),
      format=name,
      radio=name,
      skipped=skipped,
    )

  def _checked(self, frame: Frame | str) -> Frame | str:
    if isinstance(frame, str):
      return frame
    self._kind = self._kind or frame.kind
    if frame.kind != self._kind:
      same_width = frame.bandwidth == self._kind[-1]
      return "with other subcarriers" if same_width else OTHER_WIDTH
    return frame if frame.csi[: self._streams].any() else ALL_ZERO


def on_antennas(csi: np.ndarray, antennas: int) -> np.ndarray:
  """`[streams, Nrx, subcarriers]` with zeros for the antennas that it lacks."""
  whole = np.zeros((len(csi), antennas, csi.shape[2]), np.complex64)
  whole[:, : csi.shape[1]] = csi
  return whole
