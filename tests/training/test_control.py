"""Stopping, extending and freezing a training, and a loop that equals `train`."""

import dataclasses
import shutil

import jax
import numpy as np
import optax
import pytest

import wipid_jax
from tests.runs import TINY, tiny_training, toy_dataset
from wipid_jax import Labels, train
from wipid_jax.models import channels_last

FLAT = {"model.autoencoder": "none", "model.stages": 0}
LAST = {"train.average": False, "train.keep": "last"}


def tiny(settings):
  return wipid_jax.load_config(TINY, settings)


def assert_equal_trees(*trees):
  np.testing.assert_equal(*jax.device_get(trees))


@pytest.mark.parametrize(
  "config",
  [
    tiny(LAST),
    wipid_jax.load_config("small", {"train.epochs": 2, "train.epoch_windows": 64}),
  ],
)
def test_a_loop_of_the_public_parts_ends_with_the_same_variables(config):
  dataset, same = toy_dataset(), {"split": "recording", "seed": 3}
  state = wipid_jax.start_training(dataset, config, **same)
  for windows, labels in wipid_jax.batches(dataset, config, **same):
    state, _ = wipid_jax.train_step(state, windows, labels)
  run = train(dataset, None, config, **same)
  assert_equal_trees(state.variables, run.variables)
  found = wipid_jax.eval_step(state, windows).logits
  np.testing.assert_allclose(found, run.outputs(windows).logits, atol=1e-4)


def test_on_epoch_sees_each_epoch_and_ends_the_run(toy_data, tiny_run, tmp_path):
  dataset, seen = wipid_jax.Dataset.open(toy_data), []

  def until_the_third(row, state):
    seen.append((row, state))
    return row["epoch"] == 3

  run = train(dataset, tmp_path / "a", TINY, on_epoch=until_the_third)
  assert (
    [row for row, _ in seen] == run.history == wipid_jax.load(tmp_path / "a").history
  )
  assert [int(state.step) for _, state in seen] == [3, 6, 9]
  resumed = train(dataset, tmp_path / "b", resume_from=tmp_path / "a")
  assert resumed.hash == wipid_jax.load(tiny_run).hash


def test_patience_stops_so_many_epochs_after_the_best():
  settings = {"train.learning_rate": 0.0, "train.patience": 2, "train.epochs": 50}
  history = train(toy_dataset(), None, tiny(FLAT | settings)).history
  assert len(history) == history.best["epoch"] + 2 < 50


def test_a_finished_run_is_extended_as_an_unbroken_one(
  toy_data, tiny_run, wipid, tmp_path
):
  short = tiny_training(toy_data, tmp_path / "a")
  assert wipid(*short, "--config.train.epochs=2").status == 0
  assert f"--resume_from={tmp_path / 'a'}" in wipid(*short).refusal
  longer = "train", f"--data={toy_data}", f"--resume_from={tmp_path / 'a'}"
  longer += f"--workdir={tmp_path / 'b'}", "--config.train.epochs=6"
  lines = wipid(*longer).err.splitlines()
  assert [line[:9] for line in lines if "loss" in line] == [
    f"epoch {n}/6" for n in range(3, 7)
  ]
  assert wipid(*longer).status == 0
  assert wipid_jax.load(tmp_path / "b").hash == wipid_jax.load(tiny_run).hash


def test_a_stopped_run_is_finished_as_it_is(toy_data, tiny_run, wipid, tmp_path):
  stopped = tmp_path / "stopped"
  shutil.copytree(tiny_run, stopped, ignore=shutil.ignore_patterns("model"))
  said = wipid("evaluate", f"--workdir={stopped}").refusal
  assert f"--resume_from={stopped}" in said and "--config.train.epochs=6" in said
  again = (
    "train",
    f"--data={toy_data}",
    f"--resume_from={stopped}",
    f"--workdir={tmp_path / 'b'}",
  )
  for flag, message in {
    "--config.train.epochs=5": "has done 6 epochs",
    "--config.model.width=16": "is 16, but 8",
    "--split=recording": "another split",
    f"--init_from={tiny_run}": "either",
  }.items():
    assert message in wipid(*again, flag).refusal
  assert "epoch 6/6" not in wipid(*again).err
  assert wipid_jax.load(tmp_path / "b").hash == wipid_jax.load(tiny_run).hash
  assert (tmp_path / "b" / "checkpoints" / "6").is_dir()


