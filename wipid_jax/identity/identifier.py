"""A finished run, ready to name people.

Axes: N windows, A antennas, S subcarriers, T packets in a window, D embedding.
"""

import dataclasses
import functools
from collections.abc import Iterable
from pathlib import Path

import jax
import numpy as np

from wipid_jax import run, storage
from wipid_jax.capture import Capture
from wipid_jax.config import DEFAULT_FALSE_ACCEPT_RATE, Config
from wipid_jax.data import CaptureProfile, capture_windows
from wipid_jax.errors import WipidError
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
    return Gallery(self.hash, (), self.gallery.centroids[:0], self.gallery.counts[:0])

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
    return self.matcher(gallery).answer(self.embed(self.windows(capture)))

  def enroll(
    self, path: storage.PathLike, person: str | None, windows: Iterable[np.ndarray]
  ) -> Gallery:
    """Adds `windows` `[N, A, S, T]`, or several captures', to a stored gallery.

    A `person` of None is the empty room.
    """
    captures = [windows] if getattr(windows, "ndim", None) == 4 else windows
    embeddings = np.concatenate([self.embed(np.asarray(each)) for each in captures])

    def add(gallery: Gallery) -> Gallery:
      gallery.require_model(self.hash, path)
      return gallery.with_windows(person, embeddings)

    return Gallery.update(path, add, new=self.new_gallery())

  def write(self, folder: Path) -> None:
    """Writes what `load` reads from a run's `model` folder."""
    save_weights(folder / "weights.npz", self.variables)
    self.gallery.save(folder / "people.npz")
    scores = {str(size): array for size, array in self.calibration.scores.items()}
    np.savez(folder / "impostors.npz", allow_pickle=False, **scores)
    content = {
      "config": self.config.flat(),
      "people": self.people,
      "input_shape": self.input_shape,
      "weights_hash": self.hash,
      "profile": self.profile.to_json(),
      "calibration": {
        "people": self.calibration.people,
        "unseen": self.calibration.unseen,
      },
    }
    storage.write_document(folder / "model.json", "run", run.VERSION, content)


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
    return Identifier(
      Config().updated(about["config"]),
      jax.device_put(variables),
      tuple(about["input_shape"]),
      gallery,
      Calibration(_load_scores(folder / "impostors.npz"), **about["calibration"]),
      CaptureProfile.from_json(about["profile"]),
    )


def _load_scores(path: Path) -> dict[int, np.ndarray]:
  with storage.damage_reported(path), np.load(path) as arrays:
    return {int(size): arrays[size] for size in arrays}
