"""The demo's promises, kept by a wheel that is installed away from the checkout."""

import json
import re
import shutil
import site
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from tests.runs import ROOT
from wipid_jax.cli import demo_steps

PACKAGES = {"wipid_jax": "wipid_jax", "configs": "wipid_jax/configs"}
PIP = sys.executable, "-m", "pip", "--disable-pip-version-check"


def run(*command, cwd):
  ended = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
  assert ended.returncode == 0, ended.stdout + ended.stderr
  return ended


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
  """Built from a copy, so that no earlier build's files can slip in."""
  source = tmp_path_factory.mktemp("source")
  for name in PACKAGES:
    shutil.copytree(ROOT / name, source / name)
  for name in ("pyproject.toml", "README.md"):
    shutil.copy(ROOT / name, source)
  run(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=source)
  return next(source.glob("dist/*.whl"))


@pytest.fixture(scope="module")
def demo(wheel, tmp_path_factory):
  """Its output, in an environment that borrows only the dependencies of this one."""
  home = tmp_path_factory.mktemp("home")
  venv.create(home / "env", symlinks=True)
  install = "install", "--no-deps", "--no-index", wheel
  run(*PIP, "--python", home / "env/bin/python", *install, cwd=home)
  # Python runs no .pth files in a folder added so: the editable install stays hidden.
  [packages] = home.glob("env/lib/*/site-packages")
  (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
  return run(home / "env/bin/wipid", "demo", cwd=home)


def test_the_wheel_holds_every_file_of_the_package(wheel):
  expected = {
    f"{package}/{path.relative_to(ROOT / folder)}"
    for folder, package in PACKAGES.items()
    for path in (ROOT / folder).rglob("*.*")
    if path.suffix != ".pyc" and not path.name.startswith(".")
  }
  with zipfile.ZipFile(wheel) as archive:
    assert {name for name in archive.namelist() if ".dist-info" not in name} == expected


def test_it_says_that_its_data_is_simulated(demo):
  assert "simulated" in demo.stdout.splitlines()[0]


def test_it_scores_nine_in_ten_on_held_out_recordings_of_eight_or_more(demo):
  assert "Split: recording" in demo.stdout
  assert int(re.search(r"a model of (\d+) people", demo.stdout)[1]) >= 8
  assert float(re.search(r"Accuracy +([\d.]+)", demo.stdout)[1]) >= 0.9


def test_it_names_its_person_and_turns_the_stranger_away(demo):
  assert re.search(r"/(sim\d+)\.dat: \1 \(", demo.stdout)
  assert "/stranger.dat: unknown (" in demo.stdout


def test_its_live_page_names_both_visitors_and_not_the_stranger(demo):
  folder = Path(demo.args[0]).parents[2] / "wipid-demo"
  replay, _ = demo_steps.live_steps(folder, 0)
  with Path(replay.command[1]).open("rb") as visits:
    flags = "--source=-", "--nopage", "--json", "--every_window"
    command = [demo.args[0], "live", f"--workdir={folder / 'run'}", *flags]
    lines = subprocess.run(
      command, stdin=visits, capture_output=True, check=True
    ).stdout
  decisions = [json.loads(line) for line in lines.splitlines()]
  for visit, name in enumerate(["sim03", None, "sim04"]):
    own = [d for d in decisions if (d.get("packet", -999) - 300) // 2000 == visit]
    shown = [d["person"] for d in own if d["packet"] <= 2000 * (visit + 1)]
    assert shown.count(name) >= 0.9 * len(shown) > 0 and set(shown) <= {name, None}


def test_it_prints_no_warnings(demo):
  assert not re.search("warning|error|traceback", demo.stderr, re.IGNORECASE)


def test_it_leaves_a_folder_of_other_files_alone(wipid, tmp_path):
  (tmp_path / "notes.txt").write_text("mine")
  assert "already exists" in wipid("demo", f"--workdir={tmp_path}").refusal
  assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
