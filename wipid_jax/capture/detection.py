"""Recognises a radio's stream by its content."""

from wipid_jax.capture.decoder import Decoder, ReadOptions
from wipid_jax.capture.links import OneSender
from wipid_jax.capture.packets import DAMAGED, Capture, Tally, concatenate
from wipid_jax.capture.radios import atheros, feitcsi, nexmon, pcap, picoscenes
from wipid_jax.capture.radios.intel import decoding as intel
from wipid_jax.capture.text import decoding

_MOST_HELD = 1 << 15  # Bytes of a stream that is not recognised yet.
_PACKETS_FOR_A_FIELD = 100  # A new gallery keeps to the field that these show.
_FIRST_PACKETS = 8  # These show a live stream's usual kind of packet and link.


def decoder_for(
  head: bytes, options: ReadOptions, *, live: bool = False
) -> Decoder | None:
  """A fresh decoder for the stream that starts with `head`; None if none fits."""
  # No text has a zero byte.
  decoder = _of_records(head, options, live) if b"\0" in head else None
  fewest = _FIRST_PACKETS if live and len(head) <= _MOST_HELD else 1
  decoder = decoder or decoding.recognise(head, options, fewest)
  is_choosing = options.sender or options.chooses_sender
  return OneSender(decoder, options) if decoder and is_choosing else decoder


def _of_records(head: bytes, options: ReadOptions, live: bool) -> Decoder | None:
  streams = options.streams or 1
  if layout := pcap.recognise(head):
    return nexmon.NexmonDecoder(layout, options.chip, streams)
  if intel.recognises(head):
    return intel.IntelDecoder(live=live, streams=streams)
  return (
    picoscenes.recognise(head, streams)  # First, since it wraps the next two.
    or atheros.recognise(head, streams)
    or feitcsi.recognise(head, streams)
  )


class AutoDecoder:
  """A decoder for live input of any radio, which the first records reveal."""

  def __init__(self, options: ReadOptions | None = None, *, live: bool = True) -> None:
    self._options = options or ReadOptions()
    self._live = live
    self._head = b""
    self._decoder: Decoder | None = None

  def feed(self, chunk: bytes) -> Capture:
    if self._decoder:
      return self._decoder.feed(chunk)
    head, self._head = self._head + chunk, b""
    if decoder := decoder_for(head, self._options, live=self._live):
      packets = decoder.feed(head)
      if self._is_settled(packets, len(head)):
        self._decoder = decoder
        return packets
      self._head = head
      return _unrecognised(0)
    self._head = head[-_MOST_HELD:]
    return _unrecognised(len(head) - len(self._head))

  def _is_settled(self, packets: Capture, size: int) -> bool:
    """A link that earlier captures had may still be about to speak."""
    if packets.field and self._options.chooses_sender and not self._options.field:
      return len(packets) >= _PACKETS_FOR_A_FIELD or size > 16 * _MOST_HELD
    usual = self._options.usual_links
    is_usual = not usual or all(name in usual for name in packets.link)
    has_enough = len(packets) >= _FIRST_PACKETS and is_usual
    return has_enough or packets.format == intel.NAME or size > _MOST_HELD

  def finish(self, chunk: bytes = b"") -> Capture:
    fed = self.feed(chunk)
    decoder = self._decoder or decoder_for(self._head, self._options)
    rest = decoder.finish(self._head) if decoder else _unrecognised(len(self._head))
    return concatenate([fed, rest])


def _unrecognised(size: int) -> Capture:
  skipped = Tally()
  skipped.add(DAMAGED, size=size)
  return Capture.empty(format="unknown", skipped=skipped)
