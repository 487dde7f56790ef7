"""Name the person as packets arrive, on a page and in the terminal.

Usage: wipid live [--workdir=RUN] [--gallery=G] [--port=N] [--json]
                  --source=FILE|/dev/ttyUSB0|tcp://HOST:PORT|udp://HOST:PORT|-

People can be enrolled on the page. Ctrl-C ends the command. If you have no radio,
`wipid replay` can send it a recorded log.
"""

import contextlib
import sys
from typing import TYPE_CHECKING

from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import as_path
from wipid_jax.base.wording import counted
from wipid_jax.cli import common
from wipid_jax.cli.flags import Flags
from wipid_jax.cli.live_output import Printer
from wipid_jax.live.sources.address import Address
from wipid_jax.live.sources.opening import open_source
from wipid_jax.live.tracking.events import Event
from wipid_jax.live.tracking.visit_log import VisitLog

if TYPE_CHECKING:
  from wipid_jax.live.tracking.tracker import Tracker

DEFAULT_PORT = 8765


def define(values: Flags) -> None:
  common.define_matching(values, needs_run=False)
  common.define_source(values)
  about = "The address on which the page is served. On any but this computer's"
  about += " loopback, viewing the page needs the token in the printed link."
  values.add_text("host", about, "127.0.0.1")
  values.add_text("token", "The page's secret token, in place of a random one.")
  values.add_text("title", "A line for the top of the page, in place of the source.")
  about = "A CSV file that gets a row for each visit. By default no visit is stored."
  values.add_text("visits", about)
  define_port(values)
  about = "After how many seconds without a packet the signal counts as lost."
  about += " By default it is 3, or more at a low packet rate."
  values.add_number("silence", about)
  values.add_switch("page", "Serve the live page, unless you give --nopage.", True)
  values.add_switch("json", "Print a line of JSON for each decision.")
  common.define_closed_set(values)
  about = (
    "Score every window, even if the answers fall behind. It suits recorded input."
  )
  values.add_switch("every_window", about)
  common.define_reading(values)


def define_port(values: Flags) -> None:
  about = "The port of the live page. With 0, any free port is taken."
  values.add_integer("port", about, DEFAULT_PORT, 0, 65535)


def run(values: Flags) -> None:
  Address.parse(values.source, "--source")  # A typo need not wait for the model.
  if values.silence is not None and not values.silence > 0:
    raise WipidError(f"--silence is {values.silence:g}. Use more than 0 seconds.")
  trained = common.load_run(values) if values.workdir else None
  from wipid_jax.live.tracking.tracker import Tracker
  from wipid_jax.live.tracking.watched_gallery import WatchedGallery

  watched = WatchedGallery(
    trained,
    values.gallery,
    values.false_accept_rate,
    closed_set=values.closed_set,
    options=common.reading(values),
  )
  if watched.problem and not values.page:
    raise WipidError(
      f"{values.gallery or 'The gallery'} holds nobody, and --nopage leaves no page to "
      "enrol on. Give --workdir, or a --gallery from `wipid enroll`."
    )
  printer = Printer(as_json=values.json)
  visits = VisitLog(as_path(values.visits)) if values.visits else None

  def report(event: Event) -> None:
    printer(event)
    if visits:
      visits(event)

  tracker = Tracker(
    watched, report, silence_s=values.silence, every_window=values.every_window
  )
  try:
    with contextlib.ExitStack() as stack:
      if visits:
        stack.callback(visits.close)
      if not values.every_window:  # Recorded input can wait for its reader.
        stack.enter_context(printer)
      _serve(values, tracker, printer, stack)
  except KeyboardInterrupt:  # The usual way to end it.
    print(file=sys.stderr)
  else:
    if not tracker.decisions:
      raise WipidError(
        "The input ended before it gave a window that could be scored. To see "
        "why, save the input and run `wipid inspect` on it."
      )
  finally:
    if tracker.left_out:
      common.note(f"Left out {tracker.left_out}.")
  made, skipped = counted(tracker.decisions, "decision"), tracker.skipped
  printer.tell(f"Made {made}, and skipped {counted(skipped, 'window')}.")


def _serve(
  values: Flags, tracker: "Tracker", printer: Printer, stack: contextlib.ExitStack
) -> None:
  from wipid_jax.live.page.server import Page

  stack.enter_context(common.stopped_by_signals())
  source = open_source(values.source, values.baud)
  stack.callback(source.close)
  if caveat := tracker.view.caveat:
    printer.tell(f"Note: {caveat}")
  if tracker.view.is_new:
    kept = f"in {values.gallery or 'memory only, since there is no --gallery'}"
    printer.tell(f"Nobody is enrolled yet. Those enrolled on the page are kept {kept}.")
  if values.page:
    page = Page(
      lambda: tracker.view,
      values.host,
      values.port,
      token=values.token,
      title=values.title or source.name,
      ask=tracker.page_requests.ask,
    )
    printer.tell(f"The page is at {stack.enter_context(page).url}")
  printer.tell(f"Listening to {source.name} (Ctrl-C ends it)")
  tracker.follow(source)
