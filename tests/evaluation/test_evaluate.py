"""`wipid evaluate` on a run's own data, on other data and with a gallery."""

import json
import re
import shutil

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import wipid_jax
from tests.runs import WINDOW, toy_dataset
from wipid_jax import WipidError
from wipid_jax.data import Dataset, cut_windows, seen
from wipid_jax.runs.folder import Run


def windows_of(dataset, spans):
  """Amplitudes `[N, A, S, T]` and people `[N]`."""
  windows = dataset.windows(spans)
  return cut_windows(dataset.amplitude, windows.start, dataset.window), windows.person


def test_json_is_one_strict_line_with_the_promised_keys(wipid, linear_run):
  [figures] = wipid("evaluate", f"--workdir={linear_run}", "--json").json
  assert json.loads(json.dumps(figures, allow_nan=False)) == figures
  assert (figures["split"], figures["windows"]) == ("recording", 32)
  assert figures["chance"] == 1 / 8
  shares = (
    *("accuracy", "precision", "recall", "f1", "baseline_accuracy"),
    *("equal_error_rate", "named_at_threshold"),
  )
  assert all(0 <= figures[name] <= 1 for name in shares)
  assert figures["false_accept_rate"] is figures["named_at_5_percent"] is None
  assert any("simulated" in note for note in figures["notes"])


def test_a_score_is_printed_with_what_its_split_shows(wipid, tiny_run):
  out = wipid("evaluate", f"--workdir={tiny_run}").out
  verdict, headline, *_ = out.split("\n\n")
  assert verdict.startswith("The accuracy of 1.00 rests on too few sessions")
  assert headline.startswith(
    "Split: session, 30 windows of 15 recordings\nTested on each"
  )
  assert re.search(r"Chance +0.333", out)


def test_the_baseline_is_shrinkage_lda_on_the_same_split(linear_run, simulated_data):
  def features(spans):
    windows, person = windows_of(Dataset.open(simulated_data), spans)
    x = windows.reshape(len(windows), -1, WINDOW).astype(np.float64)
    x /= x.mean(axis=1, keepdims=True)
    return np.hstack([x.mean(axis=2), x.std(axis=2)]), person

  split, evaluation = Run.open(linear_run).split, wipid_jax.evaluate(linear_run)
  lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
  probes, person = features(split.test)
  named = lda.fit(*features(split.train)).predict(probes)
  np.testing.assert_array_equal(evaluation.outputs.logits.argmax(axis=1), named)
  assert evaluation.closed_set.baseline_accuracy == np.mean(named == person)


def test_padding_of_the_last_batch_is_left_out(tiny_run):
  windows, _ = windows_of(toy_dataset(), Run.open(tiny_run).split.test)
  found, run = wipid_jax.evaluate(tiny_run), wipid_jax.load(tiny_run)
  own = run.outputs(windows).embedding
  np.testing.assert_allclose(found.outputs.embedding, own, atol=1e-4)
  np.testing.assert_allclose(found.gallery_embeddings, run.embed(windows), atol=5e-3)


def test_other_data_loses_the_windows_that_training_saw(tiny_run):
  toy = toy_dataset()
  windows, person = windows_of(toy, toy.spans)
  reordered = Dataset.from_arrays(windows[::-1], np.array(toy.people)[person][::-1])
  evaluation = wipid_jax.evaluate(tiny_run, reordered)
  assert (evaluation.split, len(evaluation.windows)) == ("other", 30)
  assert "Left out: 30 windows that training saw." in evaluation.notes


def test_any_overlap_with_seen_packets_is_recognised(simulated_data):
  dataset = Dataset.open(simulated_data)
  span = dataset.spans[1]
  start = np.arange(span.stop + WINDOW)
  found = seen.holds_seen(
    dataset, start, seen.span_hashes(dataset, [span], sample=True)
  )
  overlap = np.minimum(start + WINDOW, span.stop) - np.maximum(start, span.start)
  np.testing.assert_array_equal(found, overlap > 0)


def test_data_that_training_saw_whole_is_refused(tiny_run):
  windows, person = windows_of(toy_dataset(), Run.open(tiny_run).split.train)
  with pytest.raises(WipidError, match="holds packets that training saw"):
    wipid_jax.evaluate(tiny_run, Dataset.from_arrays(windows, person))


def test_people_match_by_name_and_the_rest_are_strangers(tiny_run):
  evaluation = wipid_jax.evaluate(tiny_run, toy_dataset(["a", "b", "c", "0"], seed=1))
  figures = evaluation.to_json()
  assert (figures["windows"], figures["stranger_windows"]) == (80, 20)
  assert [row["person"] for row in figures["per_person"]] == ["a", "b", "c"]
  assert figures["accuracy"] > 0.9


def test_data_of_nobody_known_is_refused(tiny_run):
  with pytest.raises(WipidError, match="knows any of x, y"):
    wipid_jax.evaluate(tiny_run, toy_dataset(["x", "y"], seed=1))


def test_data_of_another_shape_is_refused(tiny_run, simulated_data):
  with pytest.raises(WipidError, match="earlier captures have 2 x 4 x 16"):
    wipid_jax.evaluate(tiny_run, Dataset.open(simulated_data))


def test_a_gallery_of_new_people_is_scored_in_its_own_report(tiny_run, tmp_path, wipid):
  run = shutil.copytree(tiny_run, tmp_path / "run")
  toy_dataset(["x", "y", "z"], seed=1).save(tmp_path / "visit")
  enrolment = toy_dataset(["x", "y"], seed=2)
  windows, person = windows_of(enrolment, enrolment.spans)
  for own, name in enumerate(enrolment.people):
    wipid_jax.load(run).enroll(tmp_path / "home", name, [windows[person == own]])
  others = f"--data={tmp_path / 'visit'}", f"--gallery={tmp_path / 'home'}"
  [figures] = wipid("evaluate", f"--workdir={run}", *others, "--json").json
  assert figures["accuracy"] is None
  assert (figures["gallery_rank1"], figures["stranger_windows"]) == (1, 20)
  toy_dataset(["x", "y", "z"], seed=3).save(tmp_path / "again" / "visit")
  wipid(
    "evaluate", f"--workdir={run}", f"--data={tmp_path / 'again' / 'visit'}", others[1]
  )
  assert len(list(run.glob("report-visit-home-*.html"))) == 2


def test_enrolled_windows_are_not_scored(tiny_run, tmp_path):
  visit = toy_dataset(["x", "y"], seed=1)
  windows, person = windows_of(visit, visit.spans)
  gallery = wipid_jax.load(tiny_run).enroll(
    tmp_path / "g", "x", windows[person == 0][:6]
  )
  evaluation = wipid_jax.evaluate(tiny_run, visit, gallery)
  assert "Left out: 6 windows that were enrolled." in evaluation.notes
  assert list(evaluation.windows.start) == list(range(6 * 16, 40 * 16, 16))
