"""`--init_from`."""

import jax
import numpy as np
import pytest

import wipid_jax
from tests.runs import toy_dataset
from wipid_jax.data import Dataset


@pytest.fixture
def tune(wipid, tiny_run, tmp_path):
  def run(data, *flags):
    places = f"--data={data}", f"--workdir={tmp_path / 'run'}"
    return wipid("train", *places, f"--init_from={tiny_run}", *flags)

  return run


def test_all_but_the_head_starts_from_the_parent(tune, tiny_run, tmp_path):
  toy_dataset(["x", "y", "z"], seed=1).save(tmp_path / "data")
  frozen = "--config.train.learning_rate=0", "--config.train.epochs=1"
  assert tune(tmp_path / "data", *frozen).status == 0
  child, parent = wipid_jax.load(tmp_path / "run"), wipid_jax.load(tiny_run)
  assert child.people == ("x", "y", "z")
  ours, theirs = jax.device_get([m.variables["params"] for m in (child, parent)])
  assert not np.allclose(ours.pop("head")["kernel"], theirs.pop("head")["kernel"])
  np.testing.assert_equal(ours, theirs)
  for name in ("offset", "scale"):
    np.testing.assert_array_equal(
      child.variables["scaling"][name], parent.variables["scaling"][name]
    )


def test_what_the_parent_saw_stays_out_of_later_scores(tune, toy_data, tmp_path):
  toy_dataset(seed=1).save(tmp_path / "data")
  assert tune(tmp_path / "data", "--config.train.epochs=1").status == 0
  evaluation = wipid_jax.evaluate(tmp_path / "run", Dataset.open(toy_data))
  assert len(evaluation.windows) == 30


def test_a_test_part_that_the_parent_saw_is_refused(tune, toy_data, tmp_path):
  assert "packets in the test part" in tune(toy_data, "--split=recording").refusal
  assert not (tmp_path / "run").exists()


def test_another_network_is_refused(tune, toy_data):
  refused = tune(toy_data, "--config.model.width=16")
  assert "--config.model.width is 16, but 8" in refused.refusal


def test_another_shape_is_refused(tune, simulated_data):
  assert "earlier captures have 2 x 4" in tune(simulated_data).refusal


def test_a_model_without_a_network_is_refused(tune, simulated_data, linear_run):
  assert "no network" in tune(simulated_data, f"--init_from={linear_run}").refusal


def test_without_a_test_part_the_parents_own_data_serves(tune, toy_data):
  assert tune(toy_data, "--split=none", "--config.train.epochs=1").status == 0
