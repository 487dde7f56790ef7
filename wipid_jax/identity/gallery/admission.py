"""The way into a gallery. It keeps out bad captures, and one capture twice.

Axes: N windows, D embedding, H hashes.
"""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.base.wording import describe_entry
from wipid_jax.batch import Batch
from wipid_jax.capture import Capture, CaptureFile
from wipid_jax.capture.decoder import OtherField
from wipid_jax.data import seen
from wipid_jax.identity.gallery.enrolment import number_sessions
from wipid_jax.identity.gallery.gallery import Gallery


class Offered(NamedTuple):
  """A capture to enrol.

  Attributes:
    name: What to call it.
    embeddings: `[N, D]`.
    hashes: Of all its packets, sorted, `[H]`.
    sample: Those of them that a gallery keeps.
    link: As in `Capture`.
    recorded: The Unix time of its first packet, if it has a date.
  """

  name: str
  embeddings: np.ndarray
  hashes: np.ndarray
  sample: np.ndarray
  link: tuple[str, ...]
  recorded: float | None


def name_captures(captures: Any) -> Mapping[str, Any]:
  """One capture or several, numbered unless they have names."""
  if is_windows(captures) or isinstance(captures, Capture | str):
    captures = [captures]
  if not isinstance(captures, Mapping):
    captures = {f"capture {n}": own for n, own in enumerate(captures, 1)}
  if not captures or any(isinstance(own, str | Path) for own in captures.values()):
    raise WipidError("Enrolling needs one or more captures, as `read_capture` gives.")
  return captures


def is_windows(value: Any) -> bool:
  return isinstance(value, Batch) or getattr(value, "ndim", None) == 4


def refuse_any(problems: Sequence[str]) -> None:
  if problems:
    raise WipidError("\n".join([*problems, "Nothing was enrolled."]))


def admit(
  gallery: Gallery,
  name: str | None,
  captures: Mapping[str, Any],
  offer: Callable[[str, Any], Offered],
  sender: str | None = None,
) -> Gallery:
  """The gallery with those captures that are new to it: an enrolment for each session.

  Args:
    gallery: Of the model whose `offer` it is.
    name: None is the empty room.
    captures: By name. A refusal names every bad one.
    offer: Embeds a capture, given its name and content.
    sender: The transmitter that was picked from them, if any.
  """
  name = gallery.spelling(name)
  new: list[Offered] = []
  problems, unlike = [], []
  for label, content in captures.items():
    tell = content.tell if isinstance(content, CaptureFile) else warnings.warn
    try:
      capture = offer(label, content)
    except OtherField as error:  # A router changes its ways, which is nobody's mistake.
      unlike.append(str(error))
      tell(f"{error} It is passed over.")
      continue
    except WipidError as error:
      problems.append(str(error))
      continue
    owners = [
      each.name for each in gallery.enrolments if _shares(capture.hashes, each.hashes)
    ]
    if others := [owner for owner in owners if owner != name]:
      problems.append(
        f"{capture.name} is already enrolled as {describe_entry(others[0])}. Leave it "
        "out, or undo that enrolment first: see `wipid people`."
      )
    elif not (owners or any(_shares(capture.hashes, each.sample) for each in new)):
      new.append(capture)
    elif isinstance(content, CaptureFile):
      tell(f"Passed over {label}, which {describe_entry(name)} has already.")
  refuse_any(problems if new else problems + unlike)
  now = time.time()
  sessions = number_sessions([capture.recorded or now for capture in new])
  for session in sorted(set(sessions)):
    own = [capture for capture, n in zip(new, sessions, strict=True) if n == session]
    gallery = gallery.with_windows(
      name,
      np.concatenate([capture.embeddings for capture in own]),
      files=tuple(capture.name for capture in own),
      hashes=np.concatenate([capture.sample for capture in own]),
      sender=sender,
      link=own[0].link,
      recorded=own[0].recorded,
    )
  return gallery


def _shares(hashes: np.ndarray, sample: np.ndarray) -> bool:
  """Whether any of `sample` is among the sorted `hashes`."""
  return bool(seen.among(sample, hashes).any())
