"""A name for a whole visit. A reach is a distance over the limit for a long visit."""

import dataclasses

import numpy as np
import pytest

from tests.identity.geometry import PLAIN, at_distance, matcher
from wipid_jax.identity.rule import Rule
from wipid_jax.identity.visit import Visit

NOISY = dataclasses.replace(PLAIN, rule=Rule(limit=0.5, window_noise=0.4))


def named(embeddings):
  visit, judge = Visit(), matcher(calibration=NOISY)
  return [visit.add(judge, embedding)[1] == 0 for embedding in embeddings]


def at_reaches(reaches):
  return [at_distance(0.2 * reach) for reach in reaches]


@pytest.mark.parametrize(
  ("reaches", "first"),
  [
    ([0.5], 0),
    ([0.8] * 9, 3),  # 0.8 is under 1 / (1 + 0.4 / windows) from 1.6 windows on.
    ([1.3] * 40 + [0.8] * 6 + [1.3] * 40, None),
    ([3.0] * 40 + [0.6] * 4, 40),
  ],
  ids=["clear", "close", "lucky", "newcomer"],
)
def test_the_first_window_that_gets_a_name(reaches, first):
  found = named(at_reaches(reaches))
  assert next((step for step, yes in enumerate(found) if yes), None) == first


def test_windows_that_miss_on_either_side_name_their_person_together():
  either_side = at_distance(0.2 * 1.5) * np.array([[1, 1, 1, 1], [1, 1, 1, -1]] * 4)
  assert named(either_side) == [False] + [True] * 7


def test_the_name_ends_with_a_far_window_and_soon_with_a_similar_stranger():
  assert not named(at_reaches([0.2] * 40 + [3.0]))[-1]
  assert not named(at_reaches([0.2] * 40 + [1.5] * 12))[-1]


def test_strangers_who_stay_pass_no_more_often_than_one_window_does():
  random = np.random.default_rng(0)
  noise = random.normal(0, 0.15, (100, 103))
  overlapping = sum(noise[:, n : n + 100] for n in range(4)) / 2
  reaches = random.uniform(1.1, 1.8, (100, 1)) + overlapping
  assert np.mean((reaches < 1).any(axis=1)) > 0.25
  ever = [any(named(at_reaches(own))) for own in reaches]
  assert np.mean(ever) <= np.mean(reaches < 1)
