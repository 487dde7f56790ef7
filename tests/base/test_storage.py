"""What is stored appears whole or not at all, is private, and spares runs and data."""

import dataclasses
import shutil
from pathlib import Path

import pytest

import wipid_jax
from tests.runs import finish, python
from wipid_jax import WipidError
from wipid_jax.base import storage
from wipid_jax.runs.folder import Run


def test_a_failed_write_keeps_the_old_file(tmp_path):
  (tmp_path / "file").write_text("old")
  with pytest.raises(KeyboardInterrupt), storage.atomic_file(tmp_path / "file") as file:
    file.write(b"new")
    raise KeyboardInterrupt
  assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_failed_folder_leaves_nothing(tmp_path):
  with pytest.raises(KeyboardInterrupt), storage.atomic_folder(tmp_path / "a") as draft:
    (draft / "half").touch()
    raise KeyboardInterrupt
  assert not any(tmp_path.iterdir())


KILLED = """
import os, signal, sys
from wipid_jax.cli import main

os.fsync = lambda file: os.kill(os.getpid(), number)
number = getattr(signal, sys.argv.pop(1))
main.main()
"""


@pytest.mark.parametrize("signal", ["SIGTERM", "SIGKILL"])
@pytest.mark.parametrize("out", ["data", "data.npz", "model.stablehlo"])
def test_a_killed_command_leaves_no_draft_for_good(
  wipid, simulated_data, linear_run, tmp_path, out, signal
):
  command = ["convert", simulated_data.parent / "logs", "--window=100"]
  if out.startswith("model"):
    command = ["export", f"--workdir={linear_run}", "--format=stablehlo"]
  command.append(f"--out={tmp_path / out}")
  [(status, _, err)] = finish(python("-c", KILLED, signal, *command))
  assert status == {"SIGTERM": 143, "SIGKILL": -9}[signal], err
  assert any(tmp_path.iterdir()) == (signal == "SIGKILL")
  assert open_to_others(tmp_path) == []
  assert wipid(*command).status == 0
  assert {path.name.removesuffix(".json") for path in tmp_path.iterdir()} == {out}


def test_a_living_writers_draft_is_left_alone(tmp_path):
  with storage.atomic_folder(tmp_path / "slow") as draft:
    (draft / "half").touch()
    with storage.atomic_file(tmp_path / "quick"):
      pass
  assert {path.name for path in tmp_path.rglob("*")} == {"slow", "half", "quick"}


def open_to_others(folder):
  return [path for path in folder.iterdir() if path.stat().st_mode & 0o077]


def test_all_that_identifies_people_is_private(wipid, tiny_run, toy_data, tmp_path):
  wipid_jax.Dataset.open(toy_data).save(tmp_path / "data.npz")
  wipid("evaluate", f"--workdir={tiny_run}", f"--report={tmp_path / 'report.html'}")
  wipid("export", f"--workdir={tiny_run}", "--format=stablehlo", f"--out={tmp_path}/m")
  assert len(list(tmp_path.iterdir())) == 5
  folders = [path for path in tiny_run.rglob("*") if path.is_dir()]
  for folder in (
    tmp_path,
    tmp_path / "report_files",
    toy_data.parent,
    toy_data,
    tiny_run,
    *folders,
  ):
    assert open_to_others(folder) == []


def test_a_run_is_private_before_its_first_checkpoint(tiny_run, tmp_path):
  (tmp_path / "run").mkdir(0o755)
  with dataclasses.replace(Run.open(tiny_run), folder=tmp_path / "run").claimed(None):
    assert open_to_others(tmp_path) == []


@pytest.mark.parametrize(
  "command",
  [
    "forget --gallery=run/model/people.npz --person=sim01",
    "forget --gallery=link --person=sim01",
    "enroll --workdir=run --gallery=run/model/people.npz --person=x log.dat",
    "export --workdir=run --format=stablehlo --overwrite --out=run/run",
    "export --workdir=run --format=stablehlo --overwrite --out=run/model/model",
    "export --workdir=run --format=stablehlo --overwrite --out=data/time.npy",
    "export --workdir=run --format=stablehlo --overwrite --out=data/../data/dataset",
    "export --workdir=run --format=stablehlo --overwrite --out=data.npz",
    "export --workdir=run --format=stablehlo --overwrite --out=home",
    "replay log.dat --overwrite --to=run/model/seen.npy",
    "simulate --out=run/checkpoints",
    "train --data=data --config=lda --workdir=run/tensorboard",
  ],
)
def test_no_command_writes_over_a_runs_or_a_datasets_files(
  wipid, linear_run, simulated_data, new_log, tmp_path, monkeypatch, command
):
  def contents():
    return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

  monkeypatch.chdir(tmp_path)
  shutil.copytree(linear_run, "run")
  wipid_jax.Dataset.open(shutil.copytree(simulated_data, "data")).save("data.npz")
  wipid_jax.load("run").gallery.save("home")
  new_log(0).rename("log.dat")
  Path("link").symlink_to("run/model/people.npz")
  before = contents()
  assert "stays as it is" in wipid(*command.split()).refusal
  assert contents() == before


def test_a_write_through_a_link_keeps_the_link(tmp_path):
  (tmp_path / "link").symlink_to(tmp_path / "file")
  with storage.atomic_file(tmp_path / "link") as file:
    file.write(b"new")
  assert (tmp_path / "link").is_symlink()
  assert (tmp_path / "file").read_text() == "new"


def test_the_current_folder_is_never_replaced(tmp_path, monkeypatch):
  monkeypatch.chdir(tmp_path)
  with pytest.raises(WipidError, match="folder inside it"), storage.atomic_folder("."):
    pass
  assert Path().samefile(tmp_path)


def test_a_document_of_another_kind_is_refused(tmp_path):
  storage.write_document(tmp_path / "a.json", "run", 1, {"key": 3})
  assert storage.read_document(tmp_path / "a.json", "run", 1)["key"] == 3
  with pytest.raises(WipidError, match="does not describe a wipid dataset"):
    storage.read_document(tmp_path / "a.json", "dataset", 1)
