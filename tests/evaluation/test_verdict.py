"""The verdict follows from the facts of the test, on simulated data of known truth."""

import dataclasses

import numpy as np
import pytest

import wipid_jax
from tests import tiny
from wipid_jax import Dataset
from wipid_jax.evaluation import controls
from wipid_jax.evaluation.closed_set import Sample
from wipid_jax.evaluation.verdict import judge

DAY_S = 86_400


def simulated(person, session=None, *, day=None, differ=1.0, seed=0):
  """A window a recording. `day` gives each a clock."""
  profiles = 10 + differ * np.random.default_rng(0).normal(size=(9, 1, 20, 1))
  profiles *= 10 / profiles.mean(axis=2, keepdims=True)
  noise = np.random.default_rng([1, seed]).normal(0, 0.3, (len(person), 1, 20, 16))
  windows = profiles[person] + noise
  dataset = Dataset.from_arrays(windows, person, session, range(len(person)))
  if day is None:
    return dataset
  began = 1.7e9 + DAY_S * np.broadcast_to(day, len(person))
  dated = (
    dataclasses.replace(segment, began=float(moment))
    for segment, moment in zip(dataset.segments, began, strict=True)
  )
  return dataclasses.replace(dataset, segments=tuple(dated))


def evaluated(dataset, other=None, split=None):
  run = wipid_jax.train(dataset, None, "lda", split=split)
  return wipid_jax.evaluate(run, other or dataset)


def test_one_person_dealt_into_three_unequal_ones_is_no_better_than_guessing():
  found = evaluated(simulated(np.repeat(range(3), [160, 20, 20]), differ=0))
  assert (found.closed_set.chance, found.verdict.kind) == (0.8, "chance")
  fitted = [found.controls[name] for name in ("mean_profile", "motion", "setup")]
  assert [control[1:] for control in fitted] == [(0.8, False)] * 3


def test_very_unequal_people_who_differ_are_not_blamed_on_the_logger():
  found = evaluated(simulated(np.repeat(range(3), [1000, 10, 10])))
  assert found.closed_set.accuracy == 1
  assert (
    "told apart" in found.verdict.sentence and "logger" not in found.verdict.sentence
  )


def test_two_people_on_one_new_day_are_too_few_sessions_to_tell():
  person, session, _ = np.indices((2, 2, 10)).reshape(3, -1)
  found = evaluated(simulated(person, session))
  assert found.closed_set.accuracy == 1
  assert "too few sessions" in found.verdict.sentence


@pytest.mark.parametrize(
  ("trained", "tested", "sessions"),
  [
    ({}, {}, "unknown"),
    ({"day": 0}, {}, "unknown"),
    ({"day": 0}, {"session": ["a"] * 50}, "unknown"),
    ({"day": 0}, {"day": 0}, "same"),
    ({"day": 0}, {"day": 1}, "new"),
    ({"day": 0}, {"day": np.arange(50) % 2}, "unknown"),
    ({"session": ["a"] * 50}, {"session": ["a"] * 50}, "same"),
    ({"session": ["a"] * 50}, {"session": ["b"] * 50}, "new"),
    ({"session": ["a"] * 50, "day": 0}, {"session": ["a"] * 50, "day": 1}, "new"),
  ],
)
def test_another_dataset_is_of_the_same_sessions_only_if_that_is_known(
  trained, tested, sessions
):
  person = np.arange(50) % 5
  found = evaluated(simulated(person, **trained), simulated(person, seed=1, **tested))
  assert found.to_json()["sessions"] == sessions
  claims = {"same": "within the sessions trained on", "new": "that it never saw"}
  said = [kind for kind, words in claims.items() if words in found.verdict.sentence]
  assert said == [sessions] * (sessions in claims)


def test_staggered_days_get_one_account():
  person, visit, _ = np.indices((5, 2, 6)).reshape(3, -1)
  found = evaluated(simulated(person, [f"2024-01-1{day}" for day in person + visit]))
  assert "another day" in found.shows and found.verdict.kind == "person"


