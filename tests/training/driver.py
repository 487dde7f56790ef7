"""Runs `wipid` commands in one process: python -m tests.training.driver JSON [SIGNAL].

With a signal, the process sends it to itself in the third epoch.
"""

import json
import signal
import sys
import time
from pathlib import Path

from wipid_jax.cli import main
from wipid_jax.training.monitor import Monitor


def interrupting(workdir, number):
  """An `end_epoch` that raises the signal once there is a checkpoint to resume."""
  end_epoch = Monitor.end_epoch

  def interrupt(monitor, row):
    end_epoch(monitor, row)
    if row["epoch"] == 3:
      while not any(path.name.isdigit() for path in workdir.glob("checkpoints/*")):
        time.sleep(0.02)
      signal.raise_signal(number)

  return interrupt


if __name__ == "__main__":
  commands = json.loads(sys.argv[1])
  if len(sys.argv) > 2:
    # A shell starts background jobs with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    [folder] = [a.split("=", 1)[1] for a in commands[0] if a.startswith("--workdir=")]
    Monitor.end_epoch = interrupting(Path(folder), signal.Signals[sys.argv[2]])
  for command in commands:
    if status := main.run(command):
      sys.exit(status)
