"""Runs `wipid` commands in one process: python -m tests.training.driver JSON [SIGNAL].

With a signal, the process sends it to itself in the third epoch.
"""

import json
import os
import runpy
import signal
import socket
import sys
import time
from pathlib import Path

from tests.runs import finish, python
from wipid_jax.cli import main
from wipid_jax.training.monitor import Monitor


def drive(commands, *signal_name, **environment):
  environment = os.environ | environment
  return python("-m", __name__, json.dumps(commands), *signal_name, env=environment)


def drive_two_hosts(commands, *signal_name):
  """Over loopback. Any signal reaches the second alone."""
  with socket.create_server(("127.0.0.1", 0)) as free:
    joining = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--processes=2"]
  lead, other = (
    [[*command, *joining, f"--process_id={number}"] for command in commands]
    for number in range(2)
  )
  return finish(drive(lead), drive(other, *signal_name))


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
  for command in commands[:-1]:
    sys.argv[1:] = command
    if status := main.main():
      sys.exit(status)
  sys.argv[1:] = commands[-1]
  runpy.run_module("wipid_jax", run_name="__main__")
