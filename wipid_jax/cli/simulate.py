"""Write simulated Intel 5300 logs, as PERSON/SESSION/RECORDING.dat.

Usage: wipid simulate --out=DIR

Use them to try the commands. A score on them says nothing about real people.
"""

from wipid_jax.base.wording import counted
from wipid_jax.cli.flags import Flags
from wipid_jax.data import simulate


def define(values: Flags) -> None:
  values.add_text("out", "A new folder for the logs.", required=True)
  values.add_integer("people", "How many people to simulate.", 8)
  about = "How many sessions each person has. The room changes a little between them."
  values.add_integer("sessions", about, 2)
  about = "How many recordings each session has. The stance changes between them."
  values.add_integer("recordings", about, 10)
  about = f"How many packets each recording has, at {simulate.RATE_HZ} a second."
  values.add_integer("packets", about, 1000)
  values.add_integer("seed", "The seed that chooses the room and the people.", 0)


def run(values: Flags) -> None:
  sizes = values.people, values.sessions, values.recordings
  simulate.simulate(values.out, *sizes, seed=values.seed, packets=values.packets)
  logs = counted(values.people * values.sessions * values.recordings, "simulated log")
  people = counted(values.people, "person", "people")
  print(f"Wrote {logs} of {people} to {values.out}.")
