"""Thresholds against brute force, and the decisions that rest on them."""

import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import wipid_jax
from wipid_jax import Gallery, WipidError
from wipid_jax.identity.calibration import Calibration, impostor_scores
from wipid_jax.identity.matching import Matcher


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("rate", [0.001, 0.052, 0.31])
def test_threshold_is_the_lowest_that_keeps_the_rate_over_all_galleries(rate, size):
  scores = np.random.default_rng(size).normal(size=(41, 5)).round(1)  # With ties.
  galleries = [list(rows) for rows in itertools.combinations(range(5), size)]
  best = np.array([scores[:, rows].max(axis=1) for rows in galleries])
  expected = min(bar for bar in scores.flat if np.mean(best > bar) <= rate)
  assert Calibration({1: scores}, 6, True).threshold(rate, size) == expected


def test_the_rate_holds_for_a_gallery_larger_than_the_calibration():
  scores = np.random.default_rng(0).uniform(size=(4000, 5))
  bar = Calibration({1: scores}, 6, True).threshold(0.1, gallery_size=40)
  assert 1 - bar**40 == pytest.approx(0.1, abs=0.03)


def test_combined_windows_use_the_next_calibrated_size():
  calibration = Calibration({n: np.full((3, 2), n / 10) for n in (1, 2, 4)}, 3, True)
  found = [calibration.threshold(0.05, 2, windows) for windows in (1, 2, 3, 9)]
  assert found == [0.1, 0.2, 0.4, 0.4]


def test_the_caveat_says_what_the_data_supports():
  scores = {1: np.random.default_rng(0).normal(size=(500, 8))}
  assert "no lower than about 10%" in Calibration(scores, 9, True).caveat(0.05, 9)
  assert Calibration(scores, 9, True).caveat(0.2, 9) is None
  assert "trained on" in Calibration(scores, 9, False).caveat(0.2, 9)


def test_impostor_scores_are_runs_of_one_recording_against_the_others():
  random = np.random.default_rng(0)
  embeddings, centroids = random.normal(size=(9, 4)), random.normal(size=(3, 4))
  person = np.repeat([0, 1, 2], 3)
  found = impostor_scores(embeddings, person, person, centroids)
  assert list(found) == [1, 2]
  for size, firsts in {1: range(9), 2: [0, 3, 6]}.items():
    means = [embeddings[first : first + size].mean(axis=0) for first in firsts]
    every = 1 - cdist(means, centroids, "cosine")
    expected = list(map(np.delete, every, person[firsts]))
    np.testing.assert_allclose(found[size], expected, atol=1e-5)


def test_enough_people_are_cross_fitted_and_few_are_not(linear_run, tiny_run):
  many, few = (wipid_jax.load(run).calibration for run in (linear_run, tiny_run))
  assert (many.unseen, many.people, many.scores[1].shape) == (True, 8, (96, 7))
  assert (few.unseen, few.people, few.scores[1].shape) == (False, 3, (6, 2))


def test_score_is_the_cosine_of_the_mean_embedding():
  embeddings, centroids = np.random.default_rng(0).normal(size=(2, 5, 4))
  expected = 1 - cdist([embeddings.mean(axis=0)], centroids, "cosine")[0]
  np.testing.assert_allclose(
    wipid_jax.score(embeddings, centroids), expected, atol=1e-5
  )


def matcher(centroids=None, **options):
  """Of `a`, `b` and the empty room along three axes, with a threshold of 0.6."""
  centroids = np.eye(4)[:3] if centroids is None else centroids
  gallery = Gallery("", ("a", None, "b"), centroids, np.ones(3))
  return Matcher(gallery, Calibration({1: np.full((9, 2), 0.6)}, 3, True), **options)


@pytest.mark.parametrize(
  ("embedding", "claim", "expected"),
  [
    ([1, 0, 2, 0], None, ("b", "b", False)),
    ([1, 0, 2, 5], None, (None, "b", False)),
    ([1, 3, 0, 0], None, (None, "a", True)),
    ([1, 3, 0, 9], None, (None, "a", False)),
    ([1, 0, 2, 0], "b", ("b", "b", False)),
    ([1, 0, 2, 5], "b", (None, "b", False)),
    ([9, 0, 10, 0], "a", (None, "b", False)),
    ([0, 10, 9, 0], "b", (None, "b", True)),
  ],
)
def test_only_the_best_match_above_the_threshold_is_named(embedding, claim, expected):
  answer = matcher().answer(np.array([embedding], float), claim)
  assert (answer.person, answer.nearest, answer.empty) == expected


def test_any_centroid_of_a_person_names_them_and_each_raises_the_threshold():
  calibration = Calibration({1: np.random.default_rng(0).random((500, 9))}, 10, True)
  gallery = Gallery("", ("a", "b", "a", None, None), np.eye(5), np.ones(5))
  both = Matcher(gallery, calibration)
  answers = [both.answer(row[None]) for row in np.eye(5)]
  assert [answer.person for answer in answers] == ["a", "b", "a", None, None]
  assert [answer.empty for answer in answers] == [False] * 3 + [True] * 2
  assert [name for name, _ in answers[2].candidates] == ["a", "b"]
  assert both.threshold() == pytest.approx(0.95 ** (1 / 3), abs=0.005)
  claimed = both.answer(np.eye(5)[2:3], "a")
  assert claimed.threshold == pytest.approx(0.95 ** (1 / 2), abs=0.005)


def test_a_claim_is_never_answered_with_another_name():
  twins = matcher(np.eye(4)[[0, 1, 0]])
  assert [twins.answer(np.eye(4)[:1], name).person for name in "ab"] == ["a", "b"]


@pytest.mark.parametrize("embedding", [[1, 0, 0, 9], [1, 9, 0, 0]])
def test_a_closed_set_always_names_the_nearest(embedding):
  answer = matcher(closed_set=True).answer(np.array([embedding], float))
  assert (answer.person, answer.threshold, answer.empty) == ("a", None, False)


@pytest.mark.parametrize("rate", [0, 1, 5, float("nan")])
def test_a_rate_that_is_no_share_is_refused(rate):
  with pytest.raises(WipidError, match="Use a share"):
    matcher(false_accept_rate=rate)
