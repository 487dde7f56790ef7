"""What a model asks of a capture, and how a capture that fits is cut into windows.

Axes: N windows, A antennas, S subcarriers, T packets in a window.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.batch import Batch, Input, Needs
from wipid_jax.capture import Capture, concatenate
from wipid_jax.capture.links import keep_one_sender
from wipid_jax.capture.packets import FIELDS
from wipid_jax.data import CaptureProfile, Packets, capture_windows


@dataclasses.dataclass(frozen=True)
class Requirements:
  """The input of one model.

  Attributes:
    input_shape: `(A, S, T)`.
    profile: The radio, bandwidths and packet rates that it knows.
    needs: What its front end reads beside the amplitudes.
  """

  input_shape: tuple[int, int, int]
  profile: CaptureProfile
  needs: Needs

  def __post_init__(self) -> None:
    """The subcarriers tell an ESP32's field, also for data that stored none."""
    field = FIELDS.get(self.input_shape[1], "legacy")
    reading = dataclasses.replace(self.profile.reading, field=field)
    vars(self)["profile"] = dataclasses.replace(self.profile, reading=reading)

  @property
  def packets_per_window(self) -> int:
    """How many of a capture's packets one window takes, before any are thinned out."""
    return self.input_shape[2] * self.profile.reading.step

  def as_batch(self, windows: Input) -> Batch:
    """With what the model reads, and no more.

    Windows without a clock count as evenly timed, at the rate of the training data.
    """
    if isinstance(windows, Capture):
      raise WipidError(
        "Expected windows, got a capture. Cut it with `windows(capture)`."
      )
    if isinstance(windows, Batch):
      amplitude, csi, time = windows
    else:
      amplitude, csi, time = windows, None, None
      if np.iscomplexobj(windows):
        amplitude, csi = abs(windows), windows
    if amplitude.ndim != 4:
      raise WipidError(
        f"Expected a batch of windows of {self.input_shape}, got {amplitude.shape}. "
        "For a single window, add an axis in front."
      )
    self.check_shape(amplitude.shape[1:], "A window")
    if self.needs.csi and csi is None:
      raise WipidError("The model reads the phase. Give complex windows, or a Batch.")
    if self.needs.time:
      rates = self.profile.lowest_rate_hz, self.profile.highest_rate_hz
      even = np.arange(self.input_shape[2]) / np.mean([r or np.inf for r in rates])
      time = np.zeros((len(amplitude), 1), np.float32) if time is None else time
      time = time + (time[:, -1:] <= 0) * even.astype(np.float32)
    return Batch(
      amplitude, csi if self.needs.csi else None, time if self.needs.time else None
    )

  def check(self, capture: Capture, name: object, *, any_rate: bool = False) -> None:
    """Refuses a capture of another shape, radio, bandwidth or packet rate."""
    if not len(capture):
      raise WipidError(f"{name} holds no packets. `wipid inspect` may tell why.")
    self.check_radio(capture, name)
    self.profile.check_capture(capture, name, any_rate=any_rate)
    if self.needs.csi and capture.csi is None:
      raise WipidError(f"{name} holds amplitudes only, but the model reads the phase.")

  def check_radio(self, capture: Capture, name: object) -> None:
    """What needs no whole window to show."""
    self.profile.check(CaptureProfile(capture.radio), name)
    self.check_shape(capture.amplitude.shape[1:], name)

  def check_shape(self, shape: tuple[int, ...], name: object) -> None:
    """Refuses `(A, S)` or `(A, S, T)` unless it is the model's."""
    own = self.input_shape[: len(shape)]
    if shape != own:
      axes = " x ".join(["antennas", "subcarriers", "packets"][: len(shape)])
      theirs, ours = (" x ".join(map(str, sizes)) for sizes in (shape, own))
      streams = self.profile.reading.streams or 1
      way_out = "Capture it with the same radio and settings"
      if streams > 1 and shape[0] * streams == own[0]:
        way_out = f"Read it with `streams={streams}`"
      if shape[1] in FIELDS and (field := FIELDS.get(own[1])):
        way_out = f"If it is an ESP32's, read or convert it with `field={field!r}`"
      if shape[:2] == own[:2]:
        way_out = f"Convert it with `window={own[2]}`"
      raise WipidError(
        f"{name} has {theirs} ({axes}), but the earlier captures have {ours}. "
        f"{way_out}."
      )

  def windows(self, capture: Capture, name: object = "The capture") -> Input:
    """Raw amplitudes `[N, A, S, T]`, N > 0; a `Batch` if the model reads more."""
    (capture,) = keep_one_sender([capture], self.profile.reading)
    batch, _ = self.cut(capture, name)
    return batch if any(self.needs) else batch.amplitude

  def cut(self, capture: Capture, name: object) -> tuple[Batch, np.ndarray]:
    """One or more windows, and the index of each one's first packet.

    Those at another packet rate are left out. `name` is the capture's in messages.
    """
    length, step = self.input_shape[2], self.profile.reading.step
    batch, start = capture_windows(
      capture, length, self.needs._replace(time=True), step
    )
    usual = self.profile.have_known_rate(batch.time)
    self.check(capture, name, any_rate=any(usual))
    if not len(batch.amplitude):
      short = len(capture) < self.packets_per_window
      raise WipidError(
        f"{name} {'is too short' if short else 'has no stretch long enough'}: it holds "
        f"{len(capture)} packets, and a window needs {self.packets_per_window} without "
        "a gap of over 2 s. Capture for longer, or send packets more often."
      )
    if usual.any() and not usual.all():
      batch, start = batch.take(usual), start[usual]
    return self.as_batch(batch), start

  def stack(self, windows: Sequence[Capture], name: object) -> tuple[Batch, np.ndarray]:
    """Captures of a window each as one batch, and which of them it holds, `[N]`."""
    joined = concatenate(each[:: self.profile.reading.step] for each in windows)
    packets = Packets.select(
      joined.amplitude, joined.csi, joined.time, self.needs._replace(time=True)
    )
    length = self.input_shape[2]
    batch = packets.cut(
      np.arange(len(windows)) * length, length, fill=not joined.present.all()
    )
    usual = self.profile.have_known_rate(batch.time)
    self.check(windows[int(usual.argmax())], name)
    return self.as_batch(batch if usual.all() else batch.take(usual)), usual

  def example(self, count: int) -> Batch:
    """Random windows that are the same on every machine."""
    random, (*channels, length) = np.random.RandomState(0), self.input_shape
    amplitude = random.uniform(5, 25, (count, *channels, 1))
    amplitude = amplitude + random.uniform(-2, 2, (count, *channels, length))
    csi = amplitude * np.exp(1j * random.uniform(0, 1, amplitude.shape))
    return self.as_batch(csi.astype(np.complex64))
