"""Checks and times the project on a GPU or TPU, in under 8 minutes, with no download.

    python -m tools.accelerator --out=results.md

Each part is a process of its own, and each line is saved as it comes. So a part that
fails or runs out of time costs no other's results. The status is 1 if one did.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from importlib import metadata
from pathlib import Path

from absl import app, flags

OUT = flags.DEFINE_string("out", None, "A file to add the results to.")
SECONDS = flags.DEFINE_integer("seconds", 470, "For all parts together.", 1)

# A title, a tool, and its weight in sharing out the time that is left.
PARTS = (
  ("Values against the CPU", "check_values", 4),
  ("float32", "benchmark --nocompile --rounds=3", 3),
  ("bfloat16", "benchmark --nocompile --rounds=3 --dtype=bfloat16", 3),
  ("embed of Intel logs", "benchmark_embed --recipe=paper --logs --windows=8192", 2),
  ("The paper's 80 epochs, on simulated data", "benchmark_commands --parts=paper", 5),
  ("bfloat16 against torch.compile", "benchmark --rounds=3 --dtype=bfloat16", 2),
)


def lines_of(command, seconds):
  """What `command` prints. If it does not finish, a `ChildProcessError` says why."""
  deadline = time.monotonic() + seconds
  with tempfile.TemporaryDirectory() as folder:  # A killed part leaves its files.
    process = subprocess.Popen(
      command,
      stdout=subprocess.PIPE,
      text=True,
      env=os.environ | {"TMPDIR": folder, "PYTHONUNBUFFERED": "1"},
      start_new_session=True,
    )

    def kill():
      with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)

    (timer := threading.Timer(seconds, kill)).start()
    with process:
      try:
        yield from process.stdout
        status = process.wait()
      finally:
        timer.cancel()
        kill()
  if status:
    stopped = time.monotonic() >= deadline
    why = (
      f"stopped after {seconds:.0f} s. Allow more --seconds"
      if stopped
      else f"failed with status {status}"
    )
    raise ChildProcessError(f"Not finished: {why}.")


def run(parts, seconds, path):
  """Whether all of `parts`, each a title, a command and a weight, finished."""
  deadline, finished = time.monotonic() + seconds, True
  with Path(path).open("a", buffering=1) as file:

    def save(text):
      for stream in (file, sys.stdout):
        print(text, end="", file=stream, flush=True)

    for index, (title, command, weight) in enumerate(parts):
      share = weight / sum(each for *_, each in parts[index:])
      save(f"\n## {title}\n\n")
      try:
        lines = lines_of(command, share * (deadline - time.monotonic()))
        with contextlib.closing(lines):
          for line in lines:
            save(line)
      except ChildProcessError as error:
        save(f"\n{error}\n")
        finished = False
  return finished


def main(_):
  signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
  with Path(OUT.value).open("a") as file:
    print(f"# {time.strftime('%F %R')}, jax {metadata.version('jax')}", file=file)
  parts = [
    (title, [sys.executable, "-m", *f"tools.{tool}".split()], weight)
    for title, tool, weight in PARTS
  ]
  return int(not run(parts, SECONDS.value, OUT.value))


if __name__ == "__main__":
  flags.mark_flag_as_required("out")
  app.run(main)
