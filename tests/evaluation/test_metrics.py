"""Figures and intervals against scikit-learn, SciPy and brute force."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from wipid_jax import metrics
from wipid_jax.evaluation.closed_set import score_closed_set
from wipid_jax.evaluation.open_set import Trials

RANDOM = np.random.default_rng(0)
# Person 4 has no windows and is named; person 3 has windows and is never named.
TRUTH = RANDOM.integers(0, 4, 200)
NAMED = np.where(RANDOM.random(200) < 0.7, TRUTH, RANDOM.integers(0, 5, 200))
NAMED[NAMED == 3] = 4
RECORDING = TRUTH * 10 + np.arange(200) % 5

OWN = RANDOM.integers(-1, 6, 400)
SAME = OWN[:, None] == np.arange(6)
SCORES = RANDOM.normal(size=SAME.shape) + 3 * SAME


@pytest.fixture(scope="module")
def closed_set():
  return score_closed_set("abcde", TRUTH, NAMED, np.zeros_like(TRUTH), RECORDING)


def test_closed_set_figures_agree_with_scikit_learn(closed_set):
  *each, windows = sk.precision_recall_fscore_support(
    TRUTH, NAMED, labels=range(4), zero_division=0
  )
  for name, expected in zip(("precision", "recall", "f1"), each, strict=True):
    assert [getattr(p, name) for p in closed_set.per_person] == pytest.approx(expected)
    assert getattr(closed_set, name) == pytest.approx(expected.mean())
  assert [p.windows for p in closed_set.per_person] == list(windows)
  assert closed_set.accuracy == sk.accuracy_score(TRUTH, NAMED)
  assert (closed_set.chance, closed_set.baseline_accuracy) == (0.2, np.mean(TRUTH == 0))
  np.testing.assert_array_equal(closed_set.confusion, sk.confusion_matrix(TRUTH, NAMED))


def test_each_interval_holds_its_figure(closed_set):
  figures = vars(closed_set) | {
    "lead": closed_set.accuracy - closed_set.baseline_accuracy
  }
  for name, (low, high) in closed_set.intervals.items():
    assert low < figures[name] < high, name


@pytest.mark.parametrize("hits", [0, 31, 40])
@pytest.mark.parametrize("copies", [1, 10])
def test_copies_within_a_recording_leave_the_wilson_interval(hits, copies):
  expected = stats.binomtest(hits, 40).proportion_ci(method="wilson")
  group = np.repeat(np.arange(40), copies)
  assert metrics.share_interval(group < hits, group) == pytest.approx(
    expected, abs=1e-4
  )


def test_share_interval_covers_the_truth_when_recordings_differ():
  random, group = np.random.default_rng(0), np.repeat(np.arange(30), 20)
  limits = [
    metrics.share_interval(random.random(600) < random.beta(2, 0.5, 30)[group], group)
    for _ in range(500)
  ]
  assert 0.92 < np.mean([low < 0.8 < high for low, high in limits]) < 0.99


def test_bootstrap_of_a_mean_is_near_the_normal_interval_of_its_groups():
  means = np.random.default_rng(0).normal(size=100)
  group = np.repeat(np.arange(100), 5)
  expected = stats.norm.interval(0.95, means.mean(), stats.sem(means))
  assert metrics.mean_interval(means[group], group) == pytest.approx(expected, abs=0.03)


def test_a_perfect_score_on_few_recordings_is_still_uncertain():
  intervals = metrics.macro_intervals(TRUTH, TRUTH, 4, TRUTH)
  assert all(low < 0.6 and high == pytest.approx(1) for low, high in intervals)


def test_det_curve_is_scikit_learns_roc_curve():
  tied = SCORES.round(1)
  false, true, _ = sk.roc_curve(SAME.ravel(), tied.ravel(), drop_intermediate=False)
  found = metrics.det_curve(tied, SAME)
  np.testing.assert_allclose(found, [false, 1 - true], atol=1e-9)


def test_equal_error_rate_is_where_a_sweep_finds_the_errors_equal():
  rates = [
    (np.mean(SCORES[~SAME] > b), np.mean(SCORES[SAME] <= b)) for b in SCORES.flat
  ]
  expected = min(map(max, rates))
  found = metrics.equal_error_rate(*metrics.det_curve(SCORES, SAME))
  assert found == pytest.approx(expected, abs=0.003)


def test_retrieval_agrees_with_scikit_learn():
  scores, same = SCORES.T, SAME.T
  found = metrics.retrieval(scores, same)
  assert found["map"] == pytest.approx(
    list(map(sk.average_precision_score, same, scores))
  )
  found = metrics.retrieval(SCORES[OWN >= 0] - 2 * SAME[OWN >= 0], SAME[OWN >= 0])
  for k in (1, 5):
    expected = sk.top_k_accuracy_score(
      OWN[OWN >= 0], (SCORES - 2 * SAME)[OWN >= 0], k=k
    )
    assert found[f"rank{k}"].mean() == pytest.approx(expected)


def test_open_set_figures_agree_with_brute_force():
  best, known = SCORES.max(axis=1), OWN >= 0
  right = SCORES.argmax(axis=1) == OWN

  def named(rate):
    bar = min(b for b in best if np.mean(best[~known] > b) <= rate)
    return np.mean((right & (best > bar))[known])

  found = trials(OWN, np.arange(len(OWN))).figures()
  del found["equal_error_rate"]
  assert found == pytest.approx(
    {
      "gallery_rank1": right[known].mean(),
      "named_at_1_percent": named(0.01) if np.sum(~known) >= 100 else None,
      "named_at_5_percent": named(0.05),
      "named_at_threshold": np.mean((right & (best > 2))[known]),
      "false_accept_rate": np.mean(best[~known] > 2),
    }
  )


def trials(own, person):
  """With a threshold of 2, and a recording for each window."""
  return Trials(SCORES, 3 - SCORES.max(axis=1), own, person, np.arange(len(own)))


@pytest.mark.parametrize(
  ("own", "caveat"), [(abs(OWN), "No window is a stranger's"), (OWN, "of 4 strangers")]
)
def test_too_few_strangers_give_no_false_accept_figure(own, caveat):
  few = trials(own, np.arange(len(own)) % 4)
  assert {key for key, value in few.figures().items() if value is None} == {
    *("false_accept_rate", "named_at_1_percent", "named_at_5_percent")
  }
  assert caveat in few.caveat()
