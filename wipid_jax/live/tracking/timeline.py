"""Cuts a long log into visits, by the rules that `live` follows."""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.batch import Batch
from wipid_jax.capture import Capture
from wipid_jax.identity.identifier import Identifier
from wipid_jax.identity.judging import judge_windows
from wipid_jax.identity.matching import Matcher
from wipid_jax.live.sources.readers import Origin
from wipid_jax.live.tracking.events import Presence, Stay
from wipid_jax.live.tracking.followed_sender import FollowedSender
from wipid_jax.live.tracking.windower import Window

_PACKETS_AT_ONCE = 2048


def timeline(
  identifier: Identifier, matcher: Matcher, pieces: Iterable[Capture], name: str
) -> list[Stay]:
  """The visits in one capture's pieces, in seconds since its first packet.

  A change is dated back to the first window that showed it. A pause ends a visit.
  """
  stays: list[Stay] = []
  stretch, agreed, since = None, None, 0.0
  for window, own, shown in _verdicts(identifier, matcher, pieces, name):
    first, last = (float(window.packets.time[end]) for end in (0, -1))
    if window.stretch != stretch:
      stretch, agreed, since, opening = window.stretch, own, first, len(stays)
      stays.append(Stay(shown, first, last))
    elif own != agreed:
      agreed, since = own, (first + last) / 2
    if shown != stays[-1].presence:
      start = max(since if own == shown else (first + last) / 2, stays[-1].start)
      stays[-1] = dataclasses.replace(stays[-1], end=start)
      # What lasts less than a window is only the passage from one to the next.
      if start - stays[-1].start < last - first:
        start = stays.pop().start
      if len(stays) == opening or stays[-1].presence != shown:
        stays.append(Stay(shown, start, last))
    stays[-1] = dataclasses.replace(stays[-1], end=last)
  if not stays:
    raise WipidError(
      f"{name} has no {identifier.input_shape[2]} packets without a gap, which a "
      "window needs. Capture for longer."
    )
  return stays


def _verdicts(
  identifier: Identifier, matcher: Matcher, pieces: Iterable[Capture], name: str
) -> Iterator[tuple[Window, Presence, Presence]]:
  """Each window with its own verdict and the steady one."""
  sender = FollowedSender(Origin(name), identifier.requirements.packets_per_window, 0)
  checked = False
  for piece in filter(len, pieces):
    if not checked:
      identifier.requirements.check(piece, name)
      checked = True
    if piece.rate_hz is None and len(piece) > 1:
      raise WipidError(
        f"{name} has no clock, so it has no timeline. Leave out `timeline=`."
      )
    for first in range(0, len(piece), _PACKETS_AT_ONCE):
      windows, cuts = [], []
      for window in sender.windower.add(piece[first : first + _PACKETS_AT_ONCE]):
        try:
          cuts.append(identifier.windows(window.packets, name))
        except WipidError:  # A moment at another rate, as `live` would refuse it.
          continue
        windows.append(window)
      if not windows:
        continue
      fields = zip(*map(identifier.requirements.as_batch, cuts), strict=True)
      joined = (None if each[0] is None else np.concatenate(each) for each in fields)
      embeddings = identifier.embed(Batch(*joined))
      for window, cut, embedding in zip(windows, cuts, embeddings, strict=True):
        answer = judge_windows(identifier, cut, embedding[None], matcher)
        shown = sender.settle(window, embedding, answer, matcher)
        yield window, Presence.from_answer(answer), shown
