"""Holds back SIGTERM, by which a cluster preempts a job, until a checkpoint is made."""

import signal
import threading
from typing import Self


class Preemption:
  """While it is entered, a Python handler of SIGTERM runs only in `pass_on`.

  The command line has such a handler. A program without one is left as it is.
  """

  def __enter__(self) -> Self:
    self.has_arrived = False
    handler = signal.getsignal(signal.SIGTERM)
    is_main = threading.current_thread() is threading.main_thread()
    self._handler = handler if callable(handler) and is_main else None
    if self._handler:
      signal.signal(signal.SIGTERM, self._note)
    return self

  def _note(self, *_: object) -> None:
    self.has_arrived = True

  def pass_on(self) -> None:
    self.has_arrived = False
    if self._handler:
      self._handler(signal.SIGTERM, None)

  def __exit__(self, *_: object) -> None:
    if self._handler:
      signal.signal(signal.SIGTERM, self._handler)
    if self.has_arrived:
      self.pass_on()
