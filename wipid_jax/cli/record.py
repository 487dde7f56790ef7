"""Save live packets as a recording of one person, ready for `wipid convert`.

Usage: wipid record --source=SOURCE --out=RECORDINGS --person=NAME [--seconds=N]

It never writes over a file, and Ctrl-C keeps what was recorded.
"""

import contextlib
import datetime
import math
import sys
import time

import tqdm

from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import as_path
from wipid_jax.base.wording import printable
from wipid_jax.capture import stream_capture
from wipid_jax.capture.inspection.survey import Survey
from wipid_jax.cli import common, inspect
from wipid_jax.cli.flags import Flags
from wipid_jax.live.recorder import Recorder, folder_for
from wipid_jax.live.sources.opening import open_source
from wipid_jax.live.sources.readers import PATIENCE_S, Source, describe_lack_of_csi

_COUNTDOWN_S = 3


def define(values: Flags) -> None:
  common.define_source(values)
  about = "The folder of all your recordings. The new one is saved in PERSON/SESSION."
  values.add_text("out", about, required=True)
  values.add_text("person", "The name of the person who is recorded.", required=True)
  about = "The session's name, which is a day or a room. By default it is today's date."
  values.add_text("session", about)
  values.add_number("seconds", "How many seconds to record.", 20)
  about = "How many seconds to wait first, so that the person can step into place."
  about += f" By default it is {_COUNTDOWN_S} in a terminal, and otherwise 0."
  values.add_number("countdown", about, None, 0)
  common.define_checked_window(values)
  common.define_reading(values)


def run(values: Flags) -> None:
  if not 0 < values.seconds < math.inf:
    raise WipidError(f"--seconds is {values.seconds:g}. Use more than 0.")
  session = str(datetime.date.today()) if values.session is None else values.session
  options = common.reading(values)
  recorder = Recorder(folder_for(as_path(values.out), values.person, session), options)
  with (
    contextlib.suppress(KeyboardInterrupt),
    common.stopped_by_signals(),
    contextlib.closing(recorder),
    contextlib.closing(open_source(values.source, values.baud)) as source,
  ):
    print(printable(f"Listening to {source.name} (Ctrl-C ends it)"), file=sys.stderr)
    _record(recorder, source, values)
  if not recorder.path:
    raise WipidError(
      "It ended before any packet with CSI was recorded, so nothing was saved. If none "
      "came, check that the sender runs and, for a serial port, --baud."
    )
  survey = Survey.from_pieces(stream_capture(recorder.path, options))
  print(inspect.as_text(printable(str(recorder.path)), survey, values.window))


def _record(recorder: Recorder, source: Source, values: Flags) -> None:
  usual = _COUNTDOWN_S if sys.stderr.isatty() else 0
  countdown = usual if values.countdown is None else values.countdown
  advice = describe_lack_of_csi(source)
  impatient = time.monotonic() + countdown + PATIENCE_S
  form = "{desc} |{bar}| {n:.0f} of {total:g} s{postfix}"
  with tqdm.tqdm(
    total=values.seconds, bar_format=form, miniters=0, leave=False, disable=None
  ) as bar:
    for wait in recorder.record(source, values.seconds, countdown):
      if advice and not recorder.packets and time.monotonic() > impatient:
        bar.write(printable(f"Note: {advice}"), sys.stderr)
        advice = ""
      doing = "Recording" if recorder.packets else "Waiting for packets"
      bar.desc = f"Starting in {math.ceil(wait)}" if wait else doing
      if recorder.seconds:
        bar.postfix = f"{recorder.packets / recorder.seconds:.0f} packets/s"
      bar.update(min(recorder.seconds, values.seconds) - bar.n)
