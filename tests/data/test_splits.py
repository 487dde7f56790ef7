import collections
import json

import numpy as np
import pytest

from tests.data.builders import dataset_of
from wipid_jax.base.errors import WipidError
from wipid_jax.data import Dataset, Split, make_split


def grid(sessions=("",), recordings=1, people="ab", **fields):
  return dataset_of(
    {"person": person, "session": session} | fields
    for person in people
    for session in sessions
    for _ in range(recordings)
  )


def count(dataset, spans, field):
  return collections.Counter(getattr(dataset.segments[s.segment], field) for s in spans)


@pytest.mark.parametrize("kind", ["session", "recording", "time", "none"])
@pytest.mark.parametrize("seed", range(10))
def test_no_packet_is_in_two_parts_and_everyone_is_in_each(kind, seed):
  random = np.random.default_rng(seed)
  dataset = dataset_of(
    {"person": person, "session": f"s{session}", "recording": f"{session}/{recording}"}
    | {"packets": int(random.integers(60 if piece == 0 else 20, 200))}
    for person in "abc"
    for session in range(random.integers(2, 5))
    for recording in range(random.integers(1, 6))
    for piece in range(random.integers(1, 4))
  )
  split = make_split(dataset, kind, seed)
  uses = np.zeros(len(dataset.time), int)
  for index, start, stop in (*split.train, *split.validation, *split.test):
    segment = dataset.segments[index]
    assert segment.start <= start <= stop - dataset.window <= segment.stop - 20
    uses[start:stop] += 1
  assert uses.max() == 1 and uses.mean() > 0.95
  for part in (split.train, split.validation, split.test)[: 2 if kind == "none" else 3]:
    assert set(count(dataset, part, "person")) == set("abc")
  assert Split(**json.loads(json.dumps(split.to_json()))) == split


def test_the_last_session_in_natural_order_is_the_test():
  dataset = grid(["day10", "day9", "day2"])
  split = make_split(dataset, "session")
  parts = split.train, split.validation, split.test
  assert [[*count(dataset, p, "session")] for p in parts] == [
    ["day2"],
    ["day9"],
    ["day10"],
  ]


def test_with_two_sessions_validation_comes_from_the_first():
  dataset = grid(["1", "2"], recordings=10)
  assert count(dataset, make_split(dataset).validation, "session") == {"1": 4}


@pytest.mark.parametrize("seed", range(5))
def test_a_fifth_of_the_recordings_is_spread_over_the_sessions(seed):
  dataset = grid(["1", "2"], recordings=10, people="a")
  split = make_split(dataset, "recording", seed)
  assert count(dataset, split.test, "session") == {"1": 2, "2": 2}
  assert count(dataset, split.validation, "session") == {"1": 2, "2": 2}


def test_a_persons_split_depends_on_the_seed_and_not_on_other_people():
  alone = make_split(grid(recordings=20, people="a"), seed=1).test
  assert make_split(grid(recordings=20), seed=1).test[:4] == alone
  assert make_split(grid(recordings=20, people="a"), seed=2).test != alone


def test_time_takes_the_last_fifths_and_gaps_come_out_of_the_earlier_part():
  split = make_split(grid(people="a", packets=1030), "time")
  assert split.test == ((0, 824, 1030),)
  assert split.validation == ((0, 616, 822),)
  assert split.train == ((0, 0, 614),)


def test_time_keeps_ready_cut_windows_whole_and_in_order():
  dataset = Dataset.from_arrays(np.ones((7, 1, 1, 20)), ["a"] * 7, recording=[0] * 7)
  split = make_split(dataset)
  parts = split.train, split.validation, split.test
  starts = [dataset.windows(part).start.tolist() for part in parts]
  assert starts == [[0, 20, 40, 60, 80], [100], [120]]


def test_an_event_stays_in_one_part():
  dataset = dataset_of({"person": "a", "event": f"e{i // 6}"} for i in range(60))
  split = make_split(dataset, "recording")
  for part in (split.train, split.validation, split.test):
    assert set(count(dataset, part, "event").values()) == {6}


def test_given_without_validation_takes_it_from_the_training_part():
  dataset = dataset_of({"person": "a", "part": p} for p in ["train"] * 5 + ["test"])
  split = make_split(dataset)
  assert (split.kind, split.test) == ("given", ((5, 500, 600),))
  assert count(dataset, split.validation, "part") == {"train": 1}


@pytest.mark.parametrize(
  ("others", "kind"),
  [
    (["1", "2"], "session"),
    (["1", "1"], "recording"),
    (["", "2"], "recording"),
    (["1"], "time"),
  ],
)
def test_the_default_is_the_strictest_that_everyone_allows(others, kind):
  rows = [{"person": "a", "session": session} for session in "12"]
  rows += [{"person": "b", "session": session} for session in others]
  assert make_split(dataset_of(rows)).kind == kind


@pytest.mark.parametrize(
  ("dataset", "kind", "message"),
  [
    (grid(), "session", "two or more sessions.*unlike a, b"),
    (grid(), "recording", "two or more recordings"),
    (grid(), "given", "came with no split"),
    (grid(), "random", "no split 'random'"),
    (grid(packets=39), None, r"too little of a \(1 window\), b"),
    (grid(packets=40), "time", "no window is left for validation"),
    (grid(part="train"), None, "no test part"),
    (grid(part="test"), None, "a part marked train"),
  ],
)
def test_an_impossible_split_says_what_is_missing(dataset, kind, message):
  with pytest.raises(WipidError, match=message):
    make_split(dataset, kind)
