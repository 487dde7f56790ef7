"""The dispatcher, and what the package offers at its top."""

import re

import pytest

import wipid_jax
from tests.runs import ROOT, finish, python
from wipid_jax.cli.main import COMMANDS


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_is_listed_and_explains_itself(wipid, name):
  assert f"  {name} " in wipid().out
  assert f"Usage: wipid {name}" in wipid(name, "--help").out


@pytest.mark.parametrize(
  ("command", "message"),
  [
    ("train --workdir=run", "wipid: --data is required. See `wipid train --help`."),
    ("train", "--data and --workdir are required"),
    ("evaluate", "--workdir is required"),
    ("forget --person=a", "--gallery is required"),
    ("predict --workdir=run", "Give one or more captures"),
    ("evaluate --workdir=run extra", "Unexpected argument 'extra'"),
    ("evaluate --workdri=run", "Did you mean: workdir"),
    ("trian", "There is no command 'trian'"),
  ],
)
def test_a_mistake_gets_a_plain_message(wipid, command, message):
  assert message in wipid(*command.split()).refusal


def test_the_version_is_that_of_the_newest_entry_of_the_changelog(wipid):
  changelog = (ROOT / "CHANGELOG.md").read_text()
  newest = re.search(r"^## (\S+)", changelog, re.MULTILINE)[1]
  assert wipid_jax.__version__ == newest
  assert wipid("--version").out == f"wipid {newest}\n"


def test_help_needs_no_jax():
  script = (
    "import sys; from wipid_jax.cli import main\n"
    "for name in main.COMMANDS: main.run([name, '--help'])\n"
    "sys.exit('jax' in sys.modules)"
  )
  [(status, _, err)] = finish(python("-c", script))
  assert status == 0, err


def test_every_public_name_resolves():
  names = [name for name in dir(wipid_jax) if name != "__version__"]
  found = [getattr(wipid_jax, name).__name__ for name in names]
  assert [name.removeprefix("wipid_jax.") for name in found] == names


def test_a_full_disk_and_a_closed_pipe_give_no_traceback():
  script = (
    "import os, sys; from wipid_jax.__main__ import main\n"
    "reader, writer = os.pipe(); os.close(reader)\n"
    "os.dup2(writer if sys.argv.pop() == 'pipe' else os.open('/dev/full', 1), 1)\n"
    "main()"
  )
  pipe, disk = finish(*(python("-c", script, "train", "-h", to) for to in ("pipe", "")))
  assert pipe == (1, "", "")
  assert disk[0] == 1 and disk[2].startswith("wipid: ") and disk[2].count("\n") == 1


def test_ctrl_c_during_an_import_gives_no_traceback():
  script = (
    "import signal, sys; from wipid_jax.__main__ import main\n"
    "class Slow:\n"
    "  def find_spec(name, *_):\n"
    "    if name == 'numpy':\n"
    "      try: signal.raise_signal(signal.SIGINT)\n"
    "      finally: raise ImportError\n"
    "signal.signal(signal.SIGINT, signal.SIG_DFL)\n"
    "sys.meta_path.insert(0, Slow); main()"
  )
  assert finish(python("-c", script, "inspect")) == [
    (130, "", "\nwipid: interrupted.\n")
  ]
