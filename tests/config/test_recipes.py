"""Named configs, config files and overrides."""

import dataclasses
import json

import jax
import numpy as np
import pytest

import wipid_jax
from tests.runs import toy_dataset
from wipid_jax import Config, WipidError, load_config
from wipid_jax.config.recipes import named_configs
from wipid_jax.config.resolving import resolve


@pytest.mark.parametrize("name", named_configs())
def test_a_named_config_loads_and_survives_json(name):
  config = load_config(name)
  assert Config().updated(json.loads(json.dumps(config.flat()))) == config


def test_the_paper_recipe_is_the_papers():
  config = load_config("paper")
  assert (config.train.epochs, config.train.learning_rate) == (80, 1e-3)
  assert config.model == wipid_jax.WiPID(2).config
  assert not any(jax.tree.leaves(vars(config.augment)))


@pytest.mark.parametrize("name", ["svm", "wipin"])
def test_a_classical_recipe_trains_and_scores(name, tmp_path):
  wipid_jax.train(toy_dataset(), tmp_path, name)
  assert wipid_jax.evaluate(tmp_path, toy_dataset()).closed_set.accuracy == 1


def test_a_file_needs_only_what_it_changes_and_overrides_win(tmp_path):
  path = tmp_path / "mine.py"
  path.write_text("def get_config(): return {'train': {'epochs': 3, 'batch_size': 4}}")
  expected = Config().updated({"train.epochs": 5, "train.batch_size": 4})
  assert load_config(path, {"train.epochs": 5}) == expected


@pytest.mark.parametrize(
  ("source", "message"),
  [
    ("x = (", "SyntaxError"),
    ("x = 1", "needs a function get_config"),
    (
      "def get_config(): return {'train': {'epoch': 3}}",
      "no setting config.train.epoch",
    ),
    ("def get_config(): return {'train': {'epochs': 2.5}}", "a whole number"),
  ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, source, message):
  (tmp_path / "mine.py").write_text(source)
  with pytest.raises(WipidError, match=f"mine.py.*{message}"):
    load_config(tmp_path / "mine.py")


@pytest.mark.parametrize(("people", "margin"), [(2, 0.7), (5, 0.7), (6, 0.25)])
def test_a_household_gets_the_wider_margin(people, margin):
  dataset = toy_dataset("abcdef"[:people])
  config = load_config("default", {"model.stages": 0})
  assert wipid_jax.start_training(dataset, config).loss.margin == margin


def test_a_typed_setting_is_obeyed_and_a_recipes_own_gives_way():
  def resolved(typed):
    config = load_config("default", typed).with_parts(frontend=np.log1p)
    config = resolve(config, people=3)
    return config.train.margin, config.model.statistics

  assert resolved({}) == (0.7, 0)
  assert resolved({"train.margin": 0.0, "model.statistics": 0.5}) == (0, 0.5)


@pytest.mark.parametrize(
  ("lines", "margin"),
  [
    ("pass", 0.7),
    ("config.train.margin = 0.25", 0.25),
    ("config.train.margin, config.train.household_margin = 0.1, 0.5", 0.5),
  ],
)
def test_a_margin_that_a_config_file_sets_is_obeyed(tmp_path, lines, margin):
  (tmp_path / "mine.py").write_text(
    "from wipid_jax.configs import default\n"
    f"def get_config():\n  config = default.get_config()\n  {lines}\n  return config"
  )
  assert resolve(load_config(tmp_path / "mine.py"), people=2).train.margin == margin


def test_a_setting_is_obeyed_however_it_was_set(tmp_path):
  default, doppler = load_config("default"), {"input.frontend": "doppler"}
  assert not resolve(default.updated(doppler), 4).augment.resample
  (tmp_path / "mine.py").write_text(
    "from wipid_jax.configs import default\n"
    "def get_config():\n  config = default.get_config()\n"
    "  config.augment.update(resample=True)\n"
    "  config.train.margin = 0.1\n  return config"
  )
  typed = {"augment.resample": True, "train.margin": 0.1}
  replaced = dataclasses.replace(default.train, margin=0.1)
  for config in (
    load_config("default", typed),
    load_config(tmp_path / "mine.py"),
    default.updated(typed),
    dataclasses.replace(default.updated({"augment.resample": True}), train=replaced),
  ):
    once = resolve(config.updated(doppler), 4)
    assert (once.augment.resample, once.train.margin) == (True, 0.1)
    assert resolve(once, 4) == once
