"""What `wipid live` prints."""

import collections
import functools
import json
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TextIO

from wipid_jax.base.wording import as_flags, printable
from wipid_jax.cli import predict
from wipid_jax.live.tracking.events import Decision, Event, Notice, Presence, State

_MOST_LINES = 10_000


def _describe(decision: Decision) -> str:
  shown, own = decision.shown, predict.describe(decision.answer)
  line = f"{own.replace(', 1 window)', ')')}, {decision.latency_ms:.0f} ms"
  if shown != Presence.from_answer(decision.answer):
    line = f"{printable(shown.person or shown.state)}, though this window says {line}"
  return f"{line}, {decision.skipped} skipped" if decision.skipped else line


class Printer:
  """Decisions and their ends go to standard output, and the rest to standard error.

  Within a `with` block a thread writes, so that a paused terminal holds up no decision.
  Only so many lines wait for it.
  """

  def __init__(self, *, as_json: bool) -> None:
    self._as_json, self._decided = as_json, False
    self._writer: ThreadPoolExecutor | None = None
    self._waiting = collections.deque[Future]()

  def __enter__(self) -> Self:
    self._writer = ThreadPoolExecutor(1)
    return self

  def __exit__(self, *_: object) -> None:
    assert self._writer
    self._writer.shutdown()
    self._writer = None

  def __call__(self, event: Event) -> None:
    if isinstance(event, Notice):
      self.tell(event.text)
      return
    clock = time.strftime("%H:%M:%S", time.localtime(event.time))
    if isinstance(event, Decision):
      line, matters = f"{clock}  {_describe(event)}", True
    else:
      line = printable(f"{clock}  {event.state}: {as_flags(event.reason)}")
      matters = self._decided or event.state == State.REFUSED
      if self._as_json or not matters:
        self.tell(line)
    if matters:
      self._print(json.dumps(event.to_json()) if self._as_json else line, sys.stdout)
    self._decided = isinstance(event, Decision)

  def tell(self, text: str) -> None:
    self._print(printable(as_flags(text)), sys.stderr)

  def _print(self, line: str, file: TextIO) -> None:
    while self._waiting and self._waiting[0].done():
      self._waiting.popleft().result()  # Here its error can end the command.
    write = functools.partial(print, line, file=file, flush=True)
    if not self._writer:
      write()
    elif len(self._waiting) < _MOST_LINES:
      self._waiting.append(self._writer.submit(write))
