"""No packet, moment or day is on both sides of a score."""

import dataclasses
import itertools

import numpy as np
import pytest

import wipid_jax
from tests.data.builders import dataset_of, write_log
from tests.runs import toy_dataset
from wipid_jax import Dataset, WipidError, make_split
from wipid_jax.data import seen
from wipid_jax.ingest.convert import convert

RECORD = 215
PORTS = np.random.default_rng(0).permuted(np.tile([0, 1, 2], (120, 1)), axis=1)[:, :2]


@pytest.mark.parametrize(("trained", "tested"), [("a", "b.npz"), ("a.npz", "b")])
def test_seen_packets_are_found_in_the_other_container(tmp_path, trained, tested):
  for name in ("x/1", "x/2", "y/1", "y/2"):
    write_log(tmp_path / "in" / name, 120, antennas=2, permutation=PORTS)
  for name in (trained, tested):
    convert(tmp_path / "in", tmp_path / name, window=20)
  wipid_jax.train(
    Dataset.open(tmp_path / trained), tmp_path / "run", "lda", split="none"
  )
  with pytest.raises(WipidError, match="holds packets that training saw"):
    wipid_jax.evaluate(tmp_path / "run", Dataset.open(tmp_path / tested))


def test_a_thinned_copy_is_found(tmp_path):
  dataset = toy_dataset()
  wipid_jax.train(dataset, tmp_path / "run", "lda", split="none")
  windows, person = dataset.arrays()
  odd = np.repeat(windows[..., 1::2], 2, axis=3)
  copy = Dataset.from_arrays(odd, np.array(dataset.people)[person])
  with pytest.raises(WipidError, match="holds packets that training saw"):
    wipid_jax.evaluate(tmp_path / "run", copy)


def test_a_hash_of_format_1_finds_its_packet_once_that_is_filled(tmp_path):
  write_log(tmp_path / "in" / "x" / "1", 120, antennas=2, permutation=PORTS)
  unfilled = convert(tmp_path / "in", tmp_path / "data", window=20).dataset
  bits = unfilled.amplitude[45].ravel().view(np.uint32).astype(np.uint64)
  stored = bits[None] @ np.cumprod(np.full(90, 0x9E3779B97F4A7C15, np.uint64))
  filled = Dataset.from_arrays(*unfilled.arrays())
  assert seen.holds_seen(filled, filled.windows().start, stored).tolist() == [
    0,
    0,
    1,
    0,
    0,
    0,
  ]


def trimmed_copies(folder, person, trims):
  whole = write_log(folder.parent / "logs" / person, 400).read_bytes()
  (folder / person).mkdir(parents=True, exist_ok=True)
  for start, stop in trims:
    (folder / person / f"{start}.dat").write_bytes(
      whole[start * RECORD : stop * RECORD]
    )


def test_trimmed_copies_count_once_and_an_overlap_keeps_its_rest(tmp_path):
  trimmed_copies(tmp_path / "in", "a", [(n, 400 - n) for n in range(0, 15, 3)])
  trimmed_copies(tmp_path / "in", "b", [(0, 250), (150, 400)])
  conversion = convert(tmp_path / "in", tmp_path / "data", window=50)
  assert [each.fate for each in conversion.outcomes].count("duplicate") == 4
  packets = conversion.dataset.amplitude
  assert len(np.unique(packets, axis=0)) == len(packets) > 750


def test_shared_packets_under_two_people_are_an_error(tmp_path):
  trimmed_copies(tmp_path / "in", "a", [(0, 400), (7, 300)])
  (tmp_path / "in" / "b").mkdir()
  (tmp_path / "in" / "a" / "7.dat").rename(tmp_path / "in" / "b" / "7.dat")
  with pytest.raises(WipidError, match="share packets, but are labelled a and b"):
    convert(tmp_path / "in", tmp_path / "data", window=50)


def test_copies_among_arrays_in_memory_are_left_out_of_the_test_part(tmp_path):
  windows, person = toy_dataset().arrays()
  dataset = Dataset.from_arrays(
    np.r_[windows, windows[:30]], np.r_[person, person[:30]]
  )
  evaluation = wipid_jax.evaluate(wipid_jax.train(dataset, tmp_path, "lda"), dataset)
  split = evaluation.run.split
  fitted = {w.tobytes() for w in dataset.arrays(split.train + split.validation)[0]}
  new = [w.tobytes() not in fitted for w in dataset.arrays(split.test)[0]]
  assert 0 < sum(new) < len(new)
  np.testing.assert_array_equal(
    evaluation.windows.start, dataset.windows(split.test).start[new]
  )


@pytest.mark.parametrize("kind", ["time", "none"])
def test_one_moment_of_two_receivers_is_in_one_part(kind):
  # The second receiver stops early, and gets half of the packets.
  rows = [(1000, 100), (425, 50)]
  dataset = dataset_of(
    {"person": "a", "event": "e", "packets": n, "rate_hz": r} for n, r in rows
  )
  dataset = dataclasses.replace(
    dataset, time=np.concatenate([np.arange(n) / r for n, r in rows])
  )
  split = make_split(dataset, kind)
  parts = [part for part in (split.train, split.validation, split.test) if part]
  times = [np.concatenate([dataset.time[a:b] for _, a, b in part]) for part in parts]
  assert all(early.max() < late.min() for early, late in itertools.pairwise(times))
  assert {span.segment for span in split.validation} == {0, 1}


def sessions_of(days):
  dataset = dataset_of({"person": p, "session": day} for p in days for day in days[p])
  split = make_split(dataset, "session")
  parts = (split.train + split.validation, split.test)
  return split, [{dataset.segments[s.segment].session for s in part} for part in parts]


def test_nobody_trains_on_a_date_on_which_another_is_tested():
  split, parts = sessions_of({"a": "123", "b": "1234"})
  assert parts == [{"1", "2"}, {"3", "4"}]
  assert "training never saw" in split.shows


def test_where_that_cannot_be_avoided_the_split_says_so():
  split, parts = sessions_of({"a": "12", "b": "23"})
  assert parts[0] & parts[1] == {"2"}
  assert "not a day that the model never saw" in split.shows
