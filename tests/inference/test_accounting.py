"""Whatever a command leaves out of its input is counted and said."""

import numpy as np
import pytest

import wipid_jax
from tests.runs import WINDOW
from wipid_jax.capture.radios.intel.records import HEADER
from wipid_jax.data.simulate import simulate_log


@pytest.fixture(scope="module")
def identifier(linear_run):
  return wipid_jax.load(linear_run)


@pytest.fixture(scope="module")
def stack(simulated_data):
  return np.tile(wipid_jax.Dataset.open(simulated_data).arrays()[0], (2, 1, 1, 1))


def test_windows_at_the_models_rate_survive_a_slow_stretch(identifier, tmp_path):
  log = bytearray(simulate_log(0, packets=50 * WINDOW))
  headers = np.ndarray(50 * WINDOW, HEADER, log, strides=len(log) // (50 * WINDOW))
  headers["timestamp"] = np.cumsum(np.repeat([10_000, 90_000], [3000, 2000]))
  (path := tmp_path / "a.dat").write_bytes(log)
  written = wipid_jax.embed(identifier, path, tmp_path / "out.npz")
  assert np.load(tmp_path / "out.npz")["start"].tolist() == [*range(0, 3000, WINDOW)]
  assert written.notes == [
    f"{path}: Used 30 windows, and left out 20 windows at another packet rate or "
    "bandwidth."
  ]
  answer = identifier.identify(wipid_jax.read_capture(path))
  assert (answer.windows, answer.account) == (30, written.accounts[str(path)])


@pytest.mark.parametrize(
  "command",
  ["embed --out=o.npz", "predict", "predict --timeline", "enroll --gallery=g --empty"],
)
def test_every_command_tells_of_an_overwritten_log(
  wipid, linear_run, new_log, tmp_path, monkeypatch, command
):
  monkeypatch.chdir(tmp_path)
  log = new_log(0, packets=1000)
  log.write_bytes(log.read_bytes()[: 400 * 215] + b"\xff" * 600 * 215)
  done = wipid(*command.split(), f"--workdir={linear_run}", log)
  assert done.status == 0 and "left out 129,000 bytes damaged" in done.err
  if command.startswith("predict"):
    row, *_ = wipid(*command.split(), f"--workdir={linear_run}", "--json", log).json
    assert row["account"]["packets"] == 400
    assert row["account"]["skipped"] == {"damaged": {"packets": 0, "bytes": 129_000}}


@pytest.mark.parametrize("out", ["o.csv", "o.npz"])
def test_in_a_folder_our_own_output_is_skipped_and_a_zeroed_log_is_not(
  wipid, linear_run, new_log, tmp_path, out
):
  log, run = new_log(0), f"--workdir={linear_run}"
  assert wipid("embed", run, f"--out={tmp_path / out}", tmp_path).status == 0
  done = wipid("predict", run, "--json", tmp_path)
  assert (done.status, [row["path"] for row in done.json]) == (0, [str(log)])
  assert f"Passed over 1 file with no CSI: {tmp_path / out}" in done.err
  (tmp_path / "zeroed.dat").write_bytes(bytes(5000))
  assert "zeroed.dat: It is not a CSI" in wipid("predict", run, tmp_path).refusal


def with_nan(stack):
  return np.where(np.arange(len(stack))[:, None, None, None] == 300, np.nan, stack)


@pytest.mark.parametrize(
  ("arrays", "cause"),
  [
    (
      lambda x: {"csi": x, "person": np.zeros((len(x), 1))},
      "person has shape [320, 1]",
    ),
    (lambda x: {"csi": x, "recording": np.arange(5)}, "recording has shape [5]"),
    (lambda x: {"csi": x, "person": np.full(len(x), None)}, "Python objects"),
    (lambda x: {"csi": with_nan(x)}, "Window 300 holds NaN"),
    (lambda x: {"csi": 20 * np.log10(x + 1)}, "decibels"),
  ],
)
def test_a_bad_stack_is_named_and_gives_no_row(
  identifier, stack, tmp_path, monkeypatch, arrays, cause
):
  monkeypatch.setattr("wipid_jax.inference.embedding.BLOCK_VALUES", 1)
  np.savez(tmp_path / "bad.npz", **arrays(stack))
  good = np.asfortranarray(stack[:3])
  np.savez(tmp_path / "good.npz", csi=good, person=[b"a", b"b", "é".encode()])
  written = wipid_jax.embed(identifier, tmp_path, tmp_path / "out" / "o.npz")
  [refusal] = written.refusals
  assert "bad.npz" in refusal and cause in refusal
  assert np.load(tmp_path / "out" / "o.npz")["person"].tolist() == ["a", "b", "é"]
