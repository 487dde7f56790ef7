"""The demo: a user's commands in order, on simulated logs."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from wipid_jax.base import storage
from wipid_jax.capture.radios.intel.records import HEADER
from wipid_jax.data.simulate import RATE_HZ, person_name, simulate_log
from wipid_jax.live.sources.address import Address

PEOPLE, RECORDINGS, _WINDOW = 10, 30, 100
_KNOWN = 2  # Who is in the held-out log.
_VISITORS = (_KNOWN, PEOPLE, 3)  # The second is the stranger.
_VISIT_PACKETS, _STANCE_PACKETS = 2000, 400


class Step(NamedTuple):
  """A `wipid` command. It need not run again once its `result` is there."""

  purpose: str
  command: list[str]
  result: Path | None = None


def new_logs(folder: Path) -> tuple[Path, Path]:
  """Where the logs of a known person and of a stranger lie that training never sees."""
  return folder / "new" / f"{person_name(_KNOWN)}.dat", folder / "new" / "stranger.dat"


def steps(folder: Path) -> list[Step]:
  """Makes `folder`, unless an earlier demo did, and returns what to run in it."""
  known, stranger = new_logs(folder)
  if not stranger.exists():
    with storage.atomic_folder(folder) as draft:
      for path, person in zip(new_logs(draft), (_KNOWN, PEOPLE), strict=True):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(simulate_log(person, recording=RECORDINGS))
  logs, data, run = folder / "logs", folder / "data", f"--workdir={folder / 'run'}"
  sizes = [f"--people={PEOPLE}", "--sessions=1", f"--recordings={RECORDINGS}"]
  sizes.append(f"--packets={2 * _WINDOW}")
  convert = ["convert", str(logs), f"--out={data}", f"--window={_WINDOW}"]
  recipe = ["--config=small", "--config.train.epochs=10"]
  return [
    Step("Simulate Intel 5300 logs", ["simulate", f"--out={logs}", *sizes], logs),
    Step("Turn them into a dataset", convert, data),
    Step("Train", ["train", f"--data={data}", run, *recipe]),
    Step("Score the held-out recordings", ["evaluate", run]),
    Step(
      f"Ask about new logs of {person_name(_KNOWN)} and of a stranger",
      ["predict", run, str(known), str(stranger)],
    ),
  ]


def live_steps(folder: Path, port: int) -> tuple[Step, Step]:
  """A replay of simulated visits, and the listener to run beside it."""
  visits = folder / "new" / "visits.dat"
  if not visits.exists():
    with storage.atomic_file(visits) as file:
      file.write(_visits())
  probe, address = Address("tcp", "127.0.0.1", 0).listen("--source")
  probe.close()
  order = ", ".join(person_name(v) if v < PEOPLE else "a stranger" for v in _VISITORS)
  listen = [f"--workdir={folder / 'run'}", f"--source={address}", f"--port={port}"]
  return (
    Step(
      f"Play simulated visits of {_VISIT_PACKETS // RATE_HZ} s each: {order}",
      ["replay", str(visits), f"--to={address}", "--loop", "--wait=120"],
    ),
    Step("Name them live", ["live", *listen, "--title=Simulated data"]),
  )


def _visits() -> bytes:
  """One log in which each visitor follows the last, and shifts now and then."""
  log = bytearray().join(
    simulate_log(person, recording=2 * RECORDINGS + stance, packets=_STANCE_PACKETS)
    for person in _VISITORS
    for stance in range(_VISIT_PACKETS // _STANCE_PACKETS)
  )
  packets = len(_VISITORS) * _VISIT_PACKETS
  headers = np.ndarray(packets, HEADER, log, strides=len(log) // packets)
  headers["timestamp"] = np.arange(packets) * 1_000_000 // RATE_HZ
  return bytes(log)
