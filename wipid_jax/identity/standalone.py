"""The model of a gallery that needs no run: a window's embedding is its mean profile.

That needs no fitting, so embeddings stay as they are when people come and go.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wipid_jax.base import storage
from wipid_jax.base.errors import WipidError, require_at_least
from wipid_jax.batch import Input, Needs
from wipid_jax.capture import Capture, packet_rate
from wipid_jax.capture.inspection.signal import MIN_WINDOW, usual_window
from wipid_jax.capture.links import keep_one_sender
from wipid_jax.config import STATISTICS
from wipid_jax.data import CaptureProfile, Reading, cut_windows, unbroken_stretches
from wipid_jax.data.windows import commonest_bandwidth
from wipid_jax.identity.gallery.admission import refuse_any
from wipid_jax.identity.gallery.gallery import Gallery
from wipid_jax.identity.gallery.gallery_file import NO_RUN
from wipid_jax.identity.identifier import Identifier
from wipid_jax.identity.rule import Calibration, Geometry
from wipid_jax.inference.requirements import Requirements
from wipid_jax.models.profiles import average_profile

if TYPE_CHECKING:
  from wipid_jax.models import Model

EMPTY = Gallery(NO_RUN, 1)


class _Standalone(Identifier):
  """It embeds in NumPy: importing JAX would take most of a command's time."""

  @property
  def model(self) -> "Model":
    from wipid_jax.identity.standalone_model import MODEL

    return MODEL

  def embed(self, windows: Input, batch_size: int | None = None) -> np.ndarray:
    amplitude = np.asarray(self.requirements.as_batch(windows).amplitude)
    # A few windows at a time stay in the processor's cache.
    parts = np.array_split(amplitude, amplitude.size // 100_000 + 1)
    return np.concatenate(list(map(average_profile, parts)))


def load_gallery(path: storage.PathLike) -> Identifier:
  """Opens a gallery that needs no run.

  Args:
    path: The gallery's file.

  Returns:
    Its model, with the gallery as its own.
  """
  gallery = Gallery.open(path, EMPTY)
  if not gallery.people:
    raise WipidError(f"{path} holds nobody. Add people with `wipid enroll`.")
  geometry = Geometry(gallery)
  assert geometry.whitening
  fitted = geometry.whitening._asdict() | {
    "centroids": geometry.directions,
    "is_own": np.array([[n == own for n in gallery.names] for own in gallery.people]),
  }
  arrays = {name: np.asarray(value, np.float32) for name, value in fitted.items()}
  variables = {"statistics": {"closed_form": arrays}}
  return dataclasses.replace(model_for(gallery), variables=variables)


def model_for(gallery: Gallery) -> Identifier:
  """As `load_gallery`, for any gallery that has its set-up. It only embeds."""
  assert gallery.setup
  profile = CaptureProfile.from_json(gallery.setup["profile"])
  sender = gallery.enrolments[0].sender if gallery.enrolments else None
  reading = dataclasses.replace(
    profile.reading, sender=sender, usual_links=gallery.links
  )
  profile = dataclasses.replace(profile, reading=reading)
  shape = tuple(gallery.setup["input_shape"])
  requirements = Requirements(shape, profile, Needs())
  return _Standalone(STATISTICS, {}, requirements, gallery, Calibration())


class _Survey(NamedTuple):
  """A capture's first piece, and the times and bandwidth of its longest stretch."""

  head: Capture
  time: np.ndarray
  bandwidth: int


def _survey(
  name: str, pieces: Capture | Iterable[Capture], reading: Reading
) -> _Survey:
  head, times, bandwidths = None, [], []
  pieces = [pieces] if isinstance(pieces, Capture) else pieces
  for piece in filter(len, keep_one_sender(pieces, reading)):
    head = head or piece
    times.append(piece.time)
    bandwidths.append(piece.bandwidth)
  if head is None:
    raise WipidError(f"{name} holds no packets.")
  time, bandwidth = np.concatenate(times), np.concatenate(bandwidths)
  longest = max(unbroken_stretches(time, bandwidth), key=len)
  return _Survey(head, time[longest], commonest_bandwidth(bandwidth))


def start_gallery(
  captures: Mapping[str, Capture | Iterable[Capture]],
  window: int | None,
  reading: Reading,
) -> Gallery:
  """One that holds nobody yet, and takes captures like the first of these.

  Args:
    captures: By name, each whole or in pieces.
    window: The packets in a window; by default 2 s of them.
    reading: How the captures were read.
  """
  require_at_least(MIN_WINDOW, window=window)
  surveys, problems = [], []
  for name, pieces in captures.items():
    try:
      surveys.append(_survey(name, pieces, reading))
    except WipidError as error:
      problems.append(str(error))
  if not surveys:  # Otherwise they are told with those that the model refuses.
    refuse_any(problems)
  head, time, bandwidth = surveys[0]
  window = window or _choose_window([survey.time for survey in surveys])
  rate, bandwidths = packet_rate(time), (bandwidth,) if bandwidth else ()
  # Each enrolment keeps its own addresses, so that they are forgotten with it.
  reading = dataclasses.replace(reading.after(head), sender=None, usual_links=())
  profile = CaptureProfile(head.radio or None, bandwidths, rate, rate, reading)
  if not head.radio and len(head) >= window:
    profile = profile.with_values(cut_windows(head.amplitude, np.zeros(1, int), window))
  shape = [head.antennas, head.subcarriers, window]
  setup = {"input_shape": shape, "profile": profile.to_json()}
  return Gallery(NO_RUN, head.antennas * head.subcarriers, setup=setup)


def _choose_window(stretches: list[np.ndarray]) -> int:
  """The packets in 2 s, rounded to tens, or fewer if the captures are shorter."""
  packets = [len(time) for time in stretches]
  seconds = sum(np.ptp(time) for time in stretches)
  wanted = usual_window(sum(packets) / seconds if seconds else None)
  return max(min(wanted, 10 * int(0.095 * np.median(packets))), MIN_WINDOW)
