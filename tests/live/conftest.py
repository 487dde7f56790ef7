import dataclasses

import pytest

import wipid_jax
from tests.live.rig import Bench, Live
from wipid_jax.runs.model_folder import write_model


@pytest.fixture(scope="session")
def live_run(simulated_data, tmp_path_factory):
  """A closed-form model, with a limit so wide that one window is always enough."""
  folder = tmp_path_factory.mktemp("live")
  config = wipid_jax.load_config("default", {"model.statistics": 1.0})
  trained = wipid_jax.train(wipid_jax.Dataset.open(simulated_data), folder, config)
  calibration = dataclasses.replace(trained.calibration, openness=4.0)
  (model := tmp_path_factory.mktemp("lenient") / "model").mkdir()
  write_model(dataclasses.replace(trained, calibration=calibration), model)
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
    with each.process:  # Closes its pipes.
      each.process.kill()
