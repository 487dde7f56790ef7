"""Phase, streams and clocks in a dataset, and the same treatment when predicting."""

import dataclasses

import numpy as np
import pytest
import scipy.io

import wipid_jax
from wipid_jax import Capture, Dataset, WipidError
from wipid_jax.capture import ReadOptions
from wipid_jax.capture.radios.intel import writer
from wipid_jax.ingest.convert import convert

RANDOM = np.random.default_rng(0)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
  """Two people who differ only in the phase of the second stream's first antenna."""
  folder = tmp_path_factory.mktemp("phase")
  for person, recording in np.ndindex(2, 6):
    csi = RANDOM.integers(20, 24, (64, 3, 2, 30)) + np.arange(30) + 0j
    csi[:, 0, 1] *= (1j, -1j)[person]
    (folder / str(person)).mkdir(exist_ok=True)
    time = np.cumsum(RANDOM.uniform(0.005, 0.015, 64))
    (folder / str(person) / f"{recording}.dat").write_bytes(writer.encode(csi, time))
  return folder


@pytest.mark.parametrize("name", ["data", "data.npz"])
def test_phase_streams_and_times_reach_the_model_as_when_predicting(
  wipid, logs, tmp_path, name
):
  out, run, log = tmp_path / name, f"--workdir={tmp_path / 'run'}", logs / "0" / "0.dat"
  wipid("convert", logs, f"--out={out}", "--window=32", "--complex", "--streams=2")
  dataset, first = Dataset.open(out), wipid_jax.read_capture(log)
  batch = dataset.batch().take(0)
  np.testing.assert_array_equal(batch.csi[:3], first.csi[:32].transpose(1, 2, 0))
  np.testing.assert_allclose(np.angle(batch.csi[3]), np.pi / 2, atol=1e-6)
  np.testing.assert_allclose(batch.time, first.time[:32], atol=1e-6)

  wipid("train", f"--data={out}", run, "--config=svm", "--config.input.frontend=phase")
  assert wipid("evaluate", run, "--json").json[0]["accuracy"] == 1
  assert wipid("predict", run, "--json", logs / "1" / "0.dat").json[0]["nearest"] == "1"
  identifier = wipid_jax.load(tmp_path / "run")
  with pytest.raises(WipidError, match="Read it with `streams=2`"):
    identifier.identify(first)
  with pytest.raises(WipidError, match="reads the phase"):
    identifier.embed(dataset.arrays()[0])
  assert wipid_jax.export(identifier, tmp_path / "model").error < 1e-4


def test_complex_windows_count_by_their_magnitude(linear_run):
  identifier = wipid_jax.load(linear_run)
  windows = identifier.requirements.example(2).amplitude
  turned = (windows * np.exp(2j)).astype(np.complex64)
  expected = identifier.outputs(windows).embedding
  for found in (
    identifier.outputs(turned).embedding,
    identifier.apply(identifier.variables, turned).embedding,
  ):
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=0.05)


def test_amplitudes_cannot_be_kept_complex(tmp_path):
  (tmp_path / "a").mkdir()
  np.save(tmp_path / "a" / "1.npy", np.ones((600, 30)))
  with pytest.raises(WipidError, match="holds amplitudes only"):
    convert(tmp_path, tmp_path / "out", complex=True)


def test_the_wall_clock_is_kept(real_data, tmp_path):
  path = next((real_data / "walk22" / "s1").iterdir())
  (tmp_path / "in" / "s1").mkdir(parents=True)
  (tmp_path / "in" / "s1" / path.name).symlink_to(path)
  options = ReadOptions(axes="T,S")
  dataset = convert(tmp_path / "in", tmp_path / "out", options=options).dataset
  with np.load(path) as arrays:
    np.testing.assert_allclose(
      dataset.segments[0].began + dataset.time, arrays["time"], rtol=0, atol=1e-3
    )


def test_predict_thins_and_reads_ntu_fi_as_conversion_did(wipid, tmp_path):
  profiles = RANDOM.uniform(30, 50, (2, 342, 1))
  for person, number in np.ndindex(2, 5):
    sample = profiles[person] + RANDOM.normal(size=(342, 64))
    # The packets that the layout drops look like the other person.
    sample[:, np.arange(64) % 4 > 0] += profiles[1 - person] - profiles[person]
    path = tmp_path / "in" / ("test_amp" if number else "train_amp") / str(person)
    path.mkdir(parents=True, exist_ok=True)
    scipy.io.savemat(path / f"{number}.mat", {"CSIamp": sample})
  dataset = convert(
    tmp_path / "in", tmp_path / "data", layout="ntu-fi", window=16
  ).dataset
  wipid_jax.train(dataset, tmp_path / "run", "svm")
  probe = tmp_path / "in" / "train_amp" / "1" / "0.mat"
  [answer] = wipid("predict", f"--workdir={tmp_path / 'run'}", "--json", probe).json
  assert (answer["nearest"], answer["windows"]) == ("1", 1)


@pytest.mark.parametrize(
  ("prepare", "message"),
  [
    (lambda x: 20 * np.log10(x + 1), "look like decibels"),
    (lambda x: x - x.mean(), "signed values"),
    (lambda x: x / x.max(), "values of about"),
  ],
)
def test_a_model_of_other_values_refuses_a_raw_capture(
  simulated_data, new_log, tmp_path, prepare, message
):
  windows, person = Dataset.open(simulated_data).select(["sim01", "sim02"]).arrays()
  identifier = wipid_jax.train(
    Dataset.from_arrays(prepare(windows), person), tmp_path, "svm"
  )
  raw = wipid_jax.read_capture(new_log(1))
  with pytest.raises(WipidError, match=message):
    identifier.identify(raw)
  assert identifier.identify(Capture.from_array(prepare(raw.amplitude))).nearest == "1"


@pytest.mark.parametrize("name", ["still5", "days5", "walk3/people"])
def test_real_amplitudes_are_told_from_their_decibels(real_data, tmp_path, name):
  dataset = convert(
    real_data / name, tmp_path / "data", window=150, windows_per_recording=2
  ).dataset
  arrays = dataclasses.replace(dataset, radio=None)
  decibels = dataclasses.replace(arrays, amplitude=20 * np.log10(arrays.amplitude + 1))
  assert [each.profile().values for each in (arrays, decibels)] == [
    None,
    "what look like decibels",
  ]
