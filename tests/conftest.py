"""Fixtures that every test may use."""

import dataclasses
import json
import os
from pathlib import Path

import pytest

from wipid_jax.cli import main

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_data():
  """The folder of public captures and data sets."""
  folder = Path(os.environ.get("WIPID_DATA", SHARED))
  if not folder.is_dir():
    pytest.skip(f"No public data at {folder}; set WIPID_DATA.")
  return folder


@dataclasses.dataclass
class Finished:
  status: int
  out: str
  err: str

  @property
  def json(self):
    return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def wipid(capsys):
  """Runs the command line in this process."""

  def run(*arguments):
    capsys.readouterr()
    status = main.run([str(argument) for argument in arguments])
    return Finished(status, *capsys.readouterr())

  return run
