"""A name for a whole visit. A reach is a share of the distance that a name allows."""

import numpy as np
import pytest

from tests.identity.geometry import at_distance, matcher
from wipid_jax.identity.visit import Visit


def confirmed(reaches):
  visit, judge, found = Visit(), matcher(), []
  for reach in reaches:
    visit.add(at_distance(0.4 * reach))
    found.append(reach < 1 and visit.confirms(judge))
  return found


@pytest.mark.parametrize(
  ("reaches", "first"),
  [
    ([0.5], 0),
    ([0.9] * 9, 6),
    ([1.3] * 40 + [0.8] * 6 + [1.3] * 40, None),
    ([2.4] * 40 + [1.4, 1.3, 1.1] + [0.6] * 4, 43),
    ([1.4] * 20 + [2.4] + [0.8] * 6, None),
  ],
  ids=["clear", "close", "lucky", "newcomer", "stray"],
)
def test_the_first_window_that_gets_a_name(reaches, first):
  assert next((n for n, yes in enumerate(confirmed(reaches)) if yes), None) == first


def test_strangers_who_stay_pass_no_more_often_than_one_window_does():
  random = np.random.default_rng(0)
  noise = random.normal(0, 0.15, (100, 103))
  overlapping = sum(noise[:, n : n + 100] for n in range(4)) / 2
  reaches = random.uniform(1.1, 1.8, (100, 1)) + overlapping
  assert np.mean((reaches < 1).any(axis=1)) > 0.25
  assert np.mean([any(confirmed(own)) for own in reaches]) <= np.mean(reaches < 1)
