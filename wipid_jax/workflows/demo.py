"""The demo: a user's commands in order, on simulated logs."""

from pathlib import Path
from typing import NamedTuple

from wipid_jax import storage
from wipid_jax.data.simulate import person_name, simulate_log

PEOPLE, RECORDINGS = 10, 15
_KNOWN = 2  # Who is in the held-out log.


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
  recipe = ["--config=small", "--config.train.epochs=10"]
  return [
    Step("Simulate Intel 5300 logs", ["simulate", f"--out={logs}", *sizes], logs),
    Step("Turn them into a dataset", ["convert", str(logs), f"--out={data}"], data),
    Step("Train", ["train", f"--data={data}", run, *recipe]),
    Step("Score the held-out recordings", ["evaluate", run]),
    Step(
      f"Ask about new logs of {person_name(_KNOWN)} and of a stranger",
      ["predict", run, str(known), str(stranger)],
    ),
  ]
