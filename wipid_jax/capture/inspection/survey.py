"""Whether a capture is any good: its figures, and what they mean in plain words."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from wipid_jax.base.wording import name_some
from wipid_jax.capture.clock import MAX_GAP_S, median_rate, packet_rate
from wipid_jax.capture.inspection import signal
from wipid_jax.capture.links import format_address
from wipid_jax.capture.packets import Capture, Tally, concatenate
from wipid_jax.capture.text.schema import Schema

_SAMPLE_PACKETS = 4096
_STATUS_LEVEL = 8.0
_RIPPLE = 0.1  # Of the mean amplitude. A sound link has up to 0.06.
_BURSTY = 2.0  # The ratio of the median rate to the mean rate.


@dataclasses.dataclass(frozen=True)
class Survey:
  """What one pass over a capture found.

  Attributes:
    time: `[P]` seconds.
    sample: A few thousand evenly spaced packets, or all of a short capture.
    mixes: Packets by their set of "antennas", and by "streams", "bandwidth" and
      "senders"; commonest first.
    skipped: What was left out, by reason.
    ripples: Whether it is an ESP32's legacy field, and changes with every packet.
  """

  time: np.ndarray
  sample: Capture
  mixes: dict[str, dict[str, int]]
  skipped: Tally
  ripples: bool = False

  @classmethod
  def from_pieces(cls, pieces: Iterable[Capture]) -> "Survey":
    """Surveys the pieces of one capture, keeping 8 bytes for each packet."""
    times, sample, skipped, seen, stride = [], Capture.empty(), Tally(), 0, 1
    counts: dict[str, Counter[str]] = {}
    ripples = False
    for piece in pieces:
      ripples = ripples if seen else piece.field == "legacy" and _ripples(piece)
      times.append(piece.time)
      skipped.merge(piece.skipped)
      for name, labels in _mixes(piece).items():
        counts.setdefault(name, Counter()).update(labels)
      sample = concatenate([sample, piece[-seen % stride :: stride]])
      while len(sample) > 2 * _SAMPLE_PACKETS:
        sample, stride = sample[::2], 2 * stride
      seen += len(piece)
    mixes = {name: dict(count.most_common()) for name, count in counts.items()}
    return cls(np.concatenate(times), sample, mixes, skipped, ripples)

  @property
  def packets(self) -> int:
    return len(self.time)

  @property
  def rate_hz(self) -> float | None:
    return packet_rate(self.time)

  @property
  def duration_s(self) -> float | None:
    return float(self.time[-1] - self.time[0]) if self.rate_hz else None

  @property
  def gaps(self) -> np.ndarray:
    """The seconds of each pause that no window spans."""
    steps = np.diff(self.time)
    return steps[steps > MAX_GAP_S]

  @property
  def longest_run(self) -> int:
    """The most packets in a row without a gap."""
    starts = np.flatnonzero(np.diff(self.time) > MAX_GAP_S) + 1
    return int(np.diff(starts, prepend=0, append=self.packets).max())

  def verdict(self, window: int) -> str:
    """One sentence on whether windows of `window` packets can be cut."""
    if self.ripples:
      return (
        "Unsteady: the legacy field ripples across the subcarriers, differently in "
        "each packet, as when a router sends from two antennas. Few visits would be "
        "named. If the rows hold no HT field, set .htltf_en = true in the firmware, "
        "and print whole rows."
      )
    if lack := self._find_lack_of_signal():
      return f"No signal: {lack}. Check the logger."
    if self.longest_run < 0.9 * window:
      return (
        f"Too short: a window needs {window:,} packets without a gap, and it has "
        f"{self.longest_run:,}. To train on it, give a smaller `window=` or record for "
        "longer. A gallery without a run chooses a window that fits."
      )
    return "Usable, with care." if self.warnings() else "Good."

  def _find_lack_of_signal(self) -> str | None:
    """By the test of `enroll` and `predict`, on windows like a new gallery's."""
    amplitude, length = self.sample.amplitude, signal.usual_window(self.rate_hz)
    if len(amplitude) < signal.MIN_WINDOW:
      return None
    length, present = min(length, len(amplitude)), self.sample.present[..., None]
    usual = amplitude.sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    amplitude = np.where(present, amplitude, usual)  # An absent antenna is no noise.
    whole = amplitude[: len(amplitude) // length * length]
    windows = np.moveaxis(whole.reshape(-1, length, *whole.shape[1:]), 1, -1)
    sound = signal.find_sound(windows)
    return signal.lack_of_signal(windows[~sound]) if sound.mean() <= 0.5 else None

  def warnings(self) -> list[str]:
    """What could spoil a model that is trained on this capture."""
    found = self._timing_warnings(), self._mix_warnings(), self._value_warnings()
    return [*self.sample.notes, *itertools.chain(*found)]

  def _timing_warnings(self) -> Iterator[str]:
    rate = self.rate_hz
    if rate is None:
      yield "It has no clock, so its rate and gaps cannot be checked."
      return
    if len(self.gaps):
      yield "It pauses, or its clock restarts. No window spans such a gap."
    if (median_rate(self.time) or 0) > _BURSTY * rate:
      yield "Packets come in bursts, so windows may cover unequal times."

  def _mix_warnings(self) -> Iterator[str]:
    for name, warning in {
      "antennas": "The set of antennas changes; absent ones are filled from nearby "
      "packets. Check the antenna cables.",
      "streams": "The number of streams changes, so the amplitude jumps. Set the "
      "transmitter to one fixed WiFi data rate (MCS).",
      "bandwidth": "The bandwidth changes, and no window mixes two. Set the "
      "transmitter to one channel width.",
      "senders": "It mixes transmitters, and each has its own channel. Other "
      "commands keep the most common one, or the one that you give as `sender=`.",
    }.items():
      if len(self.mixes[name]) > 1:
        yield warning

  def _value_warnings(self) -> Iterator[str]:
    amplitude = self.sample.amplitude
    if any(amount.bytes for amount in self.skipped.values()):
      yield "Part of the file was left out. Every undamaged packet was kept."
    if (amplitude < 0).any():
      yield "Some values are negative, so they are not linear amplitudes."
    if warning := odd_subcarriers(amplitude, self.sample.schema):
      yield warning
    levels = amplitude.mean(axis=(0, 1), dtype=np.float64)
    faint = np.mean(levels < np.percentile(levels, 90) / 20)
    if faint > 0.25:
      yield (
        f"{faint:.0%} of the subcarriers hold only noise. The sender may use a "
        "narrower channel than the receiver listens on."
      )


def _ripples(capture: Capture) -> bool:
  """Noise also changes with every packet, but not alike for neighbouring carriers."""
  amplitude = capture.amplitude[:, 0]
  steps = np.diff(amplitude / amplitude.mean(axis=1, keepdims=True), axis=0)
  shared = np.mean(steps[:, 1:] * steps[:, :-1], axis=1)
  return len(steps) >= signal.MIN_WINDOW and bool(np.median(shared) > _RIPPLE**2)


def odd_subcarriers(amplitude: np.ndarray, schema: Schema | None) -> str | None:
  """A warning of null and status bins among packets `[P, A, S]`, if there are any."""
  rows = np.abs(amplitude[amplitude.any(axis=2)])
  if len(rows) < 8:
    return None
  low, level, high = np.percentile(rows, [5, 50, 95], axis=0)
  has_two_values = np.mean((rows == low) | (rows == high), axis=0) >= 0.9
  odd = has_two_values | (level > _STATUS_LEVEL * np.percentile(level, 80))
  if not odd.any() or odd.all():
    return None
  way_out = "Remove them, or use the radio's own file"
  if schema and len(schema.values) == len(odd) and not schema.imaginary:
    kept = np.array(schema.values)[~odd] + 1
    runs = np.split(kept, np.flatnonzero(np.diff(kept) != 1) + 1)
    way_out = (
      f"Leave them out with `columns={','.join(f'{r[0]}-{r[-1]}' for r in runs)}`"
    )
  return (
    f"Subcarriers {name_some(map(str, np.flatnonzero(odd)), 12)} (from 0) hardly "
    "change, or tower over the rest: they look like null bins or status words, and not "
    f"CSI. {way_out}."
  )


def _mixes(piece: Capture) -> dict[str, dict[str, int]]:
  def count(values: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    distinct, counts = np.unique(values, return_counts=True)
    return zip(distinct, counts.tolist(), strict=True)

  senders = np.zeros(0, int) if piece.sender is None else piece.sender
  # As one opaque value a packet, the sets sort many times faster than as rows.
  sets = np.ascontiguousarray(piece.present).view(f"V{piece.antennas}")
  return {
    "antennas": {_name_set(bytes(present)): n for present, n in count(sets)},
    "streams": {str(streams): n for streams, n in count(piece.streams)},
    "bandwidth": {f"{mhz} MHz": n for mhz, n in count(piece.bandwidth) if mhz},
    "senders": {format_address(mac): n for mac, n in count(senders)},
  }


def _name_set(present: bytes) -> str:
  return "+".join(antenna_name(i) for i, here in enumerate(present) if here)


def antenna_name(index: int) -> str:
  """A, B, C, as the ports of a card are marked."""
  return chr(ord("A") + index) if index < 26 else str(index + 1)
