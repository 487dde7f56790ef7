import dataclasses

import pytest

import wipid_jax
from tests.live.rig import Bench, Live
from wipid_jax import run
from wipid_jax.identity.calibration import Calibration


@pytest.fixture(scope="session")
def live_run(linear_run, tmp_path_factory):
  """`linear_run` with a set threshold, since calibrating on so few is erratic."""
  model = tmp_path_factory.mktemp("live") / run.MODEL
  model.mkdir()
  calibration = Calibration(spread=1e-3, separation=0.01, limit=170)  # About 0.5.
  dataclasses.replace(wipid_jax.load(linear_run), calibration=calibration).write(model)
  return model.parent


@pytest.fixture(scope="session")
def identifier(live_run):
  return wipid_jax.load(live_run)


@pytest.fixture
def bench(identifier):
  return Bench(identifier)


@pytest.fixture
def live(live_run):
  """Starts `wipid live`. None outlives the test."""
  started = []

  def start(*flags):
    started.append(Live(f"--workdir={live_run}", *flags))
    return started[-1]

  yield start
  for each in started:
    each.process.kill()
    each.process.wait()
