"""The examples of a page in `docs/`, so that tests run what a reader would copy."""

import re
import shlex
import subprocess
import sys

from tests.runs import ROOT


def fenced(page):
  """Each block's language and code."""
  text = (ROOT / "docs" / page).read_text()
  return re.findall(r"^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def blocks(page, language):
  return [code for kind, code in fenced(page) if kind == language]


def snippets(page):
  return blocks(page, "python")


def commands(page):
  """The arguments of each `wipid` command."""
  lines = "".join(blocks(page, "")).splitlines()
  return [shlex.split(line)[1:] for line in lines if line.startswith("wipid ")]


def run_program(folder, *parts, env=None):
  """Runs pieces of Python as one program in a new process, which must succeed."""
  (folder / "program.py").write_text("\n".join(parts))
  command = [sys.executable, "program.py"]
  done = subprocess.run(
    command, cwd=folder, env=env, capture_output=True, text=True, timeout=300
  )
  assert done.returncode == 0, done.stderr
  return done
