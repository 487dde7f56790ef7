"""Times whole commands against another release, in turns.

    python -m tools.benchmark_release --wiper=wiper81/data --release=OTHER/bin/wipid

Each side converts Wi-PER81, trains `default` on it with an empty cache of compiled
programs, answers for one of its files, and evaluates. It then enrols and answers with
a gallery alone. Last comes the memory for a long Intel log.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from absl import app, flags

from tools import timing
from wipid_jax.data.simulate import simulate_log

WIPER = flags.DEFINE_string("wiper", None, "The folder of Wi-PER81's files.")
RELEASE = flags.DEFINE_string("release", None, "The other release's `wipid`.")
LONG_MB = flags.DEFINE_integer("long_mb", 215, "The size of the long log.", 1)


def captures():
  """Wi-PER81's files, of which each person has two in a row."""
  return sorted(Path(WIPER.value).resolve().glob("*.csv"))


class Side:
  """One release, in a folder of its own."""

  def __init__(self, command, folder):
    self.command, self.folder = command, Path(folder)
    self.folder.mkdir()

  def run(self, *arguments):
    """Returns the command's peak resident memory in MB."""
    process = subprocess.Popen(
      [*self.command, *map(str, arguments)],
      cwd=self.folder,
      env=os.environ | {"XDG_CACHE_HOME": str(self.folder / "cache")},
      stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
      sys.exit(f"{process.args} failed.")
    return usage.ru_maxrss / 1e3  # Linux counts kB.

  def convert(self):
    shutil.rmtree(self.folder / "data", ignore_errors=True)
    self.run("convert", Path(WIPER.value).resolve(), "--layout=wiper81", "--out=data")

  def train(self):
    for name in ("run", "cache"):
      shutil.rmtree(self.folder / name, ignore_errors=True)
    self.run("train", "--data=data", "--workdir=run")

  def predict(self):
    self.run("predict", "--workdir=run", captures()[0])

  def evaluate(self):
    self.run("evaluate", "--workdir=run")

  def enroll(self):
    """Starts a gallery of two people."""
    (self.folder / "gallery").unlink(missing_ok=True)
    for person, capture in enumerate(captures()[:4:2]):
      self.run("enroll", "--gallery=gallery", f"--person={person}", capture)

  def predict_by_gallery(self):
    self.run("predict", "--gallery=gallery", captures()[1])

  def memory(self, log):
    self.run("simulate", "--out=logs", "--people=2", "--sessions=1", "--recordings=5")
    self.run("convert", "logs", "--out=intel")
    quick = "--config.train.epochs=1"
    self.run("train", "--data=intel", "--workdir=intel-run", quick)
    self.run("predict", "--workdir=intel-run", next(self.folder.glob("logs/*/*/*.dat")))
    return self.run("predict", "--workdir=intel-run", log)


def report(work, theirs, ours):
  print(f"| {work} | {theirs:.1f} | {ours:.1f} | {theirs / ours:.2f}x |", flush=True)


def main(_):
  with tempfile.TemporaryDirectory() as folder:
    sides = (
      Side([Path(RELEASE.value).absolute()], Path(folder, "theirs")),
      Side([sys.executable, "-m", "wipid_jax"], Path(folder, "ours")),
    )

    def in_turns(method, rounds):
      times = timing.in_turns({side: getattr(side, method) for side in sides}, rounds)
      return [each.median for each in times.values()]

    print("| Work | The other release | This one | Ratio |\n|---|---|---|---|")
    report("`convert`, s", *in_turns("convert", 3))
    report("`train`, s", *in_turns("train", 3))
    report("`predict`, second start, s", *in_turns("predict", 3))
    report("`evaluate`, second start, s", *in_turns("evaluate", 1))
    report("Two `enroll` without a run, s", *in_turns("enroll", 3))
    report("`predict` without a run, s", *in_turns("predict_by_gallery", 3))
    piece = simulate_log(0, packets=5000)
    with (log := Path(folder, "long.dat")).open("wb") as file:
      file.writelines([piece] * (LONG_MB.value * 10**6 // len(piece)))
    report(f"`predict` on {LONG_MB.value} MB, MB", *(s.memory(log) for s in sides))


if __name__ == "__main__":
  flags.mark_flags_as_required(["wiper", "release"])
  app.run(main)
