"""A gallery that needs no run. The closed-form model is fitted whenever it is opened.

It stores each window's statistics where another stores embeddings, and nothing that was
fitted. So whoever is forgotten leaves no trace in how the others are told apart.

Axes: N windows, F statistics, D embedding.
"""

import dataclasses
import datetime
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from wipid_jax import storage
from wipid_jax.capture import Capture, packet_rate
from wipid_jax.config import STATISTICS
from wipid_jax.data import Batch, CaptureProfile, Reading
from wipid_jax.data.windows import (
  MIN_WINDOW,
  capture_stretches,
  commonest_bandwidth,
  cut_windows,
)
from wipid_jax.errors import WipidError
from wipid_jax.identity import stored
from wipid_jax.identity.admission import Offered, admit
from wipid_jax.identity.calibration import (
  Calibration,
  limit_without_strangers,
  separation_of,
  typical,
)
from wipid_jax.identity.enrolment import FEWEST_WINDOWS, Enrolment, Summary, distance
from wipid_jax.identity.gallery import Gallery
from wipid_jax.identity.identifier import Identifier
from wipid_jax.models import Model, discriminants

_MODEL = "standalone"
_WINDOW_S, _SHORTEST, _LONGEST, _WITHOUT_A_CLOCK = 2.0, 50, 500, 100
_OVERLAP, _MOST_WINDOWS_A_STRETCH, _BATCH = 4, 400, 16
_FOLDS = 5
# A fit that lacks some of very few windows is much worse, and overstates a spread.
_ENOUGH_WINDOWS, _MOST_SPREAD_OF_FEW = 8, 0.1
_SEPARATION_ALONE = (
  1.3  # One person shows nothing of others, so they are taken as near.
)

_STATISTICS = Model.of(STATISTICS, 0).closed_form
assert _STATISTICS
_features = jax.jit(_STATISTICS.features)


def enroll(
  path: storage.PathLike,
  person: str | None,
  captures: Sequence[Capture] | Mapping[str, Capture],
  *,
  window: int | None = None,
  reading: Reading | None = None,
) -> Gallery:
  """Adds to a stored gallery that needs no run, or starts one.

  Args:
    path: The gallery's file.
    person: None is the empty room.
    captures: One enrolment's, maybe by name.
    window: For a new gallery, the packets in a window; by default about 2 s of them.
    reading: For a new gallery, how the captures were read.
  """

  def change(gallery: Gallery) -> Gallery:
    require_standalone(gallery, path)
    return enrolled(gallery, person, captures, window=window, reading=reading)

  return Gallery.update(path, change, new=new_gallery())


def load_gallery(path: storage.PathLike) -> Identifier:
  """The model of a gallery that needs no run, with its people."""
  require_standalone(gallery := Gallery.open(path), path)
  return fitted(gallery)


def new_gallery() -> Gallery:
  return Gallery(_MODEL, 1)


def require_standalone(gallery: Gallery, name: object) -> None:
  if gallery.model != _MODEL:
    raise WipidError(f"{name} was made with a run. Give that run as `workdir=`.")


def reading_of(path: storage.PathLike) -> Reading:
  """How the first captures of a stored gallery were read."""
  setup = Gallery.open(path).setup if Path(path).exists() else None
  return CaptureProfile.from_json(setup["profile"]).reading if setup else Reading()


def enrolled(
  gallery: Gallery,
  person: str | None,
  captures: Sequence[Capture] | Mapping[str, Capture],
  *,
  window: int | None = None,
  reading: Reading | None = None,
) -> Gallery:
  """As `enroll`, in memory. The first captures decide what all later ones must be."""
  if not isinstance(captures, Mapping):
    captures = {f"capture {n}": own for n, own in enumerate(captures, 1)}
  if not (captures and all(map(len, captures.values()))):
    raise WipidError("Enrolling needs one or more captures, each with packets.")
  if not gallery.enrolments:
    setup = _setup(list(captures.values()), window, reading or Reading())
    antennas, subcarriers, _ = setup["input_shape"]
    gallery = Gallery(_MODEL, 2 * antennas * subcarriers, setup=setup)
  blank = _unfitted(gallery)
  if window not in (None, blank.input_shape[2]):
    raise WipidError(
      f"The gallery has windows of {blank.input_shape[2]} packets. Leave out `window=`."
    )
  offered = [
    Offered.of(name, windows := blank.windows(own, name), _statistics(own, windows))
    for name, own in captures.items()
  ]
  return admit(gallery, person, offered)


