import csiread
import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from wipid_jax.capture import IntelDecoder, concatenate
from wipid_jax.data import Dataset
from wipid_jax.data.simulate import channel, simulate, simulate_log


def features(person, session, recording, packets=200):
  """The mean of gain-normalised packets in each second."""
  decoder = IntelDecoder()
  log = simulate_log(person, session, recording, packets=packets)
  amplitude = concatenate([decoder.feed(log), decoder.finish()]).amplitude
  normalised = amplitude / amplitude.mean(axis=(1, 2), keepdims=True)
  return normalised.reshape(-1, 100, 90).mean(axis=1)


def test_logs_are_what_csiread_expects(tmp_path):
  simulate(tmp_path, people=1, sessions=1, recordings=1)
  log = csiread.Intel(str(tmp_path / "sim01/session1/recording01.dat"), if_report=False)
  log.read()
  steps = np.round(np.diff(log.timestamp_low.astype(float)) / 1e4)
  assert log.count == 1000
  assert np.median(steps) == 1 and 5 < (steps > 1).sum() < 50
  assert len(set(log.agc)) > 1
  assert np.abs(log.csi.view(float)).max() < 127


def test_a_log_depends_on_its_numbers_and_the_seed_alone(tmp_path):
  names = simulate(tmp_path, people=3, sessions=2, recordings=2, seed=5, packets=20)
  written = (tmp_path / names[1] / "session2/recording01.dat").read_bytes()
  assert written == simulate_log(1, 1, 0, seed=5, packets=20)
  assert written != simulate_log(1, 1, 0, seed=6, packets=20)


def test_one_echo_ripples_the_spectrum_as_two_paths_do():
  room = channel.Room(np.array([[0.0, 10.0, 1.2]]), np.array([20.0]))
  response = channel.respond(room, None, np.zeros(1), np.random.default_rng(0))
  hertz = 2.437e9 + 312.5e3 * np.array([-28, -1, 28])
  leg = np.hypot(1, 10)
  direct, echo, delay = 1 / 2, 20 / leg**2, (2 * leg - 2) / 299_792_458
  power = direct**2 + echo**2 + 2 * direct * echo * np.cos(2 * np.pi * hertz * delay)
  np.testing.assert_allclose(np.abs(response[0, 1, [0, 14, 29]]) ** 2, power)


def test_people_are_told_apart_and_less_well_on_another_day():
  def table(people, session, recordings):
    rows = [features(p, session, r) for p in people for r in recordings]
    return np.concatenate(rows), np.repeat(people, 2 * len(recordings))

  people = np.arange(8)
  model = LinearDiscriminantAnalysis(solver="eigen", shrinkage="auto", n_components=7)
  model.fit(*table(people, 0, range(6)))
  held_out = table(people, 0, [6, 7])
  assert model.score(*held_out) >= 0.95
  assert 1 / 8 < model.score(*table(people, 1, [0, 1])) < 0.9

  def distance(windows):
    offsets = model.transform(windows)[:, None] - model.transform(model.means_)
    return np.linalg.norm(offsets, axis=-1).min(axis=1)

  outsiders = np.concatenate([features(p, 0, 0) for p in (8, 9, 10, 11, None)])
  assert (distance(outsiders)[:, None] > distance(held_out[0])).mean() > 0.9


def test_the_empty_room_is_stiller_than_a_person():
  def motion(person):
    return features(person, 0, 0, packets=1000).std(axis=0).mean()

  assert motion(None) < motion(0) / 3


def test_simulated_data_is_called_simulated(wipid, tmp_path):
  sizes = "--people=2", "--recordings=1", "--packets=500"
  assert "4 simulated logs" in wipid("simulate", f"--out={tmp_path}/logs", *sizes).out
  assert "simulated." in wipid("convert", tmp_path / "logs", f"--out={tmp_path}/d").out
  assert Dataset.open(tmp_path / "d").simulated


@pytest.mark.parametrize("flag", ["--people=0", "--recordings=-1", "--seed=-1"])
def test_impossible_sizes_end_with_a_message(wipid, tmp_path, flag):
  done = wipid("simulate", f"--out={tmp_path}", flag)
  assert done.status == 1 and flag.replace("=", " is ") in done.err
