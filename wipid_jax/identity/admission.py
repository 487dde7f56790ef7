"""The way into a gallery. It keeps out bad captures, and one capture twice.

Axes: N windows, D embedding, H hashes.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from wipid_jax.data import seen
from wipid_jax.errors import WipidError
from wipid_jax.identity.gallery import Gallery
from wipid_jax.wording import describe_entry


class Offered(NamedTuple):
  """A capture to enrol.

  Attributes:
    name: What to call it.
    embeddings: `[N, D]`.
    hashes: Of all its packets, sorted, `[H]`.
    sample: Those of them that a gallery keeps.
  """

  name: str
  embeddings: np.ndarray
  hashes: np.ndarray
  sample: np.ndarray


def name_captures(captures: Iterable[Any] | Mapping[str, Any]) -> Mapping[str, Any]:
  """Numbers them, unless they have names."""
  if not isinstance(captures, Mapping):
    captures = {f"capture {n}": own for n, own in enumerate(captures, 1)}
  if not captures:
    raise WipidError("Enrolling needs one or more captures.")
  return captures


def offer_each(
  offer: Callable[[str, Any], Offered], captures: Mapping[str, Any]
) -> list[Offered]:
  """`offer` of each capture's name and content. A refusal names every bad one."""
  offered, problems = [], []
  for name, capture in captures.items():
    try:
      offered.append(offer(name, capture))
    except WipidError as error:
      problems.append(str(error))
  refuse_any(problems)
  return offered


def refuse_any(problems: Sequence[str]) -> None:
  if problems:
    raise WipidError("\n".join([*problems, "Nothing was enrolled."]))


def admit(
  gallery: Gallery,
  name: str | None,
  offered: Sequence[Offered],
  sender: str | None = None,
) -> Gallery:
  """The gallery with those captures that are new to it, as one enrolment."""
  name = gallery.spelling(name)
  new: list[Offered] = []
  problems = []
  for capture in offered:
    owners = [
      each.name for each in gallery.enrolments if _shares(capture.hashes, each.hashes)
    ]
    if others := [owner for owner in owners if owner != name]:
      problems.append(
        f"{capture.name} is already enrolled as {describe_entry(others[0])}. Leave it "
        "out, or undo that enrolment first: see `wipid people`."
      )
    if not (owners or any(_shares(capture.hashes, each.sample) for each in new)):
      new.append(capture)
  refuse_any(problems)
  if not new:
    return gallery
  return gallery.with_windows(
    name,
    np.concatenate([capture.embeddings for capture in new]),
    files=tuple(capture.name for capture in new),
    hashes=np.concatenate([capture.sample for capture in new]),
    sender=sender,
  )


def _shares(hashes: np.ndarray, sample: np.ndarray) -> bool:
  """Whether any of `sample` is among the sorted `hashes`."""
  return bool(seen.among(sample, hashes).any())
