"""The rule's limits against its formula, and the decisions that rest on them."""

import dataclasses

import numpy as np
import pytest
from scipy import linalg, stats
from scipy.spatial.distance import cdist

import wipid_jax
from tests.identity.geometry import PLAIN, at_distance, gallery_of, matcher
from tools.trials import noon_of
from wipid_jax import Gallery, WipidError
from wipid_jax.identity import rule
from wipid_jax.identity.gallery.gallery_file import NO_RUN
from wipid_jax.identity.matching import Matcher
from wipid_jax.identity.rule import Calibration, Geometry, Rule
from wipid_jax.runs import older_formats


def people_around(centres, windows=20, day=0, gallery=None, seed=0):
  """Each row of `[K, D]` as a person, with noise that falls from axis to axis."""
  random, width = np.random.default_rng(seed), centres.shape[1]
  gallery = gallery or Gallery(NO_RUN, width)
  for name, centre in zip("abcdef", centres, strict=False):
    noise = random.normal(size=(windows, width)) / np.arange(1, width + 1)
    gallery = gallery.with_windows(name, centre + noise, time=noon_of(day))
  return gallery


CENTRES = np.random.default_rng(1).normal(3, 1, (3, 30))


@pytest.mark.parametrize(("windows", "rate"), [(1, 0.05), (7, 0.01)])
def test_a_limit_is_the_formula_of_the_manual(windows, rate):
  gallery = dataclasses.replace(people_around(CENTRES), model="a run")
  rows = [each.embeddings for each in gallery.enrolments]
  means = [own.mean(axis=0) for own in rows]
  spreads = [np.median(cdist(own, [own.mean(axis=0)], "cosine")) for own in rows]
  spreads = np.array(spreads) * 21 / 19  # For a further window, beside these 20.
  spreads = np.sqrt(np.minimum(spreads, stats.gmean(spreads)) * stats.gmean(spreads))
  gaps, constants = cdist(means, means, "cosine").sum(axis=1) / 2, Rule()
  expected = (
    constants.limit
    * np.sqrt(spreads * gaps / 5)
    * (1 + constants.window_noise / windows)
    * (1 + constants.gain_from_people * (12 - 3) / (12 + 3))
    * (rate / 0.05) ** constants.power_of_rate
  )
  found = Matcher(gallery, Calibration(separation=5, people=12), rate).limits(windows)
  np.testing.assert_allclose(found, expected, rtol=1e-3)


@pytest.mark.parametrize("width", [30, 300])
def test_whitening_gives_mahalanobis_distances_under_a_floor(width):
  centres = np.random.default_rng(1).normal(3, 1, (2, width))
  gallery = people_around(centres, windows=18)
  covariance = sum(np.cov(each.embeddings.T) for each in gallery.enrolments)
  variances = linalg.eigvalsh(covariance)[::-1]
  floor = variances[12] + 1e-5 * variances.sum()  # Twice the root of 36 windows.
  inverse = linalg.inv(covariance + floor * np.eye(width))
  points = np.random.default_rng(2).normal(3, 1, (6, width))
  expected = cdist(points[1:], points[:1], "mahalanobis", VI=inverse)
  projected = Geometry(gallery).project(points)
  ratios = cdist(projected[1:], projected[:1]) / expected
  np.testing.assert_allclose(ratios, ratios[0, 0], rtol=1e-4)


def test_one_person_alone_names_nobody_even_with_the_empty_room():
  alone = people_around(CENTRES[:1])
  room = people_around(CENTRES[1:2]).enrolments[0].embeddings
  yesterdays = alone.with_windows("b", room, time=noon_of(-1))
  for gallery in (alone, alone.with_windows(None, room, time=noon_of(0)), yesterdays):
    answer = Matcher(gallery, Calibration()).answer(gallery.centroids[:1])
    assert (answer.person, answer.nearest, answer.threshold) == (None, "a", None)
    assert "Enrol a second person" in answer.caveat


def test_an_earlier_day_is_kept_and_changes_no_score_of_today():
  earlier = people_around(CENTRES[::-1] + 5, windows=200, seed=1)
  both, today = (
    Matcher(people_around(CENTRES, day=1, gallery=start), Calibration())
    for start in (earlier, None)
  )
  assert both.gallery.names == tuple("abcabc")
  np.testing.assert_allclose(both.cosines(CENTRES)[:, 3:], today.cosines(CENTRES))
  np.testing.assert_allclose(both.limits()[3:], today.limits())
  assert both.answer(earlier.centroids[:1]).person == "a"


def test_whoever_comes_first_on_a_new_day_borrows_the_gaps_of_the_last():
  gallery = people_around(
    CENTRES[:1] + 1, day=1, gallery=people_around(CENTRES), seed=1
  )
  judge = Matcher(gallery, Calibration())
  assert [judge.answer(c[None] + 1).person for c in CENTRES] == ["a", None, None]


