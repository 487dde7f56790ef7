"""The gait systems' parts, against SciPy, scikit-learn, PyWavelets and plain DTW."""

import functools
import sys

import jax
import numpy as np
import pytest
import pywt
from scipy import ndimage, signal
from sklearn.decomposition import PCA

import wipid_jax
from wipid_jax import Dataset, WipidError
from wipid_jax.batch import Batch
from wipid_jax.capture import ReadOptions
from wipid_jax.config.recipes import load_recipe
from wipid_jax.ingest.convert import convert
from wipid_jax.models.baselines import gait, warping
from wipid_jax.models.discriminants import Labelled

RANDOM = np.random.default_rng(0)


def swaying(hz, rate, length=400, depth=0.1):
  """One window of 1 x 8, in which half of the subcarriers rise as the others fall."""
  time = np.arange(length) / rate
  sway = depth * np.sin(2 * np.pi * hz * time) * np.resize([1, -1], 8)[:, None]
  return Batch((1 + sway[None, None]).astype("f"), None, time[None].astype("f"))


@pytest.mark.parametrize("rate", [50, 200])
def test_band_pass_is_scipys_at_any_packet_rate(rate):
  x = RANDOM.normal(size=(1, 2000, 2)).astype("f")
  expected = x
  for cutoff, kind in (1, "highpass"), (3, "lowpass"):
    sections = signal.butter(2, cutoff, kind, fs=rate, output="sos")
    expected = signal.sosfiltfilt(sections, expected, axis=1)
  found = gait.band_pass(x, np.array([1999 / rate]), 1, 3)
  np.testing.assert_allclose(found[:, 500:-500], expected[:, 500:-500], atol=0.02)


def test_steps_measure_the_power_and_the_shape_of_a_sway():
  found = jax.jit(gait.steps)(swaying(1, 50))[0, 2:-2]
  amplitude = 0.1 / (1 + (1 / 2) ** 4) / (1 + 0.3**4)
  power, slope = amplitude**2 / 2, (amplitude * 2 * np.pi / 50) ** 2 / 2
  expected = [*np.log([power, slope, 2 * amplitude]), 1.5]  # A sine's kurtosis.
  np.testing.assert_allclose(found, [expected] * 8, atol=0.05)


def test_wavelets_approximate_the_strongest_component():
  found = jax.jit(gait.wavelets)(swaying(0.5, 50))[0, :, 0]
  sway = 0.1 * 8**0.5 * np.sin(np.pi * np.arange(400) / 50)
  expected = pywt.wavedec(sway, "db2", level=3)[0]
  np.testing.assert_allclose(found * np.sign(found @ expected), expected, atol=0.02)


def test_denoised_is_three_components_under_a_hann_window():
  windows = RANDOM.uniform(1, 2, (1, 2, 4, 60)).astype("f")
  x = windows.reshape(8, 60).T / windows.reshape(8, 60).mean(axis=0)[:, None]
  pca, hann = PCA(3).fit(x), signal.windows.hann(11)
  rebuilt = pca.transform(x) @ pca.components_
  expected = ndimage.convolve1d(rebuilt, hann / hann.sum(), axis=0, mode="constant")
  np.testing.assert_allclose(
    jax.jit(gait.denoised)(Batch(windows))[0], expected, atol=1e-4
  )


def test_distances_add_up_each_channels_cheapest_path():
  def cheapest(a, b):
    @functools.cache
    def cost(i, j):
      if min(i, j) < 0:
        return 0 if i == j else np.inf
      return (a[i] - b[j]) ** 2 + min(
        cost(i - 1, j), cost(i, j - 1), cost(i - 1, j - 1)
      )

    return cost(len(a) - 1, len(b) - 1) ** 0.5

  probes, examples = RANDOM.normal(size=(2, 7, 3)), RANDOM.normal(size=(4, 7, 3))
  expected = [[sum(map(cheapest, p.T, e.T)) for e in examples] for p in probes]
  np.testing.assert_allclose(warping.distances(probes, examples), expected, rtol=1e-5)


@pytest.mark.parametrize(
  ("people", "named"), [([0, 1, 1, 0], 1), ([2, 1, 0, 0], 2), ([1, 0, 2, 2], 1)]
)
def test_three_neighbours_vote_and_the_nearest_breaks_a_tie(people, named):
  model, levels = warping.WarpedNeighbours(None), np.arange(1.0, 5)[:, None, None]
  fitted = model.fit(
    Labelled(levels * np.ones((5, 1)), np.array(people), None, 4), None, 4
  )
  logits = jax.jit(model.classify)(fitted, np.zeros((1, 5, 1), "f")).logits
  assert logits.argmax() == named


@pytest.fixture(scope="module")
def walkers():
  """Simulated: two people with the same static channel, and different paces."""
  random = np.random.default_rng(0)
  paces = np.tile([0.8, 2.4], 10) * random.uniform(0.95, 1.05, 20)
  windows = np.concatenate([swaying(hz, 200, 300).amplitude for hz in paces])
  windows += random.normal(0, 0.003, windows.shape)
  return Dataset.from_arrays(windows, np.arange(20) % 2)


@pytest.mark.parametrize("recipe", ["wiwho", "freesense"])
def test_a_dtw_recipe_knows_people_by_pace_and_exports(walkers, recipe, tmp_path):
  identifier = wipid_jax.train(walkers, tmp_path / "run", recipe)
  assert wipid_jax.evaluate(identifier, walkers).closed_set.accuracy == 1
  assert wipid_jax.export(identifier, tmp_path / "model").error < 1e-4


def test_a_missing_extra_is_named_before_anything_is_written(
  walkers, tmp_path, monkeypatch
):
  monkeypatch.setitem(sys.modules, "pywt", None)
  jax.clear_caches()  # Another test has traced this front end.
  with pytest.raises(WipidError, match=r"pip install '.\[gait\]'"):
    wipid_jax.train(walkers, tmp_path / "run", "freesense")
  assert not (tmp_path / "run").exists()


def test_a_capture_without_a_clock_counts_as_at_the_runs_rate(tmp_path):
  for number, hz in enumerate(np.tile([0.8, 2.4], 5) + np.arange(10) / 100):
    (folder := tmp_path / "logs" / str(number % 2)).mkdir(parents=True, exist_ok=True)
    values, _, time = swaying(hz, 50, 100)
    np.savez(folder / f"{number}.npz", csi=values[0, 0].T, time=time[0])
  options = ReadOptions(axes="T,S")
  dataset = convert(
    tmp_path / "logs", tmp_path / "data", window=100, options=options
  ).dataset
  identifier = wipid_jax.train(
    dataset, tmp_path / "run", load_recipe("lda:input.frontend=steps")
  )
  timed = swaying(1.3, 50, 100)
  np.testing.assert_allclose(
    identifier.embed(timed._replace(time=0 * timed.time)),
    identifier.embed(timed),
    rtol=0.01,
  )
  with pytest.raises(WipidError, match="has no clock, but the model reads"):
    wipid_jax.evaluate(identifier, Dataset.from_arrays(*dataset.arrays()))
