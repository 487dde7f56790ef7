"""Who gets a name, on simulated rooms and on real ones."""

import dataclasses
import itertools

import numpy as np
import pytest

import wipid_jax
from tests.runs import WINDOW
from tools import half_minute, strangers
from tools.trials import Shares
from wipid_jax import Capture
from wipid_jax.data.simulate import simulate, simulate_log
from wipid_jax.ingest.convert import convert

STATISTICS = wipid_jax.load_config("default", {"model.statistics": 1.0})
NETWORK = {"model.autoencoder": "none", "model.width": 8, "model.stages": 0}
RECIPES = {
  "statistics": STATISTICS,
  "lda": "lda",
  "svm": "svm",
  "network": wipid_jax.load_config("paper", NETWORK | {"train.epochs": 20}),
}
RANDOM = np.random.default_rng(0)
NO_SIGNAL = [
  np.full((WINDOW, 3, 30), 20.0),
  RANDOM.uniform(0, 40, (WINDOW, 3, 30)),
  RANDOM.normal(20, 2, (2 * WINDOW, 3, 30)),
]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
  path = tmp_path_factory.mktemp("logs") / "log.dat"

  def capture(person, recording, session=0):
    path.write_bytes(simulate_log(person, session, recording, packets=2 * WINDOW))
    return wipid_jax.read_capture(path)

  return capture


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
  folder = tmp_path_factory.mktemp("pair")
  simulate(folder / "logs", people=2, sessions=1, recordings=15, packets=2 * WINDOW)
  return convert(folder / "logs", folder / "data", window=WINDOW).dataset


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_household_of_two_names_no_stranger_room_or_noise(
  pair, read, tmp_path, recipe
):
  identifier = wipid_jax.train(pair, tmp_path, RECIPES[recipe])
  others = [identifier.identify(read(person, 20)).person for person in range(2, 42)]
  assert np.mean(np.not_equal(others, None)) <= 0.1
  nobody = [*map(Capture.from_array, NO_SIGNAL), *(read(None, n) for n in range(3))]
  assert [identifier.identify(each).person for each in nobody] == [None] * 6
  own = [identifier.identify(read(1, n)) for n in range(20, 30)]
  assert [answer.person for answer in own].count("sim02") >= 7


@pytest.mark.parametrize("recipe", ["statistics", "lda"])
def test_someone_with_ten_times_the_data_is_named_too(read, tmp_path, recipe):
  keys = [(0, n) for n in range(30, 90)] + [(p, n) for p in (1, 2) for n in range(6)]
  packets = np.array([read(*key).amplitude for key in keys])
  windows = np.moveaxis(packets.reshape(-1, WINDOW, 3, 30), 1, 3)
  person, recording = np.repeat(keys, 2, axis=0).T
  dataset = wipid_jax.Dataset.from_arrays(windows, person, recording=recording)
  identifier = wipid_jax.train(dataset, tmp_path, RECIPES[recipe])
  named = [identifier.identify(read(0, n)).person for n in range(20, 30)]
  assert named.count("0") >= 7


@pytest.mark.parametrize("size", [1, 3])
def test_a_new_day_does_not_make_everyone_alike(simulated_data, read, tmp_path, size):
  dataset = wipid_jax.Dataset.open(simulated_data)
  identifier = wipid_jax.train(dataset, tmp_path / "run", STATISTICS)
  for person in range(10, 10 + size):
    captures = [identifier.windows(read(person, n, session=1)) for n in range(5)]
    gallery = identifier.enroll(tmp_path / "gallery", str(person), captures)
  own, others = (
    [identifier.identify(read(*key, session=1), gallery).person for key in keys]
    for keys in ([(10, n) for n in range(5, 15)], [(p, 5) for p in range(20, 60)])
  )
  assert own.count("10") >= 7
  assert np.mean(np.not_equal(others, None)) <= 0.1


def test_no_signal_gets_no_name_however_lenient_the_threshold(pair, tmp_path):
  identifier = wipid_jax.train(pair, tmp_path, "lda")
  for capture in map(Capture.from_array, NO_SIGNAL):
    itself = identifier.embed(identifier.windows(capture))[:1] * np.ones((9, 1))
    itself += RANDOM.normal(0, 0.3 * itself.std(), itself.shape)
    gallery = identifier.new_gallery().with_windows("noise", itself)
    calibration = dataclasses.replace(identifier.calibration, openness=1e3)
    lenient = dataclasses.replace(identifier, calibration=calibration)
    answer = lenient.identify(capture, gallery)
    assert (answer.score > answer.threshold, answer.person) == (True, None)
    assert "holds no signal" in answer.caveat


@pytest.fixture(scope="module")
def measured(real_data, tmp_path_factory):
  """Rows of the table, for `default` without its network."""
  workdir = tmp_path_factory.mktemp("strangers")
  recipe = workdir / "statistics.py"
  recipe.write_text("def get_config():\n  return " + repr(STATISTICS.sections()))

  def rows(source, cases, rate=0.05):
    dataset = strangers.open_source(real_data, workdir, source)
    each = (strangers.with_a_run(workdir, recipe, case) for case in cases(dataset))
    table = strangers.tabulate(itertools.chain.from_iterable(each), rate)
    return {row: Shares(*np.mean(parts, axis=0)) for row, parts in table.items()}

  return rows


@pytest.mark.slow
def test_wiper81_keeps_the_promised_rates(measured):
  rows = measured("Wi-PER81", lambda data: strangers.wiper_cases(data, 2, galleries=4))
  assert len(rows) == 11
  for row, shares in rows.items():
    assert max(shares.strangers_windows, shares.strangers_live) <= 0.1, row
    # Without a network the limit gains nothing from more people, and errs strict.
    assert shares.own_windows >= (0.25 if "from 6 s" in row else 0.5), row


def test_the_rate_moves_the_share_of_strangers_at_every_size(measured):
  def new_day(data):
    return list(strangers.wiper_cases(data, 1, galleries=4))[2:3]

  strict, lenient = (measured("Wi-PER81", new_day, rate) for rate in (0.02, 0.3))
  for row, shares in strict.items():
    assert 2 * shares.strangers_windows < lenient[row].strangers_windows, row


def test_walk3s_empty_room_is_nobody_known(real_data, tmp_path):
  dataset = convert(real_data / "walk3" / "people", tmp_path / "data").dataset
  identifier = wipid_jax.train(dataset, tmp_path / "run", STATISTICS)
  rooms = map(wipid_jax.read_capture, (real_data / "walk3" / "empty").iterdir())
  assert [identifier.identify(room).person for room in rooms] == [None] * 3


def test_half_a_minute_names_own_people_and_few_strangers(real_data):
  sets = [half_minute.load(real_data, *each) for each in half_minute.SETS.items()]
  for corrections, fewest in {False: 0.6, True: 0.82}.items():
    own, _, passed = half_minute.score_sets(sets, corrections=corrections).T
    assert own.mean() >= fewest
    assert passed.mean() <= 0.05 and passed.max() <= 0.1
  for seconds in (5, 10):
    assert half_minute.score_sets(sets, seconds)[:, 2].max() <= 0.1