def test_the_last_session_is_the_latest_by_its_clock():
  person, session, _ = np.indices((2, 2, 4)).reshape(3, -1)
  dataset = simulated(person, np.array(["march", "april"])[session], day=30 * session)
  tested = wipid_jax.make_split(dataset).test
  assert {dataset.segments[span.segment].session for span in tested} == {"april"}


def test_the_figures_do_not_depend_on_finding_the_training_data(tmp_path):
  person = np.arange(50) % 5
  simulated(person, day=0).save(tmp_path / "data")
  wipid_jax.train(Dataset.open(tmp_path / "data"), tmp_path / "run", "lda")
  other = simulated(person, day=1, seed=1)
  before = wipid_jax.evaluate(tmp_path / "run", other).to_json()
  (tmp_path / "data").rename(tmp_path / "moved")
  assert wipid_jax.evaluate(tmp_path / "run", other).to_json() == before
  assert before["sessions"] == "new" and "motion" in before["controls"]


@pytest.mark.parametrize("sessions", ["same", "new", "unknown"])
def test_noise_is_found_in_one_run_of_twenty_at_most(sessions):
  """People are unequal, a trial's windows fail together, and models have favourites."""
  random, found = np.random.default_rng(0), []
  for _ in range(150):
    people = random.integers(2, 12)
    trials = random.integers(1, random.choice([3, 20]), people)
    owner = np.repeat(np.arange(people), trials)
    trial = np.repeat(np.arange(len(owner)), random.integers(1, 9, len(owner)))
    favourites = random.dirichlet(trials * random.choice([0.3, 30]))
    named = random.choice(people, len(owner), p=favourites)[trial]
    sample = Sample(owner[trial], trial, trial, sessions)
    is_found = judge(named, sample, {}).kind not in ("few", "chance")
    assert controls.score_control(named, sample).found == is_found
    found.append(is_found)
  assert np.mean(found) <= 0.05


def test_a_score_beats_guessing_only_if_its_own_interval_does():
  random, kinds = np.random.default_rng(0), set()
  for _ in range(200):
    trial = np.arange(random.integers(6, 60)).repeat(3)
    sample = Sample(trial % 3, trial // 3 % 4, trial, random.choice(["same", "new"]))
    named = np.where(random.random(len(trial)) < random.random(), sample.person, 0)
    is_above = sample.interval(named == sample.person)[0] > sample.chance
    alone, best_of_nine = (judge(named, sample, {}, tries) for tries in (1, 9))
    assert (alone.kind not in ("few", "chance")) == is_above
    assert is_above or best_of_nine.kind in ("few", "chance")
    kinds.add((is_above, "among 9 recipes" in best_of_nine.sentence))
  assert kinds == {(False, False), (True, False), (True, True)}


def test_sessions_within_half_an_hour_are_no_other_day():
  person, session, _ = np.indices((5, 3, 4)).reshape(3, -1)
  dataset = simulated(person, session, day=session * 600 / DAY_S)
  splits = wipid_jax.make_split(dataset), *wipid_jax.folds(dataset, "session")
  found = evaluated(dataset)
  assert all(
    "says nothing about another day" in each.shows for each in (found, *splits)
  )
  assert found.verdict.kind != "person" and "another_session" not in found.controls


@pytest.mark.parametrize("is_pretraining", [False, True])
def test_the_sessions_of_an_ancestor_count(is_pretraining):
  person, day, _ = np.indices((5, 2, 4)).reshape(3, -1)
  config = wipid_jax.load_config(tiny.__file__, {"train.epochs": 1})
  earlier = simulated(5 + person % 2, day=1, seed=1)
  make = wipid_jax.pretrain if is_pretraining else wipid_jax.train
  dataset, parent = simulated(person, day, day=day), make(earlier, None, config)
  found = wipid_jax.evaluate(wipid_jax.train(dataset, None, init_from=parent), dataset)
  assert found.sample.sessions == "same"
  assert "never saw" not in found.shows + found.verdict.sentence