def _setup(
  captures: list[Capture], window: int | None, reading: Reading
) -> dict[str, Any]:
  first = captures[0]
  longest = [max(capture_stretches(capture), key=len) for capture in captures]
  rate = packet_rate(first.time[longest[0]])
  if window is None:
    wanted = (
      np.clip(_WINDOW_S * rate, _SHORTEST, _LONGEST) if rate else _WITHOUT_A_CLOCK
    )
    fits = np.median([len(packets) for packets in longest]) * 0.95
    window = max(min(round(wanted / 10), int(fits / 10)) * 10, MIN_WINDOW)
  elif window < MIN_WINDOW:
    raise WipidError(f"`window=` is {window}. Use {MIN_WINDOW} packets or more.")
  bandwidths = tuple(filter(None, [commonest_bandwidth(first.bandwidth)]))
  profile = CaptureProfile(first.radio or None, bandwidths, rate, rate, reading)
  if not first.radio and len(first) >= window:
    profile = profile.with_values(
      cut_windows(first.amplitude, np.zeros(1, int), window)
    )
  shape = first.antennas, first.subcarriers, window
  return {"input_shape": shape, "profile": profile.to_json()}


def _unfitted(gallery: Gallery) -> Identifier:
  """It can check captures and cut windows, but not embed them."""
  assert gallery.setup
  profile = CaptureProfile.from_json(gallery.setup["profile"])
  shape = tuple(gallery.setup["input_shape"])
  return Identifier(STATISTICS, {}, shape, gallery, Calibration(0, 1), profile)


