"""A gallery's answers depend on its sessions, and not on the calendar."""

import time

import numpy as np
import pytest

import wipid_jax
from tests.identity.test_rule import people_around
from tools import half_minute
from wipid_jax import Gallery
from wipid_jax.identity.gallery.gallery_file import NO_RUN
from wipid_jax.identity.matching import Matcher
from wipid_jax.identity.rule import Calibration

DAY, START = 86_400, 1_700_006_400  # Midnight in UTC.


def names(gallery, visits):
  matcher = Matcher(gallery, Calibration())
  return [matcher.answer(visit).person for visit in visits]


def household(seed, windows=15):
  """Each person's windows to enrol, a later visit, and further windows."""
  centres = np.random.default_rng(seed).normal(3, 1, (3, 30))
  return [
    [each.embeddings for each in people_around(centres, n, seed=seed + k).enrolments]
    for k, n in enumerate((windows, 10, 9))
  ]


def enrolled(windows, times, gallery=None):
  gallery = gallery or Gallery(NO_RUN, windows[0].shape[1])
  for name, own, moment in zip("abc", windows, times, strict=False):
    gallery = gallery.with_windows(name, own, time=moment)
  return gallery


@pytest.mark.parametrize("seed", range(10))
def test_the_hour_and_the_time_zone_change_no_limit(seed, monkeypatch):
  windows, visits, _ = household(seed)
  random = np.random.default_rng(seed)
  expected = Matcher(enrolled(windows, [START + DAY / 2] * 3), Calibration()).limits()
  for zone in "UTC", "Asia/Tokyo", "America/Lima":
    with monkeypatch.context() as patch:
      patch.setenv("TZ", zone)
      time.tzset()
      for first in START - 120, START + random.uniform(0, DAY):
        gallery = enrolled(
          windows, first + np.cumsum([0, *random.uniform(180, 7200, 2)])
        )
        np.testing.assert_allclose(Matcher(gallery, Calibration()).limits(), expected)
        assert names(gallery, visits) == ["a", "b", "c"]
  time.tzset()


@pytest.mark.parametrize("seed", range(10))
def test_a_little_more_takes_no_name_away(seed):
  windows, visits, more = household(seed)
  gallery = enrolled(windows, [START] * 3)
  for count, people, later, drift in np.ndindex(9, 3, 2, 2):
    little = [own[: count + 1] + drift * later for own in more]
    added = enrolled(little, [START + later * DAY] * (people + 1), gallery)
    assert names(added, visits) == ["a", "b", "c"]


def test_four_seconds_of_the_next_day_take_no_name_from_real_walks(real_data):
  walks = half_minute.load(real_data, "walk3", half_minute.SETS["walk3"])
  gallery = half_minute.enrol(walks.blank, walks, ["p1", "p2"], 30)
  visits = [each.windows for p in ("p1", "p2") for each in walks.people[p][7:10]]
  before = names(gallery, visits)
  for person in "p1", "p2":
    gallery = gallery.with_windows(person, walks.people[person][6].windows[:2])
  assert any(before)
  assert all(
    a in (None, b) for a, b in zip(before, names(gallery, visits), strict=True)
  )


def test_captures_of_two_dates_stay_apart_whenever_they_are_enrolled(
  real_data, tmp_path
):
  first, second, *_, last = sorted((real_data / "wiper81" / "data").glob("*A.csv"))
  early, other, late = map(wipid_jax.read_capture, (first, second, last))
  assert late.began - early.began > DAY > 24 * (other.began - early.began)
  wipid_jax.enroll(tmp_path / "g", "a", [late, early])
  wipid_jax.enroll(tmp_path / "g", "b", [other])
  gallery = Gallery.open(tmp_path / "g")
  assert gallery.names == ("a", "a", "b") and gallery.sessions.tolist() == [0, 1, 0]
  assert gallery.enrolments[0].recorded == pytest.approx(early.began)
