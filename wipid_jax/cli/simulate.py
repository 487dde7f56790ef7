"""Write simulated Intel 5300 logs, as <person>/<session>/<recording>.dat.

Usage: wipid simulate --out=DIR

They exercise the tools. A score on them says nothing about real people.
"""

from collections.abc import Sequence

from absl import flags

from wipid_jax.base.wording import counted
from wipid_jax.data import simulate


def define(values: flags.FlagValues) -> None:
  flags.DEFINE_string("out", None, "A new folder.", flag_values=values, required=True)
  for name, default, about in (
    ("people", 8, "How many people."),
    ("sessions", 2, "Sessions a person; the room drifts between them."),
    ("recordings", 10, "Recordings a session; the stance changes between them."),
    ("packets", 1000, f"Packets a recording, at {simulate.RATE_HZ} a second."),
    ("seed", 0, "Chooses the room and the people."),
  ):
    flags.DEFINE_integer(name, default, about, flag_values=values)


def run(values: flags.FlagValues, paths: Sequence[str]) -> None:
  sizes = values.people, values.sessions, values.recordings
  simulate.simulate(values.out, *sizes, seed=values.seed, packets=values.packets)
  logs = counted(values.people * values.sessions * values.recordings, "simulated log")
  print(
    f"Wrote {logs} of {counted(values.people, 'person', 'people')} to {values.out}."
  )
