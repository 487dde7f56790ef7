"""Four virtual devices, and two processes over loopback, against one device."""

import json
import shutil
import signal

import jax
import numpy as np
import pytest

import wipid_jax
from tests.runs import finish, tiny_training
from tests.training.driver import drive, drive_two_hosts, interrupting
from wipid_jax.cli import main
from wipid_jax.runs.folder import Run
from wipid_jax.training.monitor import Monitor

pytestmark = pytest.mark.slow

FIGURES = ("windows", "accuracy", "f1", "baseline_accuracy", "equal_error_rate")


@pytest.fixture(scope="module")
def begun(toy_data, tmp_path_factory):
  """A run that one device left after its first checkpoint."""
  folder = tmp_path_factory.mktemp("begun")
  handler = signal.signal(signal.SIGINT, signal.default_int_handler)
  with pytest.MonkeyPatch.context() as patch:
    patch.setattr(Monitor, "end_epoch", interrupting(folder, signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
      main.run(tiny_training(toy_data, folder))
  signal.signal(signal.SIGINT, handler)
  return folder


def session(data, begun, folder):
  """Trains, resumes and evaluates; the last command is one to refuse."""
  shutil.copytree(begun, folder / "resumed")
  return [
    tiny_training(data, folder / "fresh"),
    tiny_training(data, folder / "resumed"),
    ["evaluate", f"--workdir={folder / 'fresh'}", "--json"],
    [*tiny_training(data, folder / "fresh"), "--seed=1"],
  ]


@pytest.fixture(scope="module")
def four_devices(toy_data, begun, tmp_path_factory):
  folder = tmp_path_factory.mktemp("devices")
  commands = session(toy_data, begun, folder)
  commands[-1].append("--config.train.batch_size=6")
  return folder, finish(drive(commands, JAX_NUM_CPU_DEVICES="4"))


@pytest.fixture(scope="module")
def two_processes(toy_data, begun, tmp_path_factory):
  folder = tmp_path_factory.mktemp("processes")
  commands = session(toy_data, begun, folder)
  return folder, drive_two_hosts(commands)


@pytest.fixture(params=["four_devices", "two_processes"])
def arrangement(request):
  folder, [(_, out, err), *_] = request.getfixturevalue(request.param)
  assert (folder / "fresh" / "report.html").exists(), err
  return folder, out


def assert_same_losses(run, expected):
  ours, theirs = (
    [[row["loss"], row["validation_loss"]] for row in Run.open(folder).history()]
    for folder in (run, expected)
  )
  np.testing.assert_allclose(ours, theirs, atol=5e-3)


def test_losses_equal_those_of_one_device(arrangement, tiny_run):
  assert_same_losses(arrangement[0] / "fresh", tiny_run)


def test_metrics_equal_those_of_one_device(arrangement, tiny_run):
  [line] = [line for line in arrangement[1].splitlines() if line.startswith("{")]
  figures, expected = json.loads(line), wipid_jax.evaluate(tiny_run).to_json()
  for name in FIGURES:
    assert figures[name] == pytest.approx(expected[name], abs=5e-3), name


def test_one_devices_checkpoint_resumes_on_many(arrangement, tiny_run):
  assert_same_losses(arrangement[0] / "resumed", tiny_run)


def test_many_devices_checkpoint_restores_on_one(
  arrangement, toy_data, tmp_path, wipid, resumed_at
):
  trained = arrangement[0] / "fresh"
  shutil.copytree(trained, tmp_path / "run", ignore=shutil.ignore_patterns("model"))
  assert wipid(*tiny_training(toy_data, tmp_path / "run")).status == 0
  assert resumed_at == [6]
  ours, theirs = (wipid_jax.load(run).variables for run in (tmp_path / "run", trained))
  jax.tree.map(np.testing.assert_array_equal, ours["params"], theirs["params"])


def test_batch_must_divide_among_the_devices(four_devices):
  _, [(status, _, err)] = four_devices
  assert status == 1
  assert "A batch of 6 does not divide among 4 devices" in err


def test_every_process_stops_when_the_lead_refuses_the_folder(two_processes):
  _, (lead, other) = two_processes
  assert (lead[0], other[0]) == (1, 1)
  assert "--seed was 0, not 1" in lead[2]
  assert "Process 0 cannot use" in other[2]
  assert "Traceback" not in lead[2] + other[2]


def test_only_the_lead_prints_results(two_processes):
  _, (lead, other) = two_processes
  assert lead[1].startswith(str(two_processes[0]))
  assert other[1] == ""


@pytest.mark.parametrize(
  ("flags", "message"),
  [
    ("--process_id=0", "together"),
    ("--coordinator=127.0.0.1 --processes=2 --process_id=0", "Use HOST:PORT"),
    ("--coordinator=127.0.0.1:99999 --processes=2 --process_id=0", "Use HOST:PORT"),
  ],
)
def test_flags_that_could_never_join_are_refused(wipid, tiny_run, flags, message):
  assert message in wipid("evaluate", f"--workdir={tiny_run}", *flags.split()).refusal
