"""The commands in tools/ that write the result tables."""

import re

import numpy as np
import pytest

import wipid_jax
from tests.runs import finish, python


def tool(name, *arguments):
  [(status, out, err)] = finish(python("-m", f"tools.{name}", *arguments))
  assert status == 0, err
  return out


@pytest.fixture(scope="module")
def wiper(real_data, tmp_path_factory):
  folder = tmp_path_factory.mktemp("wiper") / "data"
  source = real_data / "wiper81" / "data"
  command = "-m", "wipid_jax", "convert", source, "--layout=wiper81", f"--out={folder}"
  [(status, _, err)] = finish(python(*command))
  assert status == 0, err
  return folder


def test_recipes_are_compared_and_a_repeat_trains_nothing(wiper, tmp_path):
  recipes = "--recipe=lda", "--recipe=default:model.statistics=1"
  command = "compare_recipes", f"--data={wiper}", f"--workdir={tmp_path}", *recipes
  table = tool(*command)
  linear, statistics = map(float, re.findall(r"` \|  \| ([\d.]+) \|", table))
  assert linear == pytest.approx(0.903, abs=0.015)  # As in scikit-learn alone.
  lead, low, high = map(float, re.findall(r"[+-]\d\.\d+", table))
  assert lead == pytest.approx(statistics - linear, abs=0.0015)
  assert 0 < low < lead < high

  results = {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/**/*.json")}
  assert tool(*command) == table == (tmp_path / "recipes.md").read_text()
  assert results == {path: path.stat().st_mtime_ns for path in results}


def test_an_open_set_fold_keeps_its_three_groups_apart(wiper, tmp_path):
  from tools import open_set

  trials, person = open_set.run_fold(wiper, tmp_path, ("lda", 0))
  numbers = np.array(wipid_jax.Dataset.open(wiper).people, int)[person]
  trained = np.array(wipid_jax.load(tmp_path / "lda-fold1").people, int)
  assert set(trained % 5) == {1, 2, 3}
  assert set(numbers[trials.own >= 0] % 5) == {4}
  assert set(numbers[trials.own < 0] % 5) == {0}
  figures = trials.figures()  # Against the same fold in scikit-learn alone.
  assert figures["gallery_rank1"] == pytest.approx(0.988, abs=0.02)
  assert figures["equal_error_rate"] == pytest.approx(0.034, abs=0.01)
