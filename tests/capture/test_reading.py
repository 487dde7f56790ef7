"""The `Capture` itself, files that are no capture, and the public samples."""

import gzip
import io
import os
import tarfile

import csiread
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.capture.samples import intel_records, random_csi
from wipid_jax.base.errors import WipidError
from wipid_jax.capture import Capture, NotACapture, concatenate, read_capture

SAMPLES = {
  "intel/log.all_csi.6.7.6": (29, 3, 30),
  "intel/sample_0x1_ap.dat": (540, 3, 30),
  "intel/sample_0x5_64_3000.dat": (2998, 3, 30),
  "intel/csikit_example.dat": (26, 3, 30),
  "intel/csikit_los_5.dat": (1006, 3, 30),
  "intel/csikit_los_100.dat": (1377, 3, 30),
  "intel/csikit_walk_1590161182.dat": (152, 3, 30),
  "intel/csikit_walk_1597159688.dat": (401, 3, 30),
  "intel/csikit_csi_ht40.dat": (3, 3, 30),
  "intel/csikit_example.mat": (26, 3, 30),
  "intel/csikit_log.all_csi.6.7.6.mat": (29, 3, 30),
  "atheros/ath_csi_1.dat": (401, 3, 56),
  "atheros/csikit_example_bigEndian.dat": (16, 3, 56),
  "nexmon/example_4358.pcap": (1, 2, 234),
  "nexmon/csikit_example_43455c0.pcap": (566, 1, 234),
  "nexmon/csikit_example_4366c0.pcap": (293, 4, 234),
  "esp32/example_csi.csv": (13, 1, 52),
  "esp32/csikit_example_data.csv": (60, 1, 52),
}


def test_slices_join_back_into_the_capture():
  capture = Capture.from_array(random_csi(9, 2, 5), time=np.arange(9) / 10)
  joined = concatenate([capture[:4], Capture.empty(), capture[4:]])
  assert_array_equal(joined.csi, capture.csi)
  assert_array_equal(joined.time, capture.time)


def test_joined_recordings_have_a_break_between_them():
  capture = Capture.from_array(np.ones((2, 1, 5)), time=np.array([0, 0.5]))
  assert concatenate([capture, capture]).time.tolist() == [0, 0.5, 3.5, 4]
  with pytest.raises(WipidError, match="shapes"):
    concatenate([capture, Capture.from_array(np.ones((2, 1, 6)))])


def test_a_coarse_clock_gives_the_mean_rate():
  assert Capture.from_array(np.ones((9, 1, 5)), time=np.arange(9) // 4).rate_hz == 4


def tar_of_a_log():
  buffer, log = io.BytesIO(), b"".join(intel_records(5))
  with tarfile.open(fileobj=buffer, mode="w") as archive:
    member = tarfile.TarInfo("a.dat")
    member.size = len(log)
    archive.addfile(member, io.BytesIO(log))
  return buffer.getvalue()


STRAYS = {
  "text": b"# Notes\nRecorded on Monday.\n",
  "csv": b"path,person\n" + b"1,2,3\n" * 50,
  "png": b"\x89PNG\r\n\x1a\n" + np.random.default_rng(0).bytes(100_000),
  "zeros": bytes(5000),
  "gzip": gzip.compress(b"".join(intel_records(5))),
  "tar": tar_of_a_log(),
}


@pytest.mark.parametrize("kind", STRAYS)
def test_strays_are_told_from_captures(read, kind):
  with pytest.raises(NotACapture, match=r"capture\.bin"):
    read(STRAYS[kind])


def test_what_cannot_be_opened_is_named(tmp_path):
  (tmp_path / "empty").touch()
  os.mkfifo(tmp_path / "pipe")
  causes = {
    "": "folder",
    "missing": "No such file",
    "empty": "is empty",
    "pipe": "a pipe",
  }
  for name, cause in causes.items():
    with pytest.raises(WipidError, match=f"{name}: .*{cause}"):
      read_capture(tmp_path / name)


def test_any_file_name_will_do(tmp_path):
  path = tmp_path / "张伟 é.csv"
  path.write_bytes(b"".join(intel_records(5)))
  assert len(read_capture(path)) == 5


@pytest.mark.parametrize("name", SAMPLES)
def test_every_public_sample_reads(real_data, name):
  path = real_data / "captures" / name
  capture = read_capture(path, chip=path.stem.split("_")[-1])
  assert capture.amplitude.shape == SAMPLES[name]
  assert capture.skipped_bytes == (197 if "1597159688" in name else 0)
  assert (np.diff(capture.time) >= 0).all() and capture.time[-1] < 120


@pytest.mark.parametrize(
  ("name", "key", "log"),
  [
    *((log, None, log) for log in ["sample_0x1_ap.dat", "csikit_los_5.dat"]),
    *((log, None, log) for log in ["csikit_example.dat", "log.all_csi.6.7.6"]),
    ("csikit_example.mat", None, "csikit_example.dat"),
    ("csikit_log.all_csi.6.7.6.mat", None, "log.all_csi.6.7.6"),
    ("csikit_log.all_csi.6.7.6.mat", "csi_scaled", "log.all_csi.6.7.6"),
  ],
)
def test_intel_amplitudes_equal_the_csi_tools_own(real_data, name, key, log):
  expected = np.load(real_data / "captures/expected" / f"{log}.amplitude.npy")
  capture = read_capture(real_data / "captures/intel" / name, key=key)
  assert_allclose(capture.amplitude, expected, atol=1e-6 * expected.max())


def test_atheros_equals_csiread_in_the_reference_layout(real_data):
  path = real_data / "captures/atheros/ath_csi_1.dat"
  reference = csiread.Atheros(str(path), 3, 2, if_report=False)
  reference.read()
  expected = reference.csi.reshape(-1, 56, 2, 3).transpose(0, 3, 1, 2)[..., 0]
  assert_array_equal(read_capture(path).csi, expected)


@pytest.mark.parametrize(
  ("name", "rows"),
  [
    ("example_4358", [0, 2]),
    ("csikit_example_43455c0", [0]),
    ("csikit_example_4366c0", [0]),
  ],
)
def test_nexmon_equals_csiread(real_data, name, rows):
  path, chip = real_data / f"captures/nexmon/{name}.pcap", name.split("_")[-1]
  reference = csiread.Nexmon(str(path), chip, 80, if_report=False)
  reference.read()
  first = read_capture(path, chip=chip).csi[0, : len(rows)]
  assert_array_equal(first[:, :19], reference.csi[rows, -122:-103])
  assert_array_equal(first[:, 118:126], reference.csi[rows, 3:11])


def test_wiper81_rows_give_their_published_pairs(real_data):
  path = min((real_data / "wiper81/data").glob("*.csv"))
  table = np.loadtxt(path, delimiter=";", usecols=range(129))
  pairs = np.hypot(table[:, 0:128:2], table[:, 1:128:2])[:, np.r_[6:32, 33:59]]
  capture = read_capture(path)
  assert_allclose(capture.amplitude[:, 0], pairs, 1e-6)
  assert_allclose(capture.time, table[:, 128] - table[0, 128], atol=2e-6)
