"""Figures and intervals against scikit-learn, SciPy and brute force."""

import dataclasses

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from wipid_jax.evaluation import metrics
from wipid_jax.evaluation.closed_set import Sample, score_closed_set, tabulate_people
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
  return score_closed_set(
    "abcde", Sample(TRUTH, 0 * TRUTH, RECORDING), NAMED, 0 * TRUTH
  )


def test_closed_set_figures_agree_with_scikit_learn(closed_set):
  *each, windows = sk.precision_recall_fscore_support(
    TRUTH, NAMED, labels=range(4), zero_division=0
  )
  for name, expected in zip(("precision", "recall", "f1"), each, strict=True):
    assert [getattr(p, name) or 0 for p in closed_set.per_person] == pytest.approx(
      expected
    )
    assert getattr(closed_set, name) == pytest.approx(expected.mean())
  assert [p.windows for p in closed_set.per_person] == list(windows)
  assert [p.precision is None for p in closed_set.per_person] == [False] * 3 + [True]
  assert closed_set.per_person[3].mistaken_for == "e"
  assert closed_set.accuracy == sk.accuracy_score(TRUTH, NAMED)
  assert closed_set.chance == max(np.mean(own == TRUTH) for own in range(4))
  assert closed_set.baseline_accuracy == np.mean(TRUTH == 0)
  np.testing.assert_array_equal(closed_set.confusion, sk.confusion_matrix(TRUTH, NAMED))


def test_each_interval_holds_its_figure(closed_set):
  figures = vars(closed_set) | {
    "lead": closed_set.accuracy - closed_set.baseline_accuracy
  }
  for name, (low, high) in closed_set.intervals.items():
    assert low < figures[name] < high, name


# Each draws the true accuracies of people or days, and has the mean beside it.
POPULATIONS = {
  "alike": (lambda random, size: random.beta(8, 2, size), 0.8),
  "skewed": (lambda random, size: random.beta(0.3, 2, size), 0.3 / 2.3),
  "one in ten fails": (
    lambda r, size: np.where(r.random(size) < 0.1, 0.2, 0.98),
    0.902,
  ),
  "all or nothing": (lambda random, size: 1.0 * (random.random(size) < 0.2), 0.2),
}
each_population = pytest.mark.parametrize("population", POPULATIONS)


def coverage(intervals, truth):
  return np.mean([low <= truth <= high for low, high in intervals])


