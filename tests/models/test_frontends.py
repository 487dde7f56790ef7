"""Front ends and the fitted scaling, against NumPy, SciPy and known signals."""

import dataclasses

import jax
import numpy as np
import pytest
from scipy import ndimage, signal

from tests.runs import toy_dataset
from wipid_jax.batch import Batch
from wipid_jax.config import Config, InputConfig
from wipid_jax.data import cut_windows
from wipid_jax.models import frontends
from wipid_jax.models.building import build_model
from wipid_jax.training import fitting
from wipid_jax.training.feed import Feeder

WINDOWS = np.random.default_rng(0).uniform(1, 9, (2, 2, 3, 40)).astype(np.float32)
PACKETS = WINDOWS.reshape(2, 6, 40).swapaxes(1, 2)


def prepared(windows=WINDOWS, **settings):
  config = InputConfig(**{"smoothing": 1} | settings)
  return jax.jit(frontends.Shipped(frontends.amplitude, config))(Batch(windows))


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
  constant = np.where(np.arange(8).reshape(2, 4), dataset.amplitude, 2)
  dataset = dataclasses.replace(dataset, amplitude=constant)
  settings = {"input.smoothing": 1, "input.scaling": scaling, "input.components": 3}
  config = Config().updated(settings)
  train = dataset.windows(dataset.spans[::2])
  fitted = fitting.fit_closed_form(
    build_model(config, 3), config.input, Feeder(dataset), train, train
  )
  packets = cut_windows(dataset.amplitude, train.start, 16).transpose(0, 3, 1, 2)
  return np.asarray(frontends.project(fitted["scaling"], packets.reshape(-1, 8)))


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


def received(channel, time=None):
  """A simulated channel `[A, S, T]`, under each packet's own phase, slope and gain."""
  random, (_, subcarriers, length) = np.random.default_rng(0), channel.shape
  offset, slope = random.uniform(-np.pi, np.pi, (2, length))
  turn = np.exp(1j * (offset + slope / 9 * np.arange(subcarriers)[:, None]))
  csi = (channel * turn * random.uniform(0.5, 2, length))[None].astype(np.complex64)
  time = np.zeros(length) if time is None else time - time[0]
  return Batch(np.abs(csi), csi, time[None].astype(np.float32))


def angles(features):
  cosine, sine = np.split(np.asarray(features), 2, axis=-1)
  return np.arctan2(sine, cosine)


def test_phase_is_each_antennas_lead_over_the_first():
  lead = np.random.default_rng(1).uniform(-1.5, 1.5, (3, 5, 1))
  found = angles(jax.jit(frontends.phase)(received(np.exp(1j * lead) * np.ones(20))))
  np.testing.assert_allclose(found[0], [(lead[1:] - lead[0]).ravel()] * 20, atol=1e-4)


def test_one_antennas_phase_keeps_its_bends_and_loses_its_slope():
  steps = np.array([0.3, -0.3, 0.5, 0, -0.5])
  channel = np.exp(1j * np.cumsum([0, *steps + 0.2]))[None, :, None] * np.ones(20)
  np.testing.assert_allclose(
    angles(frontends.phase(received(channel)))[0], [steps] * 20, atol=1e-4
  )


@pytest.mark.parametrize("antennas", [1, 3])
@pytest.mark.parametrize("rate", [200, 500])
def test_doppler_follows_a_reflector_that_speeds_up_under_an_uneven_clock(
  rate, antennas
):
  random = np.random.default_rng(2)
  time = np.sort(random.choice(2 * rate, rate * 8 // 5, replace=False)) / rate
  shift_hz = np.where(time < 1, 14, 36)
  path = np.arange(antennas * 30).reshape(-1, 30, 1) / 5 + 2 * np.pi * shift_hz * time
  found = jax.jit(frontends.doppler)(received(1 + 0.1 * np.exp(1j * path), time))[0]
  peaks = frontends.DOPPLER_HZ[np.argmax(found, axis=1)]
  np.testing.assert_allclose(peaks[2:14], 14, atol=2)
  np.testing.assert_allclose(peaks[18:30], 36, atol=2)