def test_an_older_runs_openness_lets_the_default_share_of_strangers_pass():
  distances = np.random.default_rng(0).uniform(0.5, 9, (2000, 4))
  scale = 0.1 * older_formats._fit_openness(distances)
  limit = rule.find_limits(scale, Calibration(people=4), people=4, windows=1)
  assert np.mean((0.1 * distances < limit).any(axis=1)) == pytest.approx(
    0.05, abs=0.001
  )


def test_a_closed_set_goes_by_the_models_own_part_of_the_embedding():
  gallery = Gallery("", 4).with_windows("a", np.array([[1, 0, 9, 0]] * 3))
  gallery = gallery.with_windows("b", np.array([[0, 1, 0, 9]] * 3))
  calibration, probe = Calibration(own_width=2), np.array([[1, 0, 0, 9]])
  nearest = [
    Matcher(gallery, calibration, closed_set=closed).answer(probe).nearest
    for closed in (False, True)
  ]
  assert nearest == ["b", "a"]


def test_score_is_the_cosine_of_the_mean_embedding():
  embeddings, centroids = np.random.default_rng(0).normal(size=(2, 5, 4))
  expected = 1 - cdist([embeddings.mean(axis=0)], centroids, "cosine")[0]
  np.testing.assert_allclose(
    wipid_jax.score(embeddings, centroids), expected, atol=1e-5
  )


def test_the_caveat_says_why_someone_cannot_be_named_and_what_to_do():
  assert matcher().caveat is None
  closed = dataclasses.replace(PLAIN, openness=0)
  assert "Train it again" in matcher(calibration=closed).caveat
  for scant, calibration in [
    (Gallery("", 2).with_windows("a", np.ones((2, 2))), PLAIN),
    (people_around(CENTRES[:2], windows=2), Calibration()),
  ]:
    answer = Matcher(scant, calibration).answer(scant.centroids[:1])
    assert (answer.person, answer.threshold) == (None, None)
    assert "Too little is enrolled to name a" in answer.caveat


@pytest.mark.parametrize(("windows", "person"), [(1, "a"), (10, None)])
def test_the_mean_of_more_windows_must_lie_nearer(windows, person):
  noisy = dataclasses.replace(PLAIN, rule=Rule(limit=1, window_noise=0.5))
  answer = matcher(calibration=noisy).answer(np.tile(at_distance(0.5), (windows, 1)))
  assert answer.person == person
  assert answer.threshold == pytest.approx(1 - 0.4 * (1 + 0.5 / windows))


def test_windows_that_disagree_leave_a_threshold_that_can_be_passed():
  windows = at_distance(0.9) * [[1, 1, 1, 1], [1, 1, 1, -1]]
  answer = matcher().answer(windows)
  assert (answer.person, answer.threshold) == ("a", pytest.approx(0.6))


def test_someone_who_scatters_widely_gets_no_more_room_than_is_typical():
  limits = Matcher(gallery_of("ab", np.eye(2), [0.01, 0.64]), PLAIN).limits()
  spreads = np.array([np.sqrt(0.01 * 0.08), 0.08])  # The typical one is 0.08.
  np.testing.assert_allclose(limits, np.sqrt(spreads / 2.5), rtol=1e-5)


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


def test_any_centroid_of_a_person_names_them():
  both = Matcher(gallery_of(("a", "a", "b", None, None), np.eye(5)), PLAIN)
  answers = [both.answer(row[None]) for row in np.eye(5)]
  assert [answer.person for answer in answers] == ["a", "a", "b", None, None]
  assert [answer.empty for answer in answers] == [False] * 3 + [True] * 2
  assert [name for name, _ in answers[1].candidates] == ["a", "b"]


def test_a_claim_gives_a_stranger_one_chance_and_so_has_a_lower_threshold():
  judge = matcher(calibration=dataclasses.replace(PLAIN, people=2))
  claimed, unclaimed = (judge.answer(np.eye(4)[:1], name) for name in ("a", None))
  assert claimed.threshold < unclaimed.threshold == pytest.approx(0.6)


def test_a_claim_is_never_answered_with_another_name():
  twins = Matcher(gallery_of("abc", np.eye(4)[[0, 0, 1]]), PLAIN)
  assert [twins.answer(np.eye(4)[:1], name).person for name in "ab"] == ["a", "b"]


@pytest.mark.parametrize("embedding", [[1, 0, 0, 9], [1, 9, 0, 0]])
def test_a_closed_set_always_names_the_nearest(embedding):
  answer = matcher(closed_set=True).answer(np.array([embedding], float))
  assert (answer.person, answer.threshold, answer.empty) == ("a", None, False)


@pytest.mark.parametrize("rate", [0, 1, 5, float("nan")])
def test_a_rate_that_is_no_share_is_refused(rate):
  with pytest.raises(WipidError, match="Use a share"):
    matcher(false_accept_rate=rate)
