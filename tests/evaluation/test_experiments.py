"""Sweeps, groups of fewer people, and a loss of one's own in `compare`."""

import numpy as np
import optax
import pytest

import wipid_jax
from tests.runs import TINY, toy_dataset
from wipid_jax import Dataset, WipidError
from wipid_jax.evaluation import compare as comparing


def test_a_sweep_tests_only_what_validation_chose(tmp_path, monkeypatch):
  # These people differ only in their gain, which normalising takes away.
  person, recording = np.indices((2, 20)).reshape(2, -1)
  noise = np.random.default_rng(0).normal(1, 0.01, (40, 1, 4, 16))
  windows = (1 + person)[:, None, None, None] * noise
  dataset = Dataset.from_arrays(windows, person, recording=recording)
  tested, predict = [], comparing.predict_test

  def spy(identifier, dataset):
    tested.append(identifier.config.input.normalise_gain)
    return predict(identifier, dataset)

  monkeypatch.setattr(comparing, "predict_test", spy)
  sweep = {"input.normalise_gain": [True, False]}
  [result] = wipid_jax.compare(dataset, tmp_path, ["lda"], folds=2, sweep=sweep).results
  assert tested == [False, False]
  assert [each.folds_won for each in result.sweep] == [0, 2]
  assert result.sweep[0].validation_accuracy < result.sweep[1].validation_accuracy == 1
  assert result.closed_set.accuracy == 1


def test_groups_of_each_size_are_trained_on_their_own_people(wipid, tmp_path):
  # Two of the four are one person under two names.
  windows, person = toy_dataset("abcd").arrays()
  windows = np.where(person[:, None, None, None] == 3, np.roll(windows, 20, 0), windows)
  windows[person == 3] += np.random.default_rng(0).normal(0, 1e-3, (20, 2, 4, 16))
  Dataset.from_arrays(windows, person, recording=range(80)).save(tmp_path / "data")
  places = f"--data={tmp_path / 'data'}", f"--workdir={tmp_path / 'out'}"
  flags = "--recipe=lda", "--split=recording", "--people=4,2", "--groups=9", "--json"
  [row] = wipid("compare", *places, *flags).json
  pairs, everyone = row["by_people"]
  assert (pairs["people"], len(pairs["accuracies"])) == (2, 6)
  assert sorted(pairs["accuracies"])[1:] == [1] * 5 and min(pairs["accuracies"]) < 0.9
  assert everyone == {"people": 4, "accuracies": [row["accuracy"]]}
  assert (tmp_path / "out" / "report_files" / "by_people.svg").exists()
  assert "from 2 to 4" in wipid("compare", *places, "--people=5").refusal
  assert "--sweep=train.margin" in wipid("compare", *places, "--sweep=margin").refusal


def test_a_loss_goes_to_every_network_and_python_writes_the_report(tmp_path):
  flat = {"model.autoencoder": "none", "model.stages": 0, "train.keep": "last"}
  recipes = {
    "lda": wipid_jax.load_config("lda"),
    "net": wipid_jax.load_config(TINY, flat),
  }

  def unlearn(outputs, labels):
    wrong = (labels.person + 1) % 3
    return optax.softmax_cross_entropy_with_integer_labels(outputs.logits, wrong).mean()

  comparison = wipid_jax.compare(
    toy_dataset(), tmp_path, recipes, split="session", loss=unlearn, write=True
  )
  assert [result.closed_set.accuracy for result in comparison.results] == [1, 0]
  table = " ".join((tmp_path / "table.md").read_text().split())
  assert "| net | session | 1 | 0.000 |" in table
  with pytest.raises(WipidError, match="either"):
    wipid_jax.compare(toy_dataset(), tmp_path, recipes, split="session", folds=2)


@pytest.mark.parametrize("values", [[2, 4], [2]])
def test_a_sweep_of_a_closed_form_recipe_is_obeyed(tmp_path, values):
  sweep = {"train.windows_per_person": values}
  found = wipid_jax.compare(
    toy_dataset(), tmp_path, ["lda"], split="session", sweep=sweep
  )
  assert [
    each.settings["train.windows_per_person"] for each in found.results[0].sweep
  ] == values
  used = [wipid_jax.load(run).gallery.counts[0] for run in tmp_path.glob("runs/*")]
  assert sorted(used) == values
