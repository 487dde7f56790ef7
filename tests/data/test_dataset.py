import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest

from tests.data.builders import dataset_of
from wipid_jax import make_split
from wipid_jax.base.errors import WipidError
from wipid_jax.capture import Capture
from wipid_jax.data import CaptureProfile, Dataset, Segment, cut_windows

CSI = np.random.default_rng(0).uniform(1, 2, (4, 2, 3, 16)).astype(np.float32)
PEOPLE = ["p10", "007", "张伟", "p9"]


@pytest.mark.parametrize("name", ["folder", "arrays.npz"])
def test_saved_windows_and_names_come_back_unchanged(tmp_path, name):
  original = Dataset.from_arrays(CSI, PEOPLE, session=[1, 1, 2, 2])
  original.save(tmp_path / name)
  dataset = Dataset.open(tmp_path / name)
  windows = dataset.windows()
  np.testing.assert_array_equal(cut_windows(dataset.amplitude, windows.start, 16), CSI)
  assert dataset.people == ("007", "p9", "p10", "张伟")
  assert [dataset.people[index] for index in windows.person] == PEOPLE
  assert dataset.fingerprint == original.fingerprint
  with pytest.raises(WipidError, match="already exists"):
    original.save(tmp_path / name)


def test_complex_arrays_become_amplitudes():
  assert (Dataset.from_arrays(np.full((1, 1, 1, 16), 3 - 4j), [0]).amplitude == 5).all()


def test_the_fingerprint_covers_values_and_labels():
  variants = [(CSI, PEOPLE), (CSI + 1, PEOPLE), (CSI, PEOPLE[::-1])]
  assert len({Dataset.from_arrays(*v).fingerprint for v in variants}) == 3


def test_only_an_antenna_that_comes_and_goes_needs_filling():
  csi = CSI.copy()
  csi[0, 1] = 0
  assert not Dataset.from_arrays(csi, PEOPLE).has_absent_antennas
  csi[1, 1, :, 5] = 0
  assert Dataset.from_arrays(csi, PEOPLE).has_absent_antennas


@pytest.mark.parametrize(
  ("csi", "people", "message"),
  [
    (CSI[0], PEOPLE, r"not float32 of shape \[2, 3, 16\]"),
    (CSI, PEOPLE[:3], "one label a window"),
    (CSI * np.nan, PEOPLE, "Window 0 holds NaN"),
    (CSI, ["a", "b", "", "c"], "Window 2 has no person"),
  ],
)
def test_bad_arrays_are_refused(csi, people, message):
  with pytest.raises(WipidError, match=message):
    Dataset.from_arrays(csi, people)


@pytest.mark.parametrize("name", ["amplitude.npy", "time.npy", "dataset.json"])
@pytest.mark.parametrize("size", [0, 200])
def test_a_cut_file_is_reported(tmp_path, name, size):
  Dataset.from_arrays(CSI, PEOPLE).save(tmp_path)
  (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:size])
  with pytest.raises(WipidError, match="damaged"):
    Dataset.open(tmp_path)


def test_pickles_newer_formats_and_other_folders_are_refused(tmp_path):
  np.savez(tmp_path / "pickle.npz", csi=CSI, person=np.array(PEOPLE, object))
  np.savez(tmp_path / "newer.npz", csi=CSI, person=PEOPLE, version=99)
  cases = {"pickle.npz": "plain strings", "newer.npz": "Upgrade", "": "wipid convert"}
  for name, message in cases.items():
    with pytest.raises(WipidError, match=message):
      Dataset.open(tmp_path / name)


def capture_at(rate, bandwidth=20, radio="intel5300"):
  time = np.arange(9) / rate
  return Capture.from_array(
    np.ones((9, 1, 1)), time=time, bandwidth=bandwidth, radio=radio
  )


PROFILE = CaptureProfile("intel5300", (20,), 20.0, 100.0)


def test_a_profile_covers_the_given_spans_only():
  rows = [{"person": "a", "rate_hz": r, "bandwidth": r // 5} for r in (100, 200, 400)]
  dataset = dataset_of(rows)
  profile = dataset.profile(dataset.spans[:2])
  assert profile == CaptureProfile(None, (20, 40), 100, 200, level=0.0)
  assert CaptureProfile.from_json(json.loads(json.dumps(profile.to_json()))) == profile


def test_rates_within_a_factor_of_two_and_unknowns_pass():
  for capture in (capture_at(10.1), capture_at(199), capture_at(np.inf, 0, "")):
    PROFILE.check_capture(capture, "x.dat")
  CaptureProfile().check(PROFILE, "x.dat")


@pytest.mark.parametrize(
  ("capture", "message"),
  [
    (capture_at(9.9), "at 9.9 packets/s.*20-100 packets/s"),
    (capture_at(201), "at 201 packets/s"),
    (capture_at(50, bandwidth=40), "at 40 MHz.*at 20 MHz"),
    (capture_at(50, radio="atheros"), "with the atheros radio"),
  ],
)
def test_a_capture_unlike_the_training_data_is_refused(capture, message):
  with pytest.raises(WipidError, match=f"x.dat was captured {message}"):
    PROFILE.check_capture(capture, "x.dat")


def test_converting_needs_no_jax():
  code = "import sys, wipid_jax.cli.convert; sys.exit('jax' in sys.modules)"
  subprocess.run([sys.executable, "-c", code], check=True)


def test_a_new_field_of_a_segment_leaves_the_fingerprint():
  @dataclasses.dataclass(frozen=True)
  class Wider(Segment):
    note: str = ""

  dataset = dataset_of([{"person": "a"}, {"person": "b"}])
  wider = tuple(Wider(**vars(segment)) for segment in dataset.segments)
  assert dataclasses.replace(dataset, segments=wider).fingerprint == dataset.fingerprint


def test_time_before_the_subcarriers_needs_its_axes_named():
  samples = np.random.default_rng(0).uniform(1, 2, (2, 1, 250, 90)).astype("f")
  with pytest.raises(WipidError, match="no radio has 250 subcarriers"):
    Dataset.from_arrays(samples, ["a", "b"])
  found, _ = Dataset.from_arrays(samples, ["a", "b"], axes="N,X,T,3S").arrays()
  np.testing.assert_equal(found, samples.reshape(2, 250, 3, 30).transpose(0, 2, 3, 1))
  stated = Dataset.from_arrays(samples, ["a", "b"], axes="NAST")
  np.testing.assert_equal(stated.arrays()[0], samples)


def test_samples_of_unequal_length_are_told_their_shapes():
  with pytest.raises(WipidError, match=r"\[3, 30, 20\], \[3, 30, 21\]"):
    Dataset.from_arrays([np.ones((3, 30, 20)), np.ones((3, 30, 21))], ["a", "b"])


@pytest.mark.parametrize("name", ["data", "data.npz"])
def test_without_recordings_no_split_claims_other_recordings(tmp_path, name):
  windows, person = np.random.default_rng(0).random((20, 1, 4, 16)), np.arange(20) % 2
  Dataset.from_arrays(windows, person).save(tmp_path / name)
  assert "other windows" in make_split(Dataset.open(tmp_path / name)).shows
  known = Dataset.from_arrays(windows, person, recording=range(20))
  assert "other recordings" in make_split(known).shows
