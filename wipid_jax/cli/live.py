"""Name the person as packets arrive, on a page and in the terminal.

Usage: wipid live --workdir=RUN [--gallery=G] [--port=N] [--json]
                  --source=FILE|tcp://HOST:PORT|udp://HOST:PORT|-

Ctrl-C ends it. With no radio, feed it from `wipid replay`.
"""

import contextlib
import gc
import json
import signal
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from absl import flags

from wipid_jax.cli import common, predict
from wipid_jax.errors import WipidError
from wipid_jax.live.address import Address
from wipid_jax.live.events import Decision, Event, Notice, State, Verdict
from wipid_jax.live.sources import open_source
from wipid_jax.wording import as_flags, counted, printable

if TYPE_CHECKING:
  from wipid_jax.live.tracker import Tracker

DEFAULT_PORT = 8765


def define(values: flags.FlagValues) -> None:
  common.define_matching(values)
  flags.DEFINE_string(
    "source",
    None,
    "A log that is being written, an address to listen on, or - for standard input.",
    required=True,
    flag_values=values,
  )
  for name, default, about in (
    ("host", "127.0.0.1", "The page's address. Off loopback, it needs a token."),
    ("token", None, "The page's token, in place of a random one."),
    ("title", None, "A line for the top of the page."),
  ):
    flags.DEFINE_string(name, default, about, flag_values=values)
  define_port(values)
  flags.DEFINE_float(
    "silence", 3, "Seconds without a packet that mean no signal.", flag_values=values
  )
  for name, on, about in (
    ("page", True, "Serve the page; --nopage does not."),
    ("json", False, "Print a line of JSON for each decision."),
    ("closed_set", False, "Always name the nearest person."),
    ("every_window", False, "For recorded input: skip no window, however late."),
  ):
    flags.DEFINE_bool(name, on, about, flag_values=values)
  common.define_reading(values)


def define_port(values: flags.FlagValues) -> None:
  about = "The live page's port; 0 takes any free one."
  flags.DEFINE_integer("port", DEFAULT_PORT, about, 0, 65535, flag_values=values)


def _tell(text: str) -> None:
  print(printable(as_flags(text)), file=sys.stderr, flush=True)


def _describe(decision: Decision) -> str:
  shown, own = decision.shown, predict.describe(decision.answer)
  line = f"{own.replace(', 1 window)', ')')}, {decision.latency_ms:.0f} ms"
  if shown != Verdict.of(decision.answer):
    line = f"{printable(shown.person or shown.state)}, though this window says {line}"
  return f"{line}, {decision.skipped} skipped" if decision.skipped else line


class _Printer:
  """Decisions and their ends go to standard output, and the rest to standard error."""

  def __init__(self, *, as_json: bool) -> None:
    self._as_json = as_json
    self._decided = False

  def __call__(self, event: Event) -> None:
    if isinstance(event, Notice):
      _tell(event.text)
      return
    clock = time.strftime("%H:%M:%S", time.localtime(event.time))
    if isinstance(event, Decision):
      line, matters = f"{clock}  {_describe(event)}", True
    else:
      line = printable(f"{clock}  {event.state}: {as_flags(event.reason)}")
      matters = self._decided or event.state == State.REFUSED
      if self._as_json or not matters:
        _tell(line)
    if matters:
      print(json.dumps(event.to_json()) if self._as_json else line, flush=True)
    self._decided = isinstance(event, Decision)


def run(values: flags.FlagValues, paths: Sequence[str]) -> None:
  Address.parse(values.source, "--source")  # A typo need not wait for the model.
  if not values.silence > 0:
    raise WipidError(f"--silence is {values.silence:g}. Use more than 0 seconds.")
  identifier = common.load_run(values)
  from wipid_jax.live.roster import Roster
  from wipid_jax.live.tracker import Tracker

  roster = Roster(
    identifier, values.gallery, values.false_accept_rate, closed_set=values.closed_set
  )
  tracker = Tracker(
    identifier,
    roster,
    _Printer(as_json=values.json),
    common.reading(values),
    silence_s=values.silence,
    every_window=values.every_window,
  )
  try:
    _serve(values, tracker, roster.matcher.caveat)
  except KeyboardInterrupt:  # The usual way to end it.
    print(file=sys.stderr)
  else:
    if not tracker.decisions:
      raise WipidError(
        "The input ended without a window that the model could judge. "
        "`wipid inspect` on a saved copy may tell why."
      )
  made, skipped = counted(tracker.decisions, "decision"), tracker.skipped
  _tell(f"Made {made}, and skipped {counted(skipped, 'window')}.")


def _serve(values: flags.FlagValues, tracker: "Tracker", caveat: str | None) -> None:
  from wipid_jax.live.page import Page

  with contextlib.ExitStack() as stack:
    # A service manager sends SIGTERM, and a script's background jobs ignore SIGINT.
    for number in (signal.SIGINT, signal.SIGTERM):
      before = signal.signal(number, signal.default_int_handler)
      stack.callback(signal.signal, number, before)
    source = stack.enter_context(contextlib.closing(open_source(values.source)))
    if caveat:
      _tell(f"Note: {caveat}")
    if values.page:
      page = Page(
        lambda: tracker.view,
        values.host,
        values.port,
        token=values.token,
        title=values.title or source.name,
      )
      _tell(f"The page is at {stack.enter_context(page).url}")
    # A full collection over all that JAX has loaded would delay a decision by 0.1 s.
    gc.freeze()
    stack.callback(gc.unfreeze)
    _tell(f"Listening to {source.name} (Ctrl-C ends it)")
    tracker.follow(source)
