"""A model that is ready to name people.

Axes: N windows, A antennas, S subcarriers, T packets a window, K people, D embedding.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import Path

from wipid_jax.base import storage
from wipid_jax.batch import Input
from wipid_jax.capture import Capture
from wipid_jax.config import DEFAULT_FALSE_ACCEPT_RATE
from wipid_jax.identity import judging
from wipid_jax.identity.gallery.gallery import Gallery
from wipid_jax.identity.matching import Answer, Matcher
from wipid_jax.identity.rule import Calibration
from wipid_jax.inference.predictor import Predictor


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Identifier(Predictor):
  """A trained model with what it needs to know of people and captures.

  Attributes:
    config: Its settings.
    variables: A pytree of arrays: the network's weights, and all that was fitted.
    gallery: The people of the training run, in the order of the logits.
    workdir: The run that it was loaded from.
  """

  gallery: Gallery
  calibration: Calibration
  workdir: Path | None = None

  def __repr__(self) -> str:
    return f"Identifier({len(self.people)} people, windows of {self.input_shape})"

  @property
  def people(self) -> tuple[str, ...]:
    """The names, in the order of the logits."""
    return self.gallery.people

  @property
  def hash(self) -> str:
    """Of the weights. It ties galleries to this model."""
    return self.gallery.model

  def open_gallery(self, path: storage.PathLike | None) -> Gallery:
    """Reads a gallery, and refuses one of another model.

    Args:
      path: A gallery's file; None for the people of the training run.
    """
    return self.gallery if path is None else Gallery.open(path, self.gallery)

  def new_gallery(self) -> Gallery:
    """An empty gallery for this model."""
    return dataclasses.replace(self.gallery, enrolments=())

  def matcher(
    self,
    gallery: Gallery | None = None,
    false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
    *,
    closed_set: bool = False,
  ) -> Matcher:
    """What turns this model's embeddings into answers.

    Args:
      gallery: By default the model's own people.
      false_accept_rate: The share of strangers that may get a name.
      closed_set: Whether always to name the nearest person.
    """
    gallery = gallery or self.gallery
    gallery.require_model_of(self.gallery)
    return Matcher(gallery, self.calibration, false_accept_rate, closed_set=closed_set)

  def identify(self, capture: Capture, gallery: Gallery | None = None) -> Answer:
    """Who is in a capture, at the default false-accept rate. `matcher` has options.

    Args:
      capture: Of one person, and at least a window long.
      gallery: By default the model's own people.

    Returns:
      One answer for all its windows. Its `person` is None for a stranger.
    """
    return judging.judge_capture(self, [capture], self.matcher(gallery))

  def enroll(
    self,
    path: storage.PathLike,
    person: str | None,
    windows: Input | Iterable[Input] | Mapping[str, Input],
  ) -> Gallery:
    """Adds one enrolment to a stored gallery, or starts one.

    A capture that the person has already is passed over. One that another has, or that
    holds no signal, is refused.

    Args:
      path: The gallery's file.
      person: The name, or None for the empty room.
      windows: One capture's `[N, A, S, T]`, or several captures', maybe by name. A
        `Capture` may stand for its windows.

    Returns:
      The gallery as it is stored now.
    """

    def add(gallery: Gallery) -> Gallery:
      return judging.add_enrolment(self, gallery, person, windows)

    return Gallery.update(path, add, self.new_gallery())
