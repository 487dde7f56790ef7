"""Run everything on simulated data: no radio and no download.

Usage: wipid demo [--workdir=DIR] [--live]

It runs the same commands that you would run on your own logs, and prints each.
"""

import subprocess
import sys
from pathlib import Path

from wipid_jax.base.storage import as_path
from wipid_jax.cli import common, demo_steps, live, main
from wipid_jax.cli.flags import Flags


def define(values: Flags) -> None:
  values.add_text("workdir", "A new folder, or that of an earlier demo.", "wipid-demo")
  about = "After training, play simulated visits into the live page until Ctrl-C."
  values.add_switch("live", about)
  live.define_port(values)


def _announce(step: demo_steps.Step, ending: str = "") -> None:
  print(
    f"\n# {step.purpose}\n$ wipid {common.as_typed(step.command)}{ending}", flush=True
  )


def _go_live(folder: Path, port: int) -> int:
  replay, listen = demo_steps.live_steps(folder, port)
  _announce(replay, " &")
  # Ctrl-C and the listener's end would each make it complain.
  command = [sys.executable, "-m", "wipid_jax", *replay.command]
  with subprocess.Popen(command, stderr=subprocess.DEVNULL) as player:
    try:
      _announce(listen)
      return main.run(listen.command)
    finally:
      player.terminate()


def run(values: Flags) -> int:
  print("This demo's data is simulated. It shows the tool, not its accuracy on people.")
  folder = as_path(values.workdir)
  for step in demo_steps.steps(folder):
    _announce(step)
    if step.result and step.result.exists():
      print(f"{step.result} is already there.")
    elif status := main.run(step.command):
      return status
  if values.live and (status := _go_live(folder, values.port)):
    return status
  print("\nAll of that was simulated. The README shows how to use your own logs.")
  return 0