@each_population
@pytest.mark.parametrize("people", [3, 5, 10, 30])
def test_intervals_cover_the_truth_from_three_people_up(people, population):
  random, (draw, mean) = np.random.default_rng(people), POPULATIONS[population]
  found = []
  for _ in range(150):
    person = np.repeat(np.arange(people), random.integers(5, 30, people))
    # Two models that are equally good, though not for the same people.
    hits = random.random((2, len(person))) < draw(random, (2, people))[:, person]
    named = np.where(
      hits, person, (person + random.integers(1, people, hits.shape)) % people
    )
    sample = Sample(person, 0 * person, np.arange(len(person)) // 5)
    found.append(
      score_closed_set(range(people), sample, *named).intervals_for_other_people
    )
  for name, truth in {"accuracy": mean, "recall": mean, "lead": 0}.items():
    assert coverage([each[name] for each in found], truth) >= 0.93, name


@each_population
@pytest.mark.parametrize("people", [2, 5, 30])
@pytest.mark.parametrize("recordings", [2, 10])
def test_intervals_cover_the_truth_for_these_people(people, recordings, population):
  random, (draw, mean) = np.random.default_rng(people), POPULATIONS[population]
  person, recording = np.indices((people, recordings, 4)).reshape(3, -1)[:2]
  sample, skill = Sample(person, 0 * person, person * recordings + recording), 0.8
  found = []
  for _ in range(150):
    # Each seed moves the whole accuracy a little.
    rates = draw(random, (2, people * recordings))[:, sample.recording]
    seeds = skill * rates[0] * random.uniform(0.9, 1.1, (3, 1))
    hit, other = (random.random((3, len(person))) < each for each in (seeds, rates[1]))
    found.append((sample.interval(hit), sample.interval(1.0 * hit - other[0], -1)))
  accuracies, leads = zip(*found, strict=True)
  assert coverage(accuracies, skill * mean) >= 0.93
  # Four recordings can leave two models with equal hits, whose lead is zero by design.
  assert (
    coverage([each for each in leads if each != (0, 0)], (skill - 1) * mean) >= 0.93
  )


@each_population
@pytest.mark.parametrize("shared", [True, False], ids=["shared days", "own days"])
def test_intervals_cover_the_truth_when_days_fail_as_a_whole(population, shared):
  random, (draw, mean) = np.random.default_rng(0), POPULATIONS[population]
  person, day, recording = np.indices((5, 3 if shared else 1, 10)).reshape(3, -1)
  day = day if shared else person
  sample = Sample(person, day, np.arange(len(recording)), "new")
  hits = [random.random(len(day)) < draw(random, 5)[day] for _ in range(200)]
  assert coverage(map(sample.interval, hits), mean) >= 0.93
  assert coverage(map(sample.interval_for_others, hits), mean) >= 0.93


def test_a_lead_of_a_tenth_over_200_recordings_is_found_and_none_is_exactly_zero():
  random, recording = np.random.default_rng(0), np.arange(200)
  sample, found = Sample(recording % 5, 0 * recording, recording), []
  for _ in range(200):
    # The better model alone is right in 15% of them, and the other alone in 5%.
    lead = random.choice([1, 0, -1], 200, p=[0.15, 0.8, 0.05])
    found.append(sample.interval(lead, lowest=-1)[0] > 0)
  assert np.mean(found) >= 0.8
  assert sample.interval(0 * recording, lowest=-1) == (0, 0)


def test_an_interval_needs_three_trials_and_one_for_others_three_people():
  person, hit = np.arange(60) % 6, np.arange(60) % 4 > 0
  pair = Sample(person % 2, 0 * person, np.arange(60))
  assert pair.interval(hit) and not pair.interval_for_others(hit)
  assert not dataclasses.replace(pair, sessions="new").interval(hit)
  assert Sample(person, 0 * person, np.arange(60), "new").interval(hit)


def test_with_many_people_an_interval_is_the_t_interval_of_their_means():
  means = np.random.default_rng(0).random(400)
  person = np.repeat(np.arange(400), 5)
  expected = stats.t.interval(0.95, 399, means.mean(), stats.sem(means))
  found = metrics.cluster_interval(means[person], person)
  assert found == pytest.approx(expected, abs=3e-4)


def test_the_macro_intervals_are_those_of_a_bootstrap():
  random, truth = np.random.default_rng(0), np.repeat(range(4), [800, 400, 200, 100])
  named = np.where(random.random(1500) < 0.7, truth, random.integers(0, 4, 1500))
  sample = Sample(truth, 0 * truth, np.arange(1500))
  found = score_closed_set("abcd", sample, named, named).intervals
  draws = random.integers(0, 1500, (200, 1500))
  scores = [
    sk.precision_recall_fscore_support(truth[d], named[d], average="macro")[:3]
    for d in draws
  ]
  for name, deviation in zip(
    ("precision", "recall", "f1"), np.std(scores, 0), strict=True
  ):
    assert np.ptp(found[name]) == pytest.approx(2 * 1.96 * deviation, rel=0.2), name


def test_seeds_do_not_multiply_the_counts_and_tied_mistakes_are_all_named():
  truth, named = np.repeat(range(3), 4), np.array([0, 0, 1, 2, *[1] * 4, *[2] * 4])
  sample = Sample(truth, 0 * truth, np.arange(12))
  scores = score_closed_set("abc", sample, np.tile(named, (2, 1)), named)
  assert scores.confusion.sum(axis=1).tolist() == [4, 4, 4]
  assert tabulate_people(scores).rows[0][3] == "b (1), c (1)"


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