def _statistics(capture: Capture, whole: np.ndarray) -> np.ndarray:
  """`[N, F]` of overlapping windows in their order, or else of the padded `whole`."""
  length, starts = whole.shape[3], []
  for packets in capture_stretches(capture):
    step = max(length // _OVERLAP, len(packets) // _MOST_WINDOWS_A_STRETCH)
    starts += [
      packets[at : at + length] for at in range(0, len(packets) - length + 1, step)
    ]

  def batches() -> Iterator[np.ndarray]:
    for first in range(0, len(starts), _BATCH):
      packets = capture.amplitude[np.concatenate(starts[first : first + _BATCH])]
      yield cut_windows(packets, np.arange(0, len(packets), length), length)

  return np.concatenate(
    [
      _features(Batch(np.resize(own, (_BATCH, *own.shape[1:]))))[: len(own)]
      for own in (batches() if starts else [whole])
    ]
  )


def fitted(gallery: Gallery) -> Identifier:
  """Its gallery has a centroid for each day of each person."""
  if not gallery.people:
    raise WipidError("The gallery holds nobody. Add people with `wipid enroll`.")
  sittings = _Sittings(gallery)
  arrays = sittings.fit(np.ones(len(sittings.sitting), bool))
  embeddings, held_out = (
    _embed(arrays, sittings.features),
    sittings.held_out_distances(),
  )
  enrolments = []
  for number, (name, _) in enumerate(sittings.keys):
    own = sittings.sitting == number
    known = held_out[own][np.isfinite(held_out[own])]
    apart = max(int(own.sum()) // _OVERLAP, len(set(sittings.capture[own])))
    spread = float(np.median(known)) if apart >= FEWEST_WINDOWS and len(known) else None
    if spread and apart < _ENOUGH_WINDOWS:
      spread = min(spread, _MOST_SPREAD_OF_FEW)
    summary = Summary(apart, spread, apart if spread else 0)
    enrolments.append(Enrolment.of_mean(name, embeddings[own].mean(axis=0), summary))
  # No logits are used, so `means` keeps one shape, and a change needs no compiling.
  arrays["means"] = np.ones((1, 1, gallery.width))
  variables = {"statistics": {k: np.asarray(v, np.float32) for k, v in arrays.items()}}
  people = Gallery(stored.weights_hash(variables), gallery.width + 1, tuple(enrolments))
  return dataclasses.replace(
    _unfitted(gallery),
    variables=jax.device_put(variables),
    gallery=people,
    calibration=_calibration(people),
  )


def _embed(arrays: discriminants.Arrays, features: np.ndarray) -> np.ndarray:
  """As `Whitened` does, `[N, D]`."""
  whitened = (features - arrays["offset"]) @ arrays["scale"] * arrays["emphasis"]
  return np.c_[whitened, np.repeat(arrays["lift"], len(whitened))]


def _calibration(people: Gallery) -> Calibration:
  spreads = np.array([group.spread for group in people.groups])[people.is_person]
  if np.isnan(spreads).all():
    return Calibration(0.0, 1.0)
  spread = typical(spreads[np.isfinite(spreads)])
  separation = _SEPARATION_ALONE
  if len(people.people) > 1:
    own = tuple(each for each in people.enrolments if each.name is not None)
    without_room = dataclasses.replace(people, enrolments=own)
    separation = separation_of(without_room, np.nan_to_num(spreads, nan=spread))
  return Calibration(spread, separation, limit=limit_without_strangers(separation, 1))


class _Sittings:
  """A gallery's windows, by whose they are and the day of their enrolment.

  Attributes:
    keys: Each sitting's name and day.
    sitting: Each window's index into `keys`, `[N]`.
    capture: Equal for the windows of one capture, `[N]`.
  """

  def __init__(self, gallery: Gallery) -> None:
    enrolments = gallery.enrolments
    keys = [(e.name, datetime.date.fromtimestamp(e.time or 0)) for e in enrolments]
    self.keys, sizes = list(dict.fromkeys(keys)), [len(e.capture) for e in enrolments]
    self.features = np.concatenate([e.embeddings for e in enrolments], dtype=np.float64)
    self.sitting = np.repeat([self.keys.index(key) for key in keys], sizes)
    firsts = np.cumsum([0, *sizes[:-1]])
    self.capture = np.concatenate([e.capture for e in enrolments]) + firsts.repeat(
      sizes
    )
    self._is_person = np.repeat([e.name is not None for e in enrolments], sizes)

  def fit(self, chosen: np.ndarray) -> discriminants.Arrays:
    """On the people's windows in the mask `[N]`. An empty room scatters unlike them."""
    rows = chosen & self._is_person
    _, sitting = np.unique(self.sitting[rows], return_inverse=True)
    apart = max(int(rows.sum()) // _OVERLAP, len(set(self.capture[rows])))
    labelled = discriminants.Labelled(self.features[rows], sitting, 0 * sitting, apart)
    return discriminants.fit_whitening(labelled, sitting.max() + 1)

  def held_out_distances(self) -> np.ndarray:
    """Each window's to its sitting's centroid, in a fit that lacked it; else NaN."""
    folds, distances = self._folds(), np.full(len(self.sitting), np.nan)
    for fold in range(_FOLDS):
      tested = folds == fold
      near = np.convolve(tested, np.ones(2 * _OVERLAP - 1), "full")[_OVERLAP - 1 :]
      overlaps = (near[: len(tested)] > 0) & np.isin(self.capture, self.capture[tested])
      if not (tested.any() and (~overlaps & self._is_person).any()):
        continue
      embeddings = _embed(self.fit(~overlaps), self.features)
      for number in np.intersect1d(self.sitting[tested], self.sitting[~overlaps]):
        own = self.sitting == number
        centroid = embeddings[own & ~overlaps].mean(axis=0)
        distances[own & tested] = distance(embeddings[own & tested], centroid)
    return distances

  def _folds(self) -> np.ndarray:
    """Each window's, `[N]`: by captures or, where a sitting has few, by time."""
    folds = np.zeros(len(self.sitting), int)
    for number in range(len(self.keys)):
      own = self.sitting == number
      captures, index = np.unique(self.capture[own], return_inverse=True)
      by_time = np.arange(len(index)) * _FOLDS // len(index)
      folds[own] = (index + number) % _FOLDS if len(captures) >= 3 else by_time
    return folds
