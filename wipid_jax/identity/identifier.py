"""A finished run, ready to name people.

Axes: N windows, A antennas, S subcarriers, T packets in a window, D embedding.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from wipid_jax import run, storage
from wipid_jax.capture import Capture
from wipid_jax.config import DEFAULT_FALSE_ACCEPT_RATE, Config
from wipid_jax.data import CaptureProfile, capture_windows
from wipid_jax.errors import WipidError
from wipid_jax.identity.admission import Offered, admit, lack_of_signal
from wipid_jax.identity.calibration import Calibration
from wipid_jax.identity.gallery import Gallery
from wipid_jax.identity.matching import Answer, Matcher
from wipid_jax.identity.weights import load_weights, save_weights, weights_hash
from wipid_jax.models import Outputs, Recogniser, Variables

# Captures of any length share one compilation, and a short one wastes little.
_BATCH = 8


@functools.partial(jax.jit, static_argnums=0)
def _embed(
  recogniser: Recogniser, variables: Variables, windows: jax.Array
) -> jax.Array:
  return recogniser.apply(variables, windows).embedding


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Identifier:
  """A trained model with what it needs to know of people and captures.

  Attributes:
    variables: A pytree of arrays: the network's weights and the fitted transform.
    input_shape: `(A, S, T)`.
    gallery: The people of the training run, in the order of the logits.
    profile: The radio, bandwidths and packet rates that it was trained on.
  """

  config: Config
  variables: Variables
  input_shape: tuple[int, int, int]
  gallery: Gallery
  calibration: Calibration
  profile: CaptureProfile

  def __repr__(self) -> str:
    return f"Identifier({len(self.people)} people, windows of {self.input_shape})"

  @property
  def people(self) -> tuple[str, ...]:
    return self.gallery.people

  @property
  def hash(self) -> str:
    """Of the weights. It ties galleries to this model."""
    return self.gallery.model

  @property
  def recogniser(self) -> Recogniser:
    return Recogniser.of(self.config, len(self.people))

  def apply(self, variables: Variables, windows: jax.Array) -> Outputs:
    """Outputs for raw amplitudes `[N, A, S, T]`. Pure: jit, vmap and grad it."""
    if windows.shape[1:] != self.input_shape:
      raise WipidError(
        f"Expected a batch of windows of {self.input_shape}, got {windows.shape}."
      )
    return self.recogniser.apply(variables, windows)

  def check(self, capture: Capture, name: object = "The capture") -> None:
    """Refuses a capture of another shape, radio, bandwidth or packet rate."""
    if not len(capture):
      raise WipidError(f"{name} holds no packets. `wipid inspect` may tell why.")
    self.check_shape(capture.amplitude.shape[1:], name)
    self.profile.check(capture, name)

  def check_shape(self, shape: tuple[int, ...], name: object) -> None:
    """Refuses `(A, S)` or `(A, S, T)` unless it is the model's."""
    own = self.input_shape[: len(shape)]
    if shape != own:
      axes = " x ".join(["antennas", "subcarriers", "packets"][: len(shape)])
      theirs, ours = (" x ".join(map(str, sizes)) for sizes in (shape, own))
      raise WipidError(
        f"{name} has {theirs} ({axes}), but the model takes {ours}. "
        "Use data like the model's, or train on data like this."
      )

  def windows(self, capture: Capture, name: object = "The capture") -> np.ndarray:
    """Raw amplitudes `[N, A, S, T]`, N > 0. `name` stands for it in messages."""
    self.check(capture, name)
    length = self.input_shape[2]
    windows = capture_windows(capture, length)
    if not len(windows):
      cause = "is too short" if len(capture) < length else "has no stretch long enough"
      raise WipidError(
        f"{name} {cause}: it holds {len(capture)} packets, and a window needs {length} "
        "without a gap. Capture for longer."
      )
    return windows

  def embed(self, windows: np.ndarray, batch_size: int = _BATCH) -> np.ndarray:
    """Embeddings `[N, D]` of raw amplitudes `[N, A, S, T]`, in jitted batches."""
    self.check_shape(windows.shape[1:], "A window")
    parts = []
    for first in range(0, len(windows), batch_size):
      rows = np.minimum(np.arange(first, first + batch_size), len(windows) - 1)
      parts.append(np.asarray(_embed(self.recogniser, self.variables, windows[rows])))
    return np.concatenate(parts)[: len(windows)]

  def open_gallery(self, path: storage.PathLike | None) -> Gallery:
    """The gallery stored at `path`; without one, the people of the training run."""
    if path is None:
      return self.gallery
    gallery = Gallery.open(path)
    gallery.require_model(self.hash, path)
    return gallery

  def new_gallery(self) -> Gallery:
    """One that holds nobody."""
    return Gallery(self.hash, self.gallery.width)

  def matcher(
    self,
    gallery: Gallery | None = None,
    false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
    *,
    closed_set: bool = False,
  ) -> Matcher:
    gallery = gallery or self.gallery
    gallery.require_model(self.hash)
    return Matcher(gallery, self.calibration, false_accept_rate, closed_set=closed_set)

  def identify(self, capture: Capture, gallery: Gallery | None = None) -> Answer:
    """Who is in a capture, at the default false-accept rate. `matcher` has options."""
    windows = self.windows(capture)
    return doubted(self.matcher(gallery).answer(self.embed(windows)), windows)

  def enroll(
    self,
    path: storage.PathLike,
    person: str | None,
    windows: np.ndarray | Iterable[np.ndarray] | Mapping[str, np.ndarray],
  ) -> Gallery:
    """Adds to a stored gallery. A `person` of None is the empty room.

    `windows` is one capture's `[N, A, S, T]`, or several captures', maybe by name.
    One that the person has already is passed over. One that another has, or that
    holds no signal, is refused.
    """
    captures: Any = [windows] if getattr(windows, "ndim", None) == 4 else windows
    if not isinstance(captures, Mapping):
      captures = {f"capture {n}": own for n, own in enumerate(captures, 1)}
    offered = [
      Offered.of(name, np.asarray(own), self.embed) for name, own in captures.items()
    ]
    return self.change_gallery(path, lambda gallery: admit(gallery, person, offered))

  def change_gallery(
    self, path: storage.PathLike, change: Callable[[Gallery], Gallery]
  ) -> Gallery:
    """As `Gallery.update`, for a gallery of this model, which may be new."""

    def checked(gallery: Gallery) -> Gallery:
      gallery.require_model(self.hash, path)
      return change(gallery)

    return Gallery.update(path, checked, new=self.new_gallery())

  def write(self, folder: Path) -> None:
    """Writes what `load` reads from a run's `model` folder."""
    save_weights(folder / "weights.npz", self.variables)
    self.gallery.save(folder / "people.npz")
    ratios = self.calibration.ratios
    np.savez(folder / "impostors.npz", *([] if ratios is None else [ratios]))
    content = {
      "config": self.config.flat(),
      "people": self.people,
      "input_shape": self.input_shape,
      "weights_hash": self.hash,
      "profile": self.profile.to_json(),
      "calibration": self.calibration.to_json(),
    }
    storage.write_document(folder / "model.json", "run", run.VERSION, content)


