"""Cuts a long log into visits, by the rules that `live` follows."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.base.prefetch import read_ahead
from wipid_jax.capture import Capture
from wipid_jax.capture.inspection.signal import find_changing, measure_profile
from wipid_jax.identity.identifier import Identifier
from wipid_jax.identity.matching import Matcher
from wipid_jax.inference.streaming import NO_SIGNAL, OTHER_RATE, Account
from wipid_jax.live.sources.readers import Origin
from wipid_jax.live.tracking.events import Presence, Stay
from wipid_jax.live.tracking.followed_sender import FollowedSender
from wipid_jax.live.tracking.windower import Window, Windower

_PACKETS_AT_ONCE = 2048


def timeline(
  identifier: Identifier, matcher: Matcher, pieces: Iterable[Capture], name: str
) -> tuple[list[Stay], Account]:
  """The visits in one capture's pieces, in seconds since its first packet.

  A change is dated back to the first window that showed it. A pause ends a visit.
  """
  stays: list[Stay] = []
  account = Account(identifier.requirements, pieces, name)
  stretch, agreed, since = None, None, 0.0
  for window, own, shown in _verdicts(identifier, matcher, account, name):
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
    short = WipidError(
      f"{name} has no {identifier.input_shape[2]} packets without a gap, which a "
      "window needs. Capture for longer."
    )
    raise account.explain(account.refusal or short)
  return stays, account


def _verdicts(
  model: Identifier, matcher: Matcher, account: Account, name: str
) -> Iterator[tuple[Window, Presence, Presence]]:
  """Each window with its own verdict and the steady one."""
  sender = FollowedSender(Origin(name), model.requirements.packets_per_window, 0)
  for windows, embeddings, sound in read_ahead(_embed(model, account, name)):
    for window, embedding, is_sound in zip(windows, embeddings, sound, strict=True):
      yield window, *sender.settle(window, embedding, is_sound, matcher)


def _embed(
  model: Identifier, account: Account, name: str
) -> Iterator[tuple[list[Window], np.ndarray, np.ndarray]]:
  """Some windows at a time, their embeddings `[N, D]`, and which hold a signal."""
  requirements = model.requirements
  windower = Windower(requirements.packets_per_window)
  for piece in filter(len, account.read()):
    if piece.rate_hz is None and len(piece) > 1:
      raise WipidError(f"{name} has no clock, so no timeline. Leave out `timeline=`.")
    for first in range(0, len(piece), _PACKETS_AT_ONCE):
      windows = windower.add(piece[first : first + _PACKETS_AT_ONCE])
      if not windows:
        continue
      account.left_out[OTHER_RATE] += len(windows)
      try:
        batch, usual = requirements.stack([each.packets for each in windows], name)
      except WipidError as error:  # A moment that `live` would refuse.
        account.refusal = account.refusal or error
        continue
      sound = find_changing(batch.amplitude) & (measure_profile(batch.amplitude) > 0)
      account.left_out[OTHER_RATE] -= len(sound)
      account.left_out[NO_SIGNAL] += int(np.sum(~sound))
      account.windows += int(sound.sum())
      yield list(itertools.compress(windows, usual)), model.embed(batch), sound
