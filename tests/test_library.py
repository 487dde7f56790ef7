"""The package inside other programs: its import, and the examples of docs/api.md."""

import contextlib
import os
import pickle
import types

import jax
import numpy as np
import pytest

import wipid_jax
from tests import pages
from wipid_jax.cli import main

IMPORT = """
import logging, os, sys

sys.argv.append("--no_such_flag")
import wipid_jax

assert "jax" not in sys.modules

import flax, jax, optax
from absl import flags
from jax._src import xla_bridge


def state():
  variables = {k: v for k, v in os.environ.items() if k.startswith(("JAX", "XLA"))}
  return dict(jax.config.values), variables, set(flags.FLAGS), logging.root.handlers[:]


before = state()
from wipid_jax import *

assert state() == before
assert not flags.FLAGS.is_parsed()
assert not xla_bridge.backends_are_initialized()
"""

RESULTS = """
import pickle

names = "figures sharded_logits answer scores windows saliency gestures changed"
found = {name: globals()[name] for name in [*names.split(), "nnx_losses", "csi"]}
found |= {"lstm_accuracy": lstm_accuracy, "truth": truth, "named": result.predictions}
found["lstm_embedding"] = lstm.embed(csi[:2])
found["own"] = identifier.variables, start, tuned.variables, after_pwconv
found["shards"] = [shard.data.shape for shard in sharded_logits.addressable_shards]
found["nnx_statistics"] = jax.tree.leaves(nnx.state(network, nnx.BatchStat))
with open("results.pickle", "wb") as file:
  pickle.dump(jax.device_get(found), file)
"""


def test_importing_every_public_name_has_no_side_effect(tmp_path):
  done = pages.run_program(tmp_path, IMPORT)
  assert done.stdout + done.stderr == ""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
  """What the examples computed, on two devices."""
  folder = tmp_path_factory.mktemp("api")
  with contextlib.chdir(folder):
    assert {main.run(command) for command in pages.commands("api.md")} == {0}
  settings = {"JAX_NUM_CPU_DEVICES": "2"}
  pages.run_program(
    folder, *pages.snippets("api.md"), RESULTS, env=os.environ | settings
  )
  results = pickle.loads((folder / "results.pickle").read_bytes())
  return types.SimpleNamespace(folder=folder, **results)


@pytest.fixture(scope="module")
def logits(page):
  """The page's model on one device."""
  identifier = wipid_jax.load(page.folder / "run")
  return jax.jit(lambda x: identifier.apply(identifier.variables, x).logits)


def test_training_from_arrays_learns(page):
  assert page.figures["split"] == "recording"
  assert page.figures["accuracy"] > 0.9


def test_the_bilstm_learns_and_exports(page):
  assert page.lstm_accuracy > 0.9
  model = jax.export.deserialize(
    bytearray((page.folder / "lstm.stablehlo").read_bytes())
  )
  found = model.call(page.csi[:2])["embedding"]
  np.testing.assert_allclose(found, page.lstm_embedding, atol=1e-4)


def test_a_folds_predictions_line_up_with_its_windows(page):
  assert page.named == page.truth
  assert set(page.truth) == {"sim01", "sim02"}


def test_sharded_outputs_equal_one_devices(page, logits):
  assert page.shards == [(4, 3), (4, 3)]
  expected = np.vstack([logits(half) for half in np.split(page.csi[:8], 2)])
  np.testing.assert_allclose(page.sharded_logits, expected, atol=1e-3)


def test_a_guest_is_enrolled_named_and_forgotten(page):
  assert page.answer.person == "Guest"
  assert page.scores[-1] == pytest.approx(page.answer.score, abs=1e-5)
  stored = wipid_jax.Gallery.open(page.folder / "home.gallery")
  assert stored.people == ("sim01", "sim02", "sim03")


def test_saliency_agrees_with_finite_differences(page, logits):
  size = np.sqrt(np.sum(page.saliency**2, axis=(1, 2, 3)))
  step = 0.1 * page.saliency / size[:, None, None, None]
  up, down = (logits(page.windows + sign * step).max(axis=1) for sign in (1, -1))
  assert np.all(size > 0)
  np.testing.assert_allclose((up - down) / 0.2, size, rtol=0.05)


def test_a_block_runs_inside_another_model(page):
  assert page.gestures.shape == (2, 5)
  assert np.isfinite(page.gestures).all()
  assert page.changed["batch_stats"]["Stage_0"]["local_norm"]["mean"].any()


def test_the_network_trains_in_nnx(page):
  assert page.nnx_losses[-1] < page.nnx_losses[0]
  # Means start at zero and variances at one.
  assert {np.isin(array, (0, 1)).all() for array in page.nnx_statistics} == {False}


def test_a_run_starts_with_its_weights_inside_another_model_and_returns_from_nnx(page):
  own, inside, tuned, activations = page.own
  np.testing.assert_equal(inside["params"]["base"], own["params"])
  np.testing.assert_equal(tuned["scaling"], own["scaling"])
  before, after = (each["params"]["pwconv"]["dense"]["kernel"] for each in (own, tuned))
  assert 0 < np.abs(after - before).max() < 0.1  # Five steps of 0.01.
  assert activations.shape[::2] == (2, before.shape[1])
