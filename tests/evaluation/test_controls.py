"""The controls and the verdict, on simulated data whose truth is known."""

import dataclasses

import numpy as np
import pytest

import wipid_jax
from wipid_jax import Dataset
from wipid_jax.config.recipes import load_recipe

PEOPLE = 8
PERSON, SESSION, RECORDING = np.indices((PEOPLE, 3, 8)).reshape(3, -1)


def simulated(people=0.0, sittings=0.0, rhythm=0.0, gain=0.0):
  """The arguments say how much each of these differs."""
  random, shape = np.random.default_rng(0), (1, 20, 1)
  profile = 10 + people * random.normal(size=(PEOPLE, *shape))[PERSON]
  profile = (
    profile + sittings * random.normal(size=(PEOPLE, 3, *shape))[PERSON, SESSION]
  )
  windows = profile + random.normal(0, 0.3, (len(PERSON), 1, 20, 128))
  turns = (1 + 2 * PERSON)[:, None, None, None] * np.arange(128) / 32
  windows += rhythm * np.sin(2 * np.pi * (turns + random.random((len(PERSON), *shape))))
  windows *= (1 + gain * PERSON)[:, None, None, None] / windows.mean(
    axis=2, keepdims=True
  )
  windows *= random.uniform(0.99, 1.01, (len(PERSON), 1, 1, 1))
  return Dataset.from_arrays(windows, PERSON, SESSION, RECORDING)


def evaluated(dataset, folder, split="recording"):
  config = wipid_jax.load_config("default", {"model.statistics": 1.0})
  return wipid_jax.evaluate(
    wipid_jax.train(dataset, folder, config, split=split), dataset
  )


@pytest.mark.parametrize(
  ("differences", "kind", "found"),
  [
    ({}, "chance", set()),
    ({"people": 1}, "person", {"mean_profile", "another_session"}),
    ({"sittings": 1}, "room", {"mean_profile", "session_from_embedding"}),
    (
      {"people": 1, "sittings": 0.5},
      "person",
      {"mean_profile", "another_session", "session_from_embedding"},
    ),
    ({"people": 1, "gain": 0.2}, "setup", {"mean_profile", "another_session", "setup"}),
  ],
  ids=["nothing", "people", "sittings", "both", "logger"],
)
def test_the_controls_find_what_differs_and_nothing_else(
  tmp_path, differences, kind, found
):
  evaluation = evaluated(simulated(**differences), tmp_path)
  said = {name for name, control in evaluation.controls.items() if control.found}
  assert said == found | {"people_on_several_dates"}
  assert evaluation.verdict.kind == kind
  assert ("sessions apart" in evaluation.verdict.sentence) == (
    "sittings" in differences
  )


def test_the_controls_get_no_more_windows_than_the_model():
  dataset, few = simulated(people=0.01), "lda:train.windows_per_person=2"
  run = wipid_jax.train(dataset, None, load_recipe(few), split="recording")
  assert np.bincount(run.record.traits["person"]).tolist() == [2] * PEOPLE
  compared = wipid_jax.compare(dataset, None, ["lda", few], split="recording")
  whole, part = (result.controls["mean_profile"] for result in compared.results)
  assert part == wipid_jax.evaluate(run, dataset).controls["mean_profile"]
  assert part.figure < whole.figure


def test_motion_alone_finds_a_rhythm_that_the_profile_lacks(tmp_path):
  controls = evaluated(simulated(rhythm=0.5), tmp_path).to_json()["controls"]
  assert controls["motion"] > 0.6 > 0.3 > controls["mean_profile"]


@pytest.mark.parametrize(
  ("differences", "words"),
  [
    ({"people": 1}, "that it never saw"),
    ({"sittings": 1}, "not shown to be better than guessing"),
  ],
)
def test_a_new_session_shows_the_truth_directly(tmp_path, differences, words):
  assert (
    words in evaluated(simulated(**differences), tmp_path, "session").verdict.sentence
  )


@pytest.mark.parametrize("drifts", [True, False])
def test_a_room_that_drifts_makes_neighbours_in_time_alike(tmp_path, drifts):
  random, person = np.random.default_rng(0), np.repeat(np.arange(30), 6)
  steps = random.normal(size=(30, 1, 20, 1))
  profile = 30 + (steps.cumsum(axis=0) if drifts else steps)
  dataset = Dataset.from_arrays(
    profile[person] + random.normal(size=(180, 1, 20, 16)), person
  )
  timed = (
    dataclasses.replace(s, began=1.7e9 + 60 * int(s.person)) for s in dataset.segments
  )
  evaluation = evaluated(dataclasses.replace(dataset, segments=tuple(timed)), tmp_path)
  assert evaluation.controls["nearest_in_time"].found == drifts
  assert evaluation.controls["people_on_several_dates"].figure == 0
  assert evaluation.verdict.kind == ("room" if drifts else "unclear")
