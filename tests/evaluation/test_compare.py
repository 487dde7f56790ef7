"""`wipid compare`."""

import csv
import shutil

import jax
import numpy as np
import pytest

import wipid_jax
from tests import own
from tests.runs import TINY, toy_dataset
from wipid_jax.ingest.convert import convert

NAMES = ("=1+1", "a|b_&%", "名前")


def rows_of(path):
  with path.open(encoding="utf-8-sig", newline="") as file:
    return list(csv.DictReader(file))


def test_wiper81_is_compared_on_its_own_split_with_its_drift(
  wipid, real_data, tmp_path
):
  convert(real_data / "wiper81" / "data", tmp_path / "data", layout="wiper81")
  recipes = "--recipe=lda", "--recipe=default:model.statistics=1"
  places = f"--data={tmp_path / 'data'}", f"--workdir={tmp_path / 'out'}"
  linear, whitened = wipid("compare", *places, *recipes, "--json").json
  assert (linear["split"], linear["folds"], linear["windows"]) == ("given", 1, 486)
  assert linear["accuracy"] == pytest.approx(
    0.903, abs=0.015
  )  # As in scikit-learn alone.
  assert whitened["lead"] == pytest.approx(whitened["accuracy"] - linear["accuracy"])
  assert whitened["controls"]["nearest_in_time"] > 0.35  # Chance is 0.05.
  assert "rather than the person" in whitened["verdict"]


def test_every_window_is_written_and_a_repeat_trains_nothing(wipid, tiny_run, tmp_path):
  dataset, out = toy_dataset(NAMES), tmp_path / "out"
  dataset.save(tmp_path / "data")
  frozen = f"{TINY}:train.learning_rate=0:train.epochs=1"
  command = "compare", f"--data={tmp_path / 'data'}", f"--workdir={out}", "--seeds=2"
  command += "--recipe=lda", f"--recipe={frozen}", "--json"
  finished = wipid(*command)
  assert f"Report: {out / 'report.html'}" in finished.err
  assert (out / "report.html").is_file()
  linear, network = printed = finished.json
  assert [(row["folds"], row["seeds"]) for row in printed] == [(2, 1), (2, 2)]
  assert linear["accuracy"] == 1 > network["accuracy"]

  rows = [row for row in rows_of(out / "windows.csv") if row["recipe"] == frozen]
  places = {
    (r["seed"], r["person"], r["session"], r["recording"], r["packet"]) for r in rows
  }
  assert len(places) == len(rows) == 2 * 60
  assert max(int(row["packet"]) for row in rows) < 960 // len(NAMES)
  assert np.mean([r["person"] == r["predicted"] for r in rows]) == pytest.approx(
    network["accuracy"]
  )
  assert {row["person"] for row in rows} == {"'=1+1", *NAMES[1:]}
  assert float(rows_of(out / "table.csv")[1]["Lead over lda"]) == pytest.approx(
    network["lead"]
  )
  assert r"train.learning\_rate=0" in (out / "table.tex").read_text()
  assert r"train.learning\_rate=0" in (out / "table.md").read_text()
  [run] = [
    r for r in out.glob("runs/lda*") if wipid_jax.evaluate(r).windows.session.any()
  ]
  with np.load(out / "embeddings.npz") as arrays:
    expected = wipid_jax.load(run).embed(dataset.select(sessions=[1]).batch())
    own_part = expected[:, :16]  # Each channel's mean and deviation.
    np.testing.assert_allclose(arrays["recipe0_seed0_fold1"], own_part, atol=1e-3)

  stored = {path: path.stat().st_mtime_ns for path in out.glob("runs/*/model/*")}
  assert wipid(*command).json == printed
  assert stored == {
    path: path.stat().st_mtime_ns for path in out.glob("runs/*/model/*")
  }