def doubted(answer: Answer, windows: np.ndarray) -> Answer:
  """`answer`, or no name if its windows `[N, A, S, T]` hold no signal.

  What a model makes of input unlike any that it has met is anyone's guess.
  """
  if answer.threshold is None or not (lack := lack_of_signal(windows)):
    return answer
  caveat = f"This capture holds no signal: {lack}. Check it with `wipid inspect`."
  return dataclasses.replace(answer, person=None, empty=False, caveat=caveat)


def load(workdir: storage.PathLike) -> Identifier:
  """The model of a finished run."""
  folder = Path(workdir) / run.MODEL
  if not folder.exists():
    run.Run.open(workdir)
    raise WipidError(
      f"The training in {workdir} is not finished. Repeat its `wipid train` command."
    )
  with storage.reading(folder / "model.json", "run", run.VERSION) as about:
    variables = load_weights(folder / "weights.npz")
    if weights_hash(variables) != about["weights_hash"]:
      raise WipidError(
        f"{folder / 'weights.npz'} is not this run's. Restore it from a copy."
      )
    gallery = Gallery.open(folder / "people.npz")
    gallery.require_model(about["weights_hash"], folder / "people.npz")
    config = Config().updated(about["config"])
    return Identifier(
      config,
      jax.device_put(variables),
      tuple(about["input_shape"]),
      gallery,
      _load_calibration(folder / "impostors.npz", about, Recogniser.of(config, 0)),
      CaptureProfile.from_json(about["profile"]),
    )


def _load_calibration(
  path: Path, about: dict[str, Any], recogniser: Recogniser
) -> Calibration:
  with storage.damage_reported(path), np.load(path) as arrays:
    if about["version"] > 1:
      return Calibration(ratios=arrays.get("arr_0"), **about["calibration"])
    return Calibration.from_version_1(
      about["calibration"],
      arrays["1"],
      openness=recogniser.openness,
      blend=0 < recogniser.statistics_share < 1,
    )
