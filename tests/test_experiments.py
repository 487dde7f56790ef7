"""The commands in tools/ that write the result tables."""

import re

import pytest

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
