"""The input transform and its fitting, against NumPy and SciPy."""

import jax
import numpy as np
import pytest
from scipy import ndimage, signal

from tests.runs import toy_dataset
from wipid_jax.config import Config, InputConfig
from wipid_jax.data import cut_windows, list_windows
from wipid_jax.feed import Feeder
from wipid_jax.models import Recogniser, transform
from wipid_jax.training import fitting

WINDOWS = np.random.default_rng(0).uniform(1, 9, (2, 2, 3, 40)).astype(np.float32)
PACKETS = WINDOWS.reshape(2, 6, 40).swapaxes(1, 2)


def prepared(windows=WINDOWS, **settings):
  config = InputConfig(**{"smoothing": 1} | settings)
  return jax.jit(transform.prepare, static_argnums=0)(config, windows)


@pytest.mark.parametrize("width", [1, 4, 5])
def test_smoothing_is_a_moving_average(width):
  expected = ndimage.uniform_filter1d(PACKETS, width, axis=1, mode="nearest")
  np.testing.assert_allclose(prepared(smoothing=width), expected, rtol=1e-5)


def test_lowpass_is_a_zero_phase_butterworth_filter():
  expected = signal.filtfilt(*signal.butter(5, 0.2), PACKETS, axis=1)
  np.testing.assert_allclose(prepared(lowpass=0.2), expected, atol=1e-4)


def test_gain_is_divided_out_and_a_silent_packet_stays_zero():
  gain = np.arange(40, dtype=np.float32)
  expected = PACKETS / PACKETS.mean(axis=2, keepdims=True) * (gain > 0)[:, None]
  found = prepared(WINDOWS * gain, normalise_gain=True)
  np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize(("most", "run"), [(10, 4), (15, 3), (50, 1)])
def test_shortening_averages_neighbouring_packets(most, run):
  means = [PACKETS[:, t : t + run].mean(axis=1) for t in range(0, 41 - run, run)]
  np.testing.assert_allclose(prepared(max_length=most), np.stack(means, 1), rtol=1e-5)


def scaled_training_packets(scaling):
  """`[P, C]`, of a toy dataset whose first channel never changes."""
  dataset = toy_dataset()
  dataset.amplitude[:, 0, 0] = 2
  settings = {"input.smoothing": 1, "input.scaling": scaling, "input.components": 3}
  recogniser = Recogniser.of(Config().updated(settings), 3)
  train = list_windows(dataset, dataset.spans[::2])
  fitted = fitting.fit_closed_form(recogniser, Feeder(dataset), train, train)
  packets = cut_windows(dataset.amplitude, train.start, 16).transpose(0, 3, 1, 2)
  return np.asarray(transform.project(fitted["scaling"], packets.reshape(-1, 8)))


def test_minmax_maps_the_training_part_onto_zero_to_one():
  x = scaled_training_packets("minmax")
  np.testing.assert_allclose([x.min(0), x.max(0)], [[0] * 8, [0] + [1] * 7], atol=1e-5)


def test_standard_scaling_gives_zero_mean_and_unit_deviation():
  x = scaled_training_packets("standard")
  np.testing.assert_allclose([x.mean(0), x.std(0)], [[0] * 8, [0] + [1] * 7], atol=1e-4)


def test_pca_keeps_the_largest_components():
  largest = np.linalg.eigvalsh(np.cov(scaled_training_packets("standard").T))[:-4:-1]
  found = np.cov(scaled_training_packets("pca").T, bias=True)
  np.testing.assert_allclose(found, np.diag(largest / largest.mean()), atol=1e-3)


def test_whitening_evens_out_the_directions():
  before, after = (scaled_training_packets(s)[:, 1:] for s in ("standard", "whiten"))
  assert np.linalg.cond(np.cov(after.T)) < np.linalg.cond(np.cov(before.T)) / 10
