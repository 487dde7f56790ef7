"""Run everything on simulated data: no radio and no download.

Usage: wipid demo [--workdir=DIR]

It runs the same commands that you would run on your own logs, and prints each.
"""

import shlex
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from wipid_jax.cli import main
from wipid_jax.workflows import demo


def define(values: flags.FlagValues) -> None:
  flags.DEFINE_string(
    "workdir", "wipid-demo", "A new folder, or an earlier demo's.", flag_values=values
  )


def run(values: flags.FlagValues, paths: Sequence[str]) -> int:
  print("This demo's data is simulated. It shows the tool, not its accuracy on people.")
  for step in demo.steps(Path(values.workdir)):
    print(f"\n# {step.purpose}\n$ wipid {shlex.join(step.command)}", flush=True)
    if step.result and step.result.exists():
      print(f"{step.result} is already there.")
    elif status := main.run(step.command):
      return status
  print("\nAll of that was simulated. The README shows how to use your own logs.")
  return 0
