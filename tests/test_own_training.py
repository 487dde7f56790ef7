"""The examples of docs/own-training.md, on two devices."""

import contextlib
import os
import pickle
import types

import jax
import numpy as np
import pytest

from tests import pages
from wipid_jax.cli import main

pytestmark = pytest.mark.slow

RESULTS = """
import pickle
from jax.sharding import Mesh, NamedSharding, PartitionSpec

step_input = windows[:32], wipid_jax.Labels(person[:32])
halves = NamedSharding(Mesh(jax.devices(), ("data",)), PartitionSpec("data"))
fresh = wipid_jax.create_train_state(model, jax.random.key(0), windows, optax.sgd(0.1))
whole, sharded = (
  wipid_jax.train_step(fresh, *each)[0]
  for each in (step_input, jax.device_put(step_input, halves))
)
logits = wipid_jax.eval_step(sharded, jax.device_put(windows[:32], halves)).logits
last = config.updated({"train.keep": "last"})
looped = wipid_jax.train(dataset, None, last, split=split)


class optuna:  # As much of it as the page uses.
  TrialPruned, reports = KeyError, 0

  def suggest_float(self, name, low, high, log):
    return config.train.learning_rate

  def report(self, value, step):
    self.reports += 1

  def should_prune(self):
    return True


trial = optuna()
try:
  objective(trial)
except optuna.TrialPruned:
  pass
found = {
  "accuracy": np.mean(outputs.logits.argmax(axis=1) == person),
  "losses": [row["loss"] for row in identifier.history],
  "looped": [trained["params"], looped.variables["params"]],
  "epochs": [len(early.history), len(later.history), trial.reports],
  "tasks": losses,
  "variables": [state.variables["params"], again.variables["params"]],
  "restored": [restored, tuned.variables],
  "heads": [each.variables["params"]["head"]["kernel"] for each in (whole, sharded)],
  "shards": [shard.data.shape for shard in logits.addressable_shards],
}
with open("results.pickle", "wb") as file:
  pickle.dump(jax.device_get(found), file)
"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
  folder = tmp_path_factory.mktemp("own-training")
  with contextlib.chdir(folder):
    assert {main.run(command) for command in pages.commands("own-training.md")} == {0}
  settings = {"JAX_NUM_CPU_DEVICES": "2"}
  snippets = pages.snippets("own-training.md")
  pages.run_program(folder, *snippets, RESULTS, env=os.environ | settings)
  return types.SimpleNamespace(**pickle.loads((folder / "results.pickle").read_bytes()))


def test_the_plain_loop_and_the_contrastive_loss_learn(page):
  assert page.accuracy > 0.9
  assert page.losses[1] < page.losses[0]


def test_the_steps_follow_their_inputs_sharding(page):
  assert page.shards == [(16, 3), (16, 3)]
  np.testing.assert_allclose(*page.heads, atol=1e-5)


def test_changed_weights_are_saved_and_orbax_restores_a_run(page):
  np.testing.assert_equal(*page.variables)
  np.testing.assert_equal(*page.restored)


def test_the_four_lines_end_with_the_weights_of_train(page):
  for ours, theirs in zip(*map(jax.tree.leaves, page.looped), strict=True):
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_a_training_is_stopped_resumed_and_pruned(page):
  assert page.epochs == [1, 3, 1]


def test_each_task_has_its_metric(page):
  parts = [page.tasks[task] for task in ("person", "movement", "session")]
  assert page.tasks["loss"] == pytest.approx(sum(parts))
