import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from tests.data.builders import labels_of, write_log, write_logs
from wipid_jax.base.errors import WipidError
from wipid_jax.batch import Needs
from wipid_jax.capture import read_capture
from wipid_jax.data import Dataset, capture_windows, make_split
from wipid_jax.data.simulate import simulate_log
from wipid_jax.ingest.convert import convert


@pytest.fixture
def source(tmp_path):
  return write_logs(tmp_path / "source", "a/1.dat", "a/2.dat", "b/1.dat", "b/2.dat")


@pytest.fixture
def out(tmp_path):
  return tmp_path / "out"


def fates(summary):
  return {o.name: o.fate for o in summary.outcomes if o.fate != "converted"}


def test_a_dataset_holds_each_files_packets_and_labels(tmp_path, out):
  names = {
    "007/mon/x.dat": ("007", "mon"),
    "张伟/y": ("张伟", ""),
    "c/d/e/z": ("c", "d"),
  }
  source = write_logs(tmp_path / "source", *names, rate=50)
  convert(source, out, window=20)
  dataset = Dataset.open(out)
  assert labels_of(out) == names
  assert isinstance(dataset.amplitude, np.memmap)
  for segment in dataset.segments:
    packets = slice(segment.start, segment.stop)
    expected = read_capture(source / segment.recording).amplitude
    np.testing.assert_array_equal(dataset.amplitude[packets], expected)
    np.testing.assert_allclose(dataset.time[packets], np.arange(64) / 50)
    assert (segment.rate_hz, segment.bandwidth) == (pytest.approx(50), 20)


def test_a_log_of_many_chunks_is_stored_whole(tmp_path, out):
  log = write_log(tmp_path / "source/a/long.dat", 30_000)
  convert(tmp_path / "source", out)
  np.testing.assert_array_equal(
    Dataset.open(out).amplitude, read_capture(log).amplitude
  )


def test_every_file_packet_and_byte_is_accounted_for(wipid, source, out):
  write_log(source / "a/gap.dat", time=np.r_[np.arange(30), 500 + np.arange(7)] / 100)
  write_log(source / "a/padded.dat", 18)
  write_log(source / "a/short.dat", 17)
  write_log(source / "loose.dat")
  shutil.copy(source / "b/1.dat", source / "b/copy.dat")
  (source / "b/2.dat").write_bytes((source / "b/2.dat").read_bytes()[:-15])
  (source / "b/bad.dat").write_bytes(b"\xff" * 999)
  (source / "b/link.dat").symlink_to("nowhere")
  for name in ("README.md", "a/.DS_Store", "a/._1.dat", "a/notes.txt", "b/notes.txt"):
    (source / name).write_text("Some words.")

  done = wipid("convert", source, f"--out={out}", "--window=20")
  assert done.status == 0
  for line in (
    "2 people, 14 windows of 3 x 30 x 20",
    "Files: 16\n  6 converted\n  2 unreadable:",
    "short.dat has 17 packets, and a window needs 20",
    "copy.dat are identical",
    "1 unlabelled (outside any person's folder): loose.dat",
    "5 stray",
    "Packets: 391 read, 305 kept",
    "7 packets left out: in stretches shorter than a window (a/gap.dat)",
    "17 packets left out: whole file, too short",
    "64 packets left out: whole file, duplicate",
    "2 packets added: 1 recording padded",
    "200 bytes skipped",
  ):
    assert line in done.out


def test_json_lists_every_file(wipid, source, out):
  flags = "--window=20", "--windows_per_recording=2", "--json"
  (summary,) = wipid("convert", source, f"--out={out}", *flags).json
  assert summary["windows"] == 8
  left_out = [file["left_out"] for file in summary["files"]]
  assert left_out == [{"beyond --windows_per_recording": 24}] * 4


def test_npz_windows_equal_those_that_predict_would_cut(tmp_path):
  ports = np.array([[0, 1], [0, 2], [1, 2], [0, 1]] * 11)
  logs = [
    write_log(tmp_path / "source/a/s/pairs.dat", 44, antennas=2, permutation=ports),
    write_log(tmp_path / "source/b/t/padded.dat", 19),
  ]
  convert(tmp_path / "source", tmp_path / "out.npz", window=20)
  expected = np.concatenate(
    [capture_windows(read_capture(log), 20, Needs())[0].amplitude for log in logs]
  )
  with np.load(tmp_path / "out.npz") as file:
    np.testing.assert_array_equal(file["csi"], expected, strict=True)
    assert file["csi"].all()
    assert file["person"].tolist() == ["a", "a", "b"]
    assert file["session"].tolist() == ["s", "s", "t"]
    assert file["recording"][-1] == "b/t/padded.dat"
  assert sorted(path.name for path in tmp_path.iterdir()) == ["out.npz", "source"]


def test_the_npz_converts_back(source, tmp_path, out):
  first = convert(source, tmp_path / "first.npz", window=32)
  convert(tmp_path / "first.npz", out)
  back = Dataset.open(out)
  np.testing.assert_array_equal(
    back.amplitude[:64], read_capture(source / "a/1.dat").amplitude
  )
  assert back.profile() == first.dataset.profile()
  assert len(set(back.windows().recording)) == 4
  with pytest.raises(WipidError, match="windows of 32 packets"):
    convert(tmp_path / "first.npz", tmp_path / "other", window=16)


def test_a_folder_of_mat_samples_converts_as_it_is(tmp_path, out):
  samples = np.random.default_rng(0).uniform(1, 9, (2, 3, 30, 500)).astype(np.float32)
  for person, sample in zip("ab", samples, strict=True):
    (tmp_path / "source" / person).mkdir(parents=True)
    scipy.io.savemat(tmp_path / "source" / person / "1.mat", {"csi": sample})
  convert(tmp_path / "source", tmp_path / "out.npz")
  with np.load(tmp_path / "out.npz") as file:
    np.testing.assert_array_equal(file["csi"], samples)


