"""Thresholds against brute force, and the decisions that rest on them."""

import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import wipid_jax
from tests.identity.geometry import at_distance, gallery_of, matcher
from wipid_jax import Gallery, WipidError
from wipid_jax.identity.calibration import Calibration
from wipid_jax.identity.enrolment import spread_of
from wipid_jax.identity.matching import Matcher

SPARE = 12


def on_strangers(ratios, people=1000):
  return Calibration(0.1, 2.0, ratios=ratios, strangers=people)


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("rate", [0.052, 0.31])
def test_the_limit_is_the_highest_that_keeps_the_rate_over_all_galleries(rate, size):
  ratios = np.random.default_rng(size).normal(4, 1, (41, 15)).round(1)  # With ties.
  galleries = map(list, itertools.combinations(range(15), size + SPARE))
  best = np.array([ratios[:, rows].min(axis=1) for rows in galleries])
  expected = max(bar for bar in np.unique(ratios) if np.mean(best < bar) <= rate)
  assert on_strangers(ratios).limit_at(rate, size) == expected


def test_the_rate_holds_for_a_gallery_larger_than_the_calibration():
  ratios = np.random.default_rng(0).uniform(size=(4000, 5))
  limit = on_strangers(ratios).limit_at(0.1, gallery_size=40)
  assert 1 - (1 - limit) ** (40 + SPARE) == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("size", [1, 2, 50])
@pytest.mark.parametrize(
  "calibration",
  [
    Calibration(0.1, 2.0, limit=1.3),
    on_strangers(np.random.default_rng(0).uniform(1, 9, (500, 7)), people=8),
  ],
)
def test_every_rate_has_its_own_limit(calibration, size):
  limits = [calibration.limit_at(rate, size) for rate in (0.001, 0.01, 0.05, 0.2, 0.5)]
  assert np.all(np.diff(limits) > 0)


@pytest.mark.parametrize("captures", [1, 5])
def test_a_spread_foretells_a_further_windows_distance(captures):
  random = np.random.default_rng(0)
  windows = 3 + random.normal(size=(1020, 200))
  expected = np.median(cdist(windows[20:], [windows[:20].mean(axis=0)], "cosine"))
  found = spread_of(windows[:20], np.arange(20) % captures)
  assert found == pytest.approx(expected, rel=0.05)


def test_enough_people_are_cross_fitted_and_few_are_not(linear_run, tiny_run):
  many, few = (wipid_jax.load(run).calibration for run in (linear_run, tiny_run))
  assert (many.strangers, many.ratios.shape) == (8, (96, 7))
  assert (few.strangers, few.ratios) == (0, None)


def test_score_is_the_cosine_of_the_mean_embedding():
  embeddings, centroids = np.random.default_rng(0).normal(size=(2, 5, 4))
  expected = 1 - cdist([embeddings.mean(axis=0)], centroids, "cosine")[0]
  np.testing.assert_allclose(
    wipid_jax.score(embeddings, centroids), expected, atol=1e-5
  )


def test_the_caveat_says_what_the_data_supports_and_what_to_record():
  ratios = np.random.default_rng(0).uniform(2, 9, (500, 8))
  pair = gallery_of("ab", np.eye(2))
  assert "under 10% is an estimate" in Matcher(pair, on_strangers(ratios, 9)).caveat
  assert Matcher(pair, on_strangers(ratios, 9), 0.2).caveat is None
  assert "made without strangers" in matcher().caveat
  assert "six or more people" in Matcher(pair, on_strangers(ratios / 9)).caveat
  scant = Gallery("", 2).with_windows("a", np.ones((2, 2)))
  answer = Matcher(scant, on_strangers(ratios)).answer(np.ones((1, 2)))
  assert answer.person is None
  assert "to name a: enrol about five captures" in answer.caveat


@pytest.mark.parametrize(("distance", "person"), [(0.38, "a"), (0.42, None)])
def test_more_windows_of_someone_do_not_lower_the_bar(distance, person):
  windows = at_distance(distance) * [[1, 1, 1, 1], [1, 1, 1, -1]]
  assert [matcher().answer(w).person for w in (windows[:1], windows)] == [person] * 2
  assert matcher().threshold(2) >= matcher().threshold() == pytest.approx(0.6)


def test_someone_who_scatters_widely_does_not_lower_anothers_bar():
  still, restless = (
    gallery_of("a", np.eye(4)[:1], 0.02),
    gallery_of("b", np.eye(4)[1:2]),
  )
  both = Matcher(still.with_people_of(restless), Calibration(0.4, 1.0, limit=1.0))
  assert both.thresholds[0] >= 1 - 1.5 * 0.02 - 1e-9 > both.thresholds[1]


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
  calibration = Calibration(0.4, separation=1.0, limit=1.0)
  both = Matcher(gallery_of(("a", "a", "b", None, None), np.eye(5)), calibration)
  answers = [both.answer(row[None]) for row in np.eye(5)]
  assert [answer.person for answer in answers] == ["a", "a", "b", None, None]
  assert [answer.empty for answer in answers] == [False] * 3 + [True] * 2
  assert [name for name, _ in answers[1].candidates] == ["a", "b"]
  claimed = both.answer(np.eye(5)[1:2], "a")
  assert answers[1].threshold > claimed.threshold == pytest.approx(0.6)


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