def test_a_resumed_run_knows_what_its_unfinished_parents_parent_saw(tiny_run, tmp_path):
  other, one = toy_dataset(seed=1), tiny({"train.epochs": 1})
  train(other, tmp_path / "a", one, init_from=tiny_run)
  shutil.rmtree(tmp_path / "a" / "model")
  run = train(other, None, resume_from=tmp_path / "a")
  assert len(wipid_jax.evaluate(run, toy_dataset()).windows) == 30
  assert_equal_trees(
    run.variables["scaling"], wipid_jax.load(tiny_run).variables["scaling"]
  )


def test_a_frozen_autoencoder_keeps_its_weights_and_statistics(
  toy_data, tiny_run, wipid, tmp_path
):
  flags = f"--init_from={tiny_run}", "--config.train.freeze=autoencoder"
  command = (
    *tiny_training(toy_data, tmp_path),
    *flags,
    "--config.train.weight_decay=0.1",
  )
  assert "no layer stem" in wipid(*command, "--config.train.freeze=pwconv,stem").refusal
  assert wipid(*command).status == 0
  parent, child = (
    jax.device_get(wipid_jax.load(r).variables) for r in (tiny_run, tmp_path)
  )
  for collection in ("params", "batch_stats"):
    assert_equal_trees(*(each[collection]["autoencoder"] for each in (parent, child)))
    before, after = (
      jax.tree.leaves(each[collection]["pwconv"]) for each in (parent, child)
    )
    assert not np.allclose(before[0], after[0])


def test_later_layers_learn_from_what_a_frozen_one_gives_in_evaluation(tiny_run):
  run, (windows, person) = wipid_jax.load(tiny_run), toy_dataset().arrays()
  key, still = jax.random.key(0), optax.sgd(0.0)
  state = wipid_jax.create_train_state(run, key, windows, still, freeze="autoencoder")
  after = wipid_jax.train_step(state, windows[:8], Labels(person[:8]))[0].variables
  rebuilt = channels_last(run.apply(run.variables, windows[:8]).reconstruction)
  mean = (rebuilt @ run.variables["params"]["pwconv"]["dense"]["kernel"]).mean(
    axis=(0, 1)
  )
  old, new = (
    v["batch_stats"]["pwconv"]["norm"]["mean"] for v in (run.variables, after)
  )
  np.testing.assert_allclose(new, 0.9 * old + 0.1 * mean, atol=1e-5)


@pytest.mark.parametrize("recipe", [TINY, "svm"])
def test_without_validation_everything_but_the_test_part_trains(
  toy_data, wipid, tmp_path, recipe
):
  command = *tiny_training(toy_data, tmp_path), f"--config={recipe}", "--novalidation"
  assert "no epoch is the best" in wipid(*command, "--config.train.keep=best").refusal
  assert "no epoch is the best" in wipid(*command, "--config.train.patience=2").refusal
  assert "30 training, 0 validation and 30 test" in wipid(*command).err
  [figures] = wipid("evaluate", f"--workdir={tmp_path}", "--json").json
  assert figures["windows"] == 30 and figures["accuracy"] > 0.9
  history = wipid_jax.load(tmp_path).history
  assert not history or (history.best["epoch"], len(history[0])) == (6, 4)


def test_without_validation_a_split_by_time_leaves_no_gap_and_the_same_test():
  toy = toy_dataset()
  whole = (dataclasses.replace(s, stop=s.start + 320) for s in toy.segments[::20])
  dataset = dataclasses.replace(toy, segments=tuple(whole))
  usual, merged = (wipid_jax.make_split(dataset, validation=v) for v in (True, False))
  assert merged.test == usual.test
  assert (
    merged.describe(dataset)
    == "time, with 48 training, 0 validation and 12 test windows"
  )


def test_a_losses_metrics_join_the_history():
  def mine(outputs, labels):
    return (outputs.logits**2).mean(), {"batch": 1.0 * len(labels.person)}

  run = train(toy_dataset(), None, tiny(FLAT | {"train.epochs": 1}), loss=mine)
  assert run.history[0]["batch"] == 8
