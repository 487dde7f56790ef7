"""`wipid embed`, and `predict` on a folder."""

import contextlib
import csv
import tracemalloc

import numpy as np
import pytest

import wipid_jax
from tests import pages
from tests.runs import WINDOW
from wipid_jax.capture.radios.intel.writer import encode
from wipid_jax.inference import embedding


@pytest.fixture(scope="module")
def identifier(linear_run):
  return wipid_jax.load(linear_run)


@pytest.fixture(scope="module")
def dataset(simulated_data):
  return wipid_jax.Dataset.open(simulated_data)


@pytest.fixture
def small_blocks(monkeypatch):
  monkeypatch.setattr(embedding, "BLOCK_VALUES", 70 * 90 * WINDOW)


def assert_outputs_of(found, identifier, windows):
  expected = identifier.apply(identifier.variables, windows)
  for name in ("logits", "embedding"):
    wanted = getattr(expected, name)
    np.testing.assert_allclose(found[name], wanted, atol=1e-4 * np.abs(wanted).max())


@pytest.mark.parametrize("form", ["folder", "dataset.npz", "bare.npz", "stack.npy"])
def test_windows_in_any_form_give_the_same_rows(
  identifier, dataset, small_blocks, tmp_path, form
):
  windows, person = dataset.arrays()
  source = dataset.path if form == "folder" else tmp_path / form
  if form == "dataset.npz":
    dataset.save(source)
  elif form == "bare.npz":
    np.savez_compressed(source, csi=np.ascontiguousarray(windows, float))
  elif form == "stack.npy":
    np.save(source, np.ascontiguousarray(windows))
  assert wipid_jax.embed(identifier, source, tmp_path / "out.npz").windows == 160
  found = np.load(tmp_path / "out.npz")
  assert_outputs_of(found, identifier, windows)
  assert found["people"].tolist() == list(identifier.people)
  assert found["path"].tolist() == [str(source)] * 160
  assert found["start"].tolist() == list(range(0, 160 * WINDOW, WINDOW))
  is_labelled = form in ("folder", "dataset.npz")
  names = np.array(dataset.people)[person].tolist() if is_labelled else [""] * 160
  assert found["person"].tolist() == names


def test_a_start_is_the_windows_first_packet_in_a_long_log(identifier, tmp_path):
  csi = np.random.default_rng(0).integers(20, 60, (15_000, 3, 1, 30)) + 0j
  time = np.arange(15_000) / 100
  time[150:] += 5  # No window spans this gap.
  (log := tmp_path / "long.dat").write_bytes(encode(csi, time))
  wipid_jax.embed(identifier, [log], tmp_path / "out.npz")
  found = np.load(tmp_path / "out.npz")
  assert found["start"].tolist() == [0, *range(150, 14_901, WINDOW)]
  packets = wipid_jax.read_capture(log).amplitude
  windows = packets[found["start"][:, None] + np.arange(WINDOW)]
  assert_outputs_of(found, identifier, np.moveaxis(windows, 1, -1))


def test_a_folder_is_searched_and_a_bad_file_costs_no_other(
  wipid, linear_run, identifier, new_log, tmp_path
):
  logs = [new_log(0), new_log(1, packets=2 * WINDOW)]
  (tmp_path / "notes.txt").write_text("Recorded on Monday.")
  run, out = f"--workdir={linear_run}", tmp_path / "out" / "rows.csv"
  answers = wipid("predict", run, "--json", tmp_path)
  assert (answers.status, [a["path"] for a in answers.json]) == (
    0,
    list(map(str, logs)),
  )

  short = new_log(2, packets=10)
  done = wipid("embed", run, f"--out={out}", tmp_path)
  assert f"{short} is too short" in done.refusal and "1 file with no CSI" in done.err
  with out.open() as file:
    rows = list(csv.DictReader(file))
  assert [row["path"] for row in rows] == [str(logs[0])] * 4 + [str(logs[1])] * 2
  assert [row["predicted"] for row in rows] == ["sim01"] * 4 + ["sim02"] * 2
  logits = identifier.outputs(
    identifier.windows(wipid_jax.read_capture(logs[1]))
  ).logits
  assert float(rows[-1]["logit_sim03"]) == pytest.approx(logits[-1, 2], rel=1e-3)
  assert "already exists" in wipid("embed", run, f"--out={out}", logs[0]).refusal


def test_nothing_is_written_without_a_window(wipid, linear_run, tmp_path):
  np.save(tmp_path / "a.npy", np.ones((4, 1, 52, WINDOW)))
  out = tmp_path / "out.npz"
  done = wipid("embed", f"--workdir={linear_run}", f"--out={out}", tmp_path / "a.npy")
  assert "has 1 x 52 x 100" in done.refusal
  assert [path.name for path in tmp_path.iterdir()] == ["a.npy"]


def test_an_archive_is_read_in_bounded_memory(
  identifier, dataset, small_blocks, tmp_path
):
  windows = np.ascontiguousarray(np.tile(dataset.arrays()[0], (12, 1, 1, 1)))
  np.savez(tmp_path / "many.npz", csi=windows)
  identifier.outputs(windows[:70])  # Compiling allocates too.
  tracemalloc.start()
  wipid_jax.embed(identifier, tmp_path / "many.npz", tmp_path / "out.npz")
  _, peak = tracemalloc.get_traced_memory()
  tracemalloc.stop()
  assert peak < windows.nbytes / 3


def test_the_pages_examples_run(wipid, linear_run, simulated_data, tmp_path):
  (tmp_path / "run").symlink_to(linear_run)
  (tmp_path / "recordings").symlink_to(simulated_data.parent / "logs")
  with contextlib.chdir(tmp_path):
    assert {wipid(*each).status for each in pages.commands("batch-output.md")} == {0}
    exec(*pages.snippets("batch-output.md"), names := {})
  assert (names["written"].windows, names["logits"].shape) == (160, (100, 8))
  np.testing.assert_equal(
    *(dict(np.load(tmp_path / n)) for n in ("again.npz", "outputs.npz"))
  )


def test_a_stack_unlike_the_models_data_is_refused(
  wipid, linear_run, dataset, tmp_path
):
  windows = np.ascontiguousarray(dataset.arrays()[0][:4])
  np.savez(tmp_path / "slow.npz", csi=windows, rate_hz=[10.0] * 4)
  np.save(tmp_path / "scaled.npy", windows - windows.mean())
  run = f"--workdir={linear_run}"
  refusal = wipid("embed", run, f"--out={tmp_path / 'out.npz'}", tmp_path).refusal
  assert "at 10 packets/s" in refusal and "signed values" in refusal
  assert "not one capture" in wipid("predict", run, dataset.path).refusal
