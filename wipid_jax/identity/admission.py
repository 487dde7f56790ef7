"""Keeps the usual mistakes out of a gallery: no signal, and one capture twice.

Axes: N windows, A antennas, S subcarriers, T packets, D embedding, H hashes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wipid_jax.data import seen
from wipid_jax.errors import WipidError
from wipid_jax.identity.gallery import Gallery
from wipid_jax.wording import describe_entry

# A channel's profile varies hundreds of times more than noise would make it.
_MOST_PROFILE_OF_NOISE = 4


class Offered(NamedTuple):
  """A capture to enrol: its embeddings `[N, D]`, and all and some of its hashes."""

  name: str
  embeddings: np.ndarray
  hashes: np.ndarray
  sample: np.ndarray

  @classmethod
  def of(cls, name: str, windows: np.ndarray, embeddings: np.ndarray) -> "Offered":
    """From raw amplitudes `[N, A, S, T]`."""
    if lack := lack_of_signal(windows):
      raise WipidError(
        f"{name} holds no signal: {lack}. Nothing was enrolled. Check the logger with "
        "`wipid inspect`, or leave this capture out."
      )
    hashes = (seen.window_hashes(windows, sample=sample) for sample in (False, True))
    return cls(name, embeddings, *hashes)


def changes(windows: np.ndarray) -> np.ndarray:
  """Which of `[N, A, S, T]` hold more than one packet over and over, `[N]`."""
  return np.ptp(windows, axis=3).any(axis=(1, 2))


def lack_of_signal(windows: np.ndarray) -> str | None:
  """Why windows `[N, A, S, T]` cannot be of a room, if they cannot."""
  if not changes(windows).all():
    return "its packets do not change for a whole window"
  if windows.shape[2] == 1 or (windows < 0).any():  # These are no amplitudes.
    return None
  profile = windows.mean(axis=3).var(axis=2, ddof=1).sum(axis=1)
  by_chance = windows.var(axis=3).mean(axis=2).sum(axis=1) / windows.shape[3]
  if np.median(profile / by_chance) < _MOST_PROFILE_OF_NOISE:
    return "its subcarriers differ no more than noise does"
  return None


def admit(gallery: Gallery, name: str | None, offered: Sequence[Offered]) -> Gallery:
  """The gallery with those captures that are new to it, as one enrolment."""
  if not offered:
    raise WipidError("Enrolling needs one or more captures.")
  name = gallery.spelling(name)
  new: list[Offered] = []
  for capture in offered:
    owners = [
      each.name for each in gallery.enrolments if _shares(capture.hashes, each.hashes)
    ]
    if others := [owner for owner in owners if owner != name]:
      raise WipidError(
        f"{capture.name} is already enrolled as {describe_entry(others[0])}. Nothing "
        "was changed. Leave it out, or undo that enrolment first: see `wipid people`."
      )
    if not (owners or any(_shares(capture.hashes, each.sample) for each in new)):
      new.append(capture)
  if not new:
    return gallery
  hashes = np.concatenate([capture.sample for capture in new])
  return gallery.with_captures(name, [(c.name, c.embeddings) for c in new], hashes)


def _shares(hashes: np.ndarray, sample: np.ndarray) -> bool:
  """Whether any of `sample` is among the sorted `hashes`."""
  return bool(seen.among(sample, hashes).any())