def test_bandwidths_go_to_separate_segments(tmp_path, out):
  log = write_log(
    tmp_path / "source/a/1.dat", 60, bandwidth=np.array([20, 40, 40] * 20)
  )
  convert(tmp_path / "source", out, window=20)
  dataset = Dataset.open(out)
  assert [(s.bandwidth, s.stop) for s in dataset.segments] == [(20, 20), (40, 60)]
  np.testing.assert_array_equal(
    dataset.amplitude[:20], read_capture(log).amplitude[::3]
  )


def test_the_odd_shape_is_left_out_even_when_it_comes_first(source, out):
  np.save(source / "a/0.npy", np.ones((100, 52)))
  assert fates(convert(source, out, window=20)) == {
    "a/0.npy": "of another radio or shape"
  }
  assert Dataset.open(out).amplitude.shape == (256, 3, 30)


def test_earlier_output_and_link_loops_in_the_source_are_passed_over(source, out):
  (source / "a/loop").symlink_to(source)
  convert(source, source / "data", window=20)
  convert(source, source / "a/data.npz", window=20)
  summary = convert(source, out, window=20)
  assert fates(summary) == dict.fromkeys(["a/data.npz", "a/loop", "data"], "stray")


def test_one_file_under_two_people_is_an_error(source, out):
  shutil.copy(source / "a/1.dat", source / "b/3.dat")
  with pytest.raises(WipidError, match=r"a/1\.dat and .*b/3\.dat are identical"):
    convert(source, out, window=20)
  assert [*out.parent.iterdir()] == [source]


@pytest.mark.parametrize("content", [b"", b"not a log"])
def test_a_person_left_with_no_data_is_an_error(source, out, content):
  (source / "c").mkdir()
  (source / "c/1.dat").write_bytes(content)
  with pytest.raises(WipidError, match=r"(?s)No data is left for c,.*c/1\.dat"):
    convert(source, out, window=20)
  assert not out.exists()


def test_a_folder_of_notes_is_not_a_person(source, out):
  (source / "docs").mkdir()
  (source / "docs/setup.txt").write_text("Some words.")
  assert "having no captures: docs" in str(convert(source, out, window=20))


@pytest.mark.parametrize(
  ("fields", "warning"),
  [
    (
      {"rate": 500},
      "Packet rate alone separates the people (a, b: 100 packets/s; c: 500",
    ),
    (
      {"bandwidth": 40},
      "Bandwidth alone separates the people (a, b: 20 MHz; c: 40 MHz)",
    ),
    ({"antennas": 2}, "(a, b: antennas 1+2+3; c: antennas 1+2)"),
  ],
)
def test_a_set_up_that_gives_a_person_away_is_reported(
  source, tmp_path, fields, warning
):
  write_log(source / "c/1.dat", **fields)
  assert warning in str(convert(source, tmp_path / "apart", window=20))
  assert len(Dataset.open(tmp_path / "apart").confounds) == 1
  write_log(source / "a/3.dat", **fields)
  assert not convert(source, tmp_path / "shared", window=20).dataset.confounds


@pytest.mark.parametrize(
  ("flags", "message"),
  [
    (["--window=0"], "--window is 0"),
    (["--window=500"], "Try a shorter --window"),
    (["--windows_per_recording=0"], "Use 1 or more"),
    (["--layout=wiper"], "Use one of wiper81"),
    (["--layout=wiper81"], "every capture is not named"),
    (["--layout=widar3", "--pattern=x"], "only one of"),
    (["--pattern=("], "not a regular expression"),
    (["--pattern=(a)"], "no group named person"),
    (["--manifest=missing.csv"], "missing.csv"),
    (["more"], "Give one source"),
  ],
)
def test_bad_flags_end_with_a_message(wipid, source, out, flags, message):
  done = wipid("convert", source, f"--out={out}", *flags)
  assert (done.status, done.out) == (1, "")
  assert message in done.err
  assert not out.exists()


def test_nothing_is_overwritten(source):
  for out in (source, source / "a/1.dat"):
    with pytest.raises(WipidError, match="already exists"):
      convert(source, out, window=20)


def test_the_tool_runs_the_same_conversion(source, out, monkeypatch):
  tool = Path(__file__).parents[2] / "tools/convert_intel5300.py"
  monkeypatch.setattr(sys, "argv", ["tool", str(source), f"--out={out}", "--window=20"])
  with pytest.raises(SystemExit, match="0"):
    runpy.run_path(str(tool), run_name="__main__")
  assert Dataset.open(out).people == ("a", "b")


def test_still5_has_58_test_windows_by_time(real_data, out):
  convert(real_data / "still5", out)
  dataset = Dataset.open(out)
  assert len(dataset.windows(make_split(dataset, "time").test)) == 58


def test_the_summary_has_the_split_of_several_receivers(tmp_path):
  (tmp_path / "logs").mkdir()
  for user, repetition, receiver in np.ndindex(3, 3, 3):
    name = f"logs/user{user}-1-1-1-{repetition}-r{receiver}.dat"
    (tmp_path / name).write_bytes(simulate_log(user, receiver, repetition, packets=200))
  done = convert(tmp_path / "logs", tmp_path / "data", layout="widar3", window=20)
  split = make_split(done.dataset)
  assert (split.kind, len(split.test)) == ("recording", 9)
  assert f"Default split: {split.describe(done.dataset)}" in str(done)
