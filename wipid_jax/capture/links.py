"""Keeps one link of a stream that mixes several, since each has its own channel."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, SupportsInt

import natsort
import numpy as np

from wipid_jax.base.wording import name_some, printable
from wipid_jax.capture.decoder import EVERY, Decoder, ReadOptions
from wipid_jax.capture.packets import Capture, Tally

OTHER_SENDERS, OTHER_LINKS = "from other transmitters", "of other links"


@dataclasses.dataclass
class Choice:
  """One of the names that packets carry. The first packets settle it.

  Attributes:
    what: What the names stand for, in the plural.
    option: That with which a user chooses.
    kept: The user's choice, or else None until there are packets.
    usual: What earlier captures had. One of these is preferred.
  """

  what: str
  option: str
  kept: str | None
  usual: Collection[str]

  def __post_init__(self) -> None:
    self._is_given, self._mix = self.kept is not None, ""

  def keep(self, labels: np.ndarray, name: Callable[[Any], str] = str) -> np.ndarray:
    """A mask `[P]` of the packets to keep, from each one's label."""
    if self.kept == EVERY or not len(labels):
      return np.ones(len(labels), bool)
    distinct, row, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    counts = dict(zip(map(name, distinct), sizes, strict=True))
    if self.kept is None:
      known = {n: count for n, count in counts.items() if n in self.usual} or counts
      # Links that take turns must not swap from file to file for one packet more.
      most = max(known.values())
      self.kept = natsort.natsorted(n for n in known if known[n] >= 0.75 * most)[0]
    others = sorted(counts.keys() - {self.kept}, key=lambda n: (-counts[n], n))
    if others and not (self._mix or self._is_given):
      self._mix = (
        f"It mixes several {self.what}. Only {self.kept} was kept, and not "
        f"{name_some(others, 6)}. Choose another with `{self.option}={others[0]}`."
      )
    return np.array([n == self.kept for n in counts])[row]

  def mark(self, capture: Capture) -> Capture:
    """With what was kept, and the notes on that."""
    if self.kept is None or self.kept in capture.link:
      return capture
    notes = [self._mix] if self._mix else []
    if self.usual and not self._is_given and self.kept not in self.usual:
      notes.append(
        f"Its {self.option} is {self.kept}, unlike that of earlier captures. If that "
        "is another radio, its channel differs whoever stands there."
      )
    return dataclasses.replace(
      capture,
      link=(*capture.link, self.kept),
      notes=(*capture.notes, *map(printable, notes)),
    )


def format_address(address: SupportsInt) -> str:
  return int(address).to_bytes(6).hex(":")


def _keep_sender(choice: Choice, capture: Capture) -> Capture:
  if capture.sender is None:
    if choice.kept in (None, EVERY) or not len(capture):
      return capture
    note = "It names no transmitter by a MAC address, so `sender=` leaves nothing out."
    return dataclasses.replace(capture, notes=(*capture.notes, note))
  is_kept = choice.keep(capture.sender, format_address)
  if not is_kept.all():
    skipped = Tally(capture.skipped)
    skipped.add(OTHER_SENDERS, np.sum(~is_kept))
    capture = dataclasses.replace(capture[is_kept], skipped=skipped)
  return choice.mark(capture)


def keep_one_sender(
  pieces: Iterable[Capture], options: ReadOptions
) -> Iterator[Capture]:
  """For pieces that may have been read with no model in mind."""
  choice = Choice("transmitters", "sender", None, options.usual_links)
  for piece in pieces:
    is_meant = EVERY in (options.sender, *piece.link)
    yield piece if is_meant else _keep_sender(choice, piece)


class OneSender(Decoder):
  """Keeps the packets of one transmitter, where the format names it."""

  def __init__(self, decoder: Decoder, options: ReadOptions) -> None:
    given = options.sender and options.sender.lower()
    self._decoder = decoder
    self._choice = Choice("transmitters", "sender", given, options.usual_links)

  def decode(self, chunk: bytes, *, final: bool) -> Capture:
    return _keep_sender(self._choice, self._decoder.decode(chunk, final=final))