NOTEBOOK_CELL = """
import numpy as np
from flax import linen as nn

class Edited(nn.Module):
  @nn.compact
  def __call__(self, x, *, train):
    x = nn.relu(nn.Dense(3)(x)) * np.array([1, 2, {weight}], "f")
    return nn.Dropout({rate}, deterministic=not train)(x).mean(axis=1)
"""


def test_an_encoder_without_source_is_trained_anew_only_if_edited(tmp_path):
  def recipe(weight=3, rate=0.1):
    exec(NOTEBOOK_CELL.format(weight=weight, rate=rate), cell := {"__name__": "cell"})
    config = wipid_jax.load_config("paper", {"train.epochs": 1})
    return config.with_parts(encoder=cell["Edited"]())

  def count_runs(config):
    wipid_jax.compare(
      toy_dataset(), tmp_path / "out", {"mine": config}, split="session"
    )
    return len(list(tmp_path.glob("out/runs/mine-*")))

  assert [count_runs(r) for r in (recipe(), recipe(), recipe(rate=0.9))] == [1, 1, 2]
  first = wipid_jax.train(toy_dataset(), tmp_path / "run", recipe())
  assert wipid_jax.train(toy_dataset(), tmp_path / "run", recipe()).hash == first.hash
  for edited in recipe(rate=0.9), recipe(weight=3.001):
    with pytest.raises(wipid_jax.WipidError, match="your own was edited"):
      wipid_jax.train(toy_dataset(), tmp_path / "run", edited)


def test_an_edited_front_end_is_trained_anew(tmp_path):
  path, recipe = shutil.copy(own.__file__, tmp_path / "mine.py"), ":model.name=lda"
  path.write_text(path.read_text().replace("  config.model.encoder = Mine()\n", ""))
  for function in ("jnp.log1p", "jnp.sqrt"):
    path.write_text(path.read_text().replace("jnp.log1p", function))
    wipid_jax.compare(toy_dataset(), tmp_path / "out", [f"{path}{recipe}"], folds=2)
  assert len(list(tmp_path.glob("out/runs/mine-*"))) == 4


@pytest.mark.parametrize(
  ("flag", "message"),
  [
    ("--recipe=ldaa", "There is no config ldaa"),
    ("--recipe=lda:train.epoch=3", "no setting config.train.epoch"),
    ("--folds=day", "Use session, or 2 or more"),
    ("--seeds=0", "--groups from 1"),
    ("--split=none", "each have a test part"),
  ],
)
def test_a_mistake_is_refused_before_any_training(
  wipid, toy_data, tmp_path, flag, message
):
  refused = wipid(
    "compare", f"--data={toy_data}", f"--workdir={tmp_path / 'out'}", flag
  )
  assert message in refused.refusal
  assert not (tmp_path / "out").exists()


def test_further_folds_and_seeds_compile_no_step(tiny_run, tmp_path, caplog):
  dataset, recipes = toy_dataset(), [f"{TINY}:train.epochs=1"]
  first, *others = wipid_jax.folds(dataset, 3)  # Of unequal sizes.
  wipid_jax.compare(dataset, tmp_path, recipes, folds=[first])
  with jax.log_compiles():
    wipid_jax.compare(dataset, tmp_path, recipes, folds=others, seeds=2)
  assert [line[:60] for line in caplog.messages if line.startswith("Compiling")] == []


def test_a_recipe_wins_only_by_more_than_luck(tmp_path):
  def compare(dataset, *recipes):
    return wipid_jax.compare(dataset, None, recipes, folds=5)

  tied = compare(toy_dataset(), "lda", "svm")
  assert tied.winner is None and "not shown to be better than svm" in tied.outcome
  assert tied.results[1].lead_over(tied.results[0]) == (0, (0, 0))
  assert compare(toy_dataset(), "motion", "lda").winner.recipe == "lda"
  noise = np.random.default_rng(0).random((60, 1, 4, 16))
  guessed = compare(
    wipid_jax.Dataset.from_arrays(noise, np.arange(60) % 3), "lda", "svm"
  )
  assert guessed.winner is None and "guessing" in guessed.outcome
