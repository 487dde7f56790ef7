"""Enrols captures in any gallery, with a run or without one."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

from wipid_jax.base import storage
from wipid_jax.base.errors import WipidError
from wipid_jax.capture import Capture, CaptureFile, ReadOptions
from wipid_jax.data import Reading
from wipid_jax.identity import judging, standalone
from wipid_jax.identity.gallery.admission import name_captures
from wipid_jax.identity.gallery.gallery import Gallery
from wipid_jax.identity.identifier import Identifier

# Each is whole, or in pieces that can be gone through twice.
Captures = (
  Sequence[Capture | Iterable[Capture]] | Mapping[str, Capture | Iterable[Capture]]
)


def enroll(
  path: storage.PathLike,
  person: str | None,
  captures: Captures,
  *,
  run: Identifier | None = None,
  window: int | None = None,
  reading: Reading | None = None,
) -> Gallery:
  """Adds one enrolment to a stored gallery, or starts one.

  Args:
    path: The gallery's file.
    person: The name, or None for the empty room.
    captures: A list of captures, or a dict from their file names to them.
    run: The model that the gallery belongs to, if it has one.
    window: For a new gallery without a run, the packets in a window; by default 2 s.
    reading: How the captures were read. A gallery without a run reads later ones so.

  Returns:
    The gallery as it is stored now.
  """
  return Gallery.update(
    path,
    lambda old: add_captures(old, person, captures, run, window, reading),
    new_gallery(run),
  )


def add_captures(
  gallery: Gallery,
  person: str | None,
  captures: Captures,
  run: Identifier | None,
  window: int | None,
  reading: Reading | None,
) -> Gallery:
  """As `enroll`, in memory."""
  captures, reading = name_captures(captures), reading or Reading()
  model = find_model(gallery, run)
  if model is None:
    gallery = standalone.start_gallery(captures, window, reading)
    model = standalone.model_for(gallery)
    # All the files of a first enrolment are read as its first one was.
    reading = model.profile.reading.overridden(reading)
    captures = {
      name: dataclasses.replace(each, options=reading)
      if isinstance(each, CaptureFile)
      else each
      for name, each in captures.items()
    }
  if window not in (None, model.input_shape[2]):
    raise WipidError(
      f"The gallery has windows of {model.input_shape[2]} packets. Leave out `window=`."
    )
  return judging.add_enrolment(model, gallery, person, captures, reading.sender)


def new_gallery(run: Identifier | None) -> Gallery:
  return run.new_gallery() if run else standalone.EMPTY


def find_model(gallery: Gallery, run: Identifier | None) -> Identifier | None:
  """What embeds captures for a gallery. Without a run, its first enrolment decides."""
  if run or not gallery.enrolments:
    return run
  return standalone.model_for(gallery)


def find_reading(
  model: Identifier | None, gallery: Gallery, typed: ReadOptions
) -> Reading:
  """How to read captures for a gallery and its model, if there is one yet."""
  reading = (model.profile.reading if model else Reading()).overridden(typed)
  return reading.overridden(ReadOptions(usual_links=gallery.links))
