"""Selecting, folds, and splits made by hand."""

import collections
import dataclasses

import numpy as np
import pytest

import wipid_jax
from tests.data.builders import dataset_of
from tests.runs import toy_dataset
from wipid_jax import Dataset, Split, WipidError


def labels(dataset, spans, field):
  return {getattr(dataset.segments[span.segment], field) for span in spans}


def test_a_selection_holds_those_recordings_and_no_packet_of_others(tmp_path):
  whole = toy_dataset()
  whole.select(people=["c", "a"], sessions=[1]).save(tmp_path / "part")
  part = Dataset.open(tmp_path / "part")
  windows, person = whole.arrays()
  wanted = (person != 1) & (whole.windows().session == 1)
  np.testing.assert_equal(part.arrays(), (windows[wanted], person[wanted] // 2))
  assert (part.people, len(part.amplitude)) == (("a", "c"), 20 * 16)
  with pytest.raises(WipidError, match=r"has no person d\. It has a, b, c"):
    whole.select(people="d")


def test_the_fingerprint_follows_every_change():
  dataset = toy_dataset()
  changes = {
    "amplitude": dataset.amplitude + 1,
    "time": dataset.time + 1,
    "csi": dataset.amplitude + 0j,
    "segments": dataset.segments[1:],
    "window": 8,
  }
  prints = {
    dataclasses.replace(dataset, **{k: v}).fingerprint for k, v in changes.items()
  }
  assert len(prints | {dataset.fingerprint}) == 6
  with pytest.raises(ValueError, match="read-only"):
    dataset.amplitude[0] = 0


def test_stored_amplitudes_that_were_overwritten_are_refused(tmp_path):
  toy_dataset().save(tmp_path)
  np.save(tmp_path / "amplitude.npy", np.zeros_like(toy_dataset().amplitude))
  with pytest.raises(WipidError, match="damaged"):
    Dataset.open(tmp_path)


@pytest.mark.parametrize(
  ("by", "count", "unit"), [("session", 3, "session"), (4, 4, "group")]
)
def test_folds_test_everything_once_and_train_on_none_of_it(by, count, unit):
  days = {"a": "135", "b": "14", "c": "245"}
  dataset = dataset_of(
    {"person": person, "session": day, "event": str(n // 2)}
    for person in days
    for day in days[person]
    for n in range(10)
  )
  splits = wipid_jax.folds(dataset, by)
  assert len(splits) == count
  tested = collections.Counter(span for split in splits for span in split.test)
  assert tested == dict.fromkeys(dataset.spans, 1)
  for split in splits:
    split.check(dataset)
    fitted = labels(dataset, split.train + split.validation, unit)
    assert not fitted & labels(dataset, split.test, unit)


@pytest.mark.parametrize(
  ("sessions", "by", "message"),
  [
    ("", "session", "does not name"),
    ("1", "session", "unlike a"),
    ("1", 1, "2 or more"),
  ],
)
def test_impossible_folds_say_why(sessions, by, message):
  with pytest.raises(WipidError, match=message):
    wipid_jax.folds(dataset_of([{"person": "a", "session": sessions}] * 3), by)


def test_a_split_made_by_hand_checks_itself(tmp_path):
  dataset = toy_dataset()
  spans = dataset.spans
  with pytest.raises(
    WipidError, match="Packet 8 is in the split's train part and again in its test"
  ):
    Split(spans[:1], spans[1:2], [(0, 8, 16)])
  for split, message in {
    Split(spans[:20], spans[20:]): "lacks b, c",
    Split([(1, 0, 16), *spans[2:]], spans[1:2]): "no whole window of segment 1",
  }.items():
    with pytest.raises(WipidError, match=message):
      wipid_jax.train(dataset, tmp_path, "lda", split=split)
  wipid_jax.train(
    dataset, tmp_path, "lda", split=Split(spans[::3], spans[1::3], spans[2::3])
  )
  assert wipid_jax.evaluate(tmp_path, dataset).predictions == [
    *"a" * 6,
    *"b" * 7,
    *"c" * 7,
  ]


def test_folds_by_recording_leave_out_no_whole_session():
  dataset = dataset_of(
    {"person": person, "session": day}
    for person in "ab"
    for day in "12345"
    for _ in range(10)
  )
  for split in wipid_jax.folds(dataset, 5):
    tested = (dataset.segments[span.segment] for span in split.test)
    counts = collections.Counter((each.person, each.session) for each in tested)
    assert list(counts.values()) == [2] * 10
