"""Play recorded logs at their own pace into `wipid live`, with no radio.

Usage: wipid replay FILE... --to=FILE|tcp://HOST:PORT|udp://HOST:PORT|- [--speed=X]
"""

import itertools
import sys

from wipid_jax.base.storage import as_path
from wipid_jax.base.wording import printable
from wipid_jax.cli import common
from wipid_jax.cli.flags import Flags
from wipid_jax.live import replay


def define(values: Flags) -> None:
  about = "Where to send the packets: the --source of `wipid live`, or - to print them."
  values.add_text("to", about, required=True)
  about = "How many times faster to play the log. The packets keep their timestamps."
  values.add_number("speed", about, 1, 0.001)
  about = "How many packets to send a second, if the log has no clock."
  values.add_number("rate", about, 100, 0.001)
  values.add_number("wait", "How many seconds to wait for a listener.", 15, 0, 86_400)
  values.add_switch("loop", "Start again at the end, until you press Ctrl-C.")
  values.add_switch("overwrite", "If the --to file exists, empty it first.")
  common.define_reading(values)


def run(values: Flags, paths: list[str]) -> None:
  logs = [replay.Log.open(as_path(path), common.reading(values)) for path in paths]
  for log in logs:
    pace = f"{values.speed * (log.rate_hz or values.rate):,.0f} packets/s"
    why = "" if log.rate_hz else ", since it has no clock (see --rate)"
    print(printable(f"Playing {log.path} at {pace}{why}."), file=sys.stderr)
  with replay.open_target(
    values.to, logs, wait_s=values.wait, overwrite=values.overwrite
  ) as send:
    for log in itertools.cycle(logs) if values.loop else logs:
      replay.play(log.pieces(values.rate), send, values.speed)
