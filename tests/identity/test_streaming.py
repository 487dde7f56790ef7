"""An answer for a long capture equals the one for all of its packets at once."""

import dataclasses
import tracemalloc

import numpy as np
import pytest

import wipid_jax
from tests.runs import WINDOW
from wipid_jax.capture import concatenate
from wipid_jax.identity.judging import judge_capture, judge_windows
from wipid_jax.inference import streaming


@pytest.fixture
def identifier(linear_run):
  return wipid_jax.load(linear_run)


@pytest.fixture
def piece(new_log):
  return wipid_jax.read_capture(new_log(0, packets=17 * WINDOW + 37))


def following(piece, count, stretch=1.0, start=0.0):
  """`count` copies, one after another without a gap."""
  period = piece.time[-1] + 0.01
  for number in range(count):
    yield dataclasses.replace(
      piece, time=start + stretch * (piece.time + number * period)
    )


@pytest.mark.parametrize("gaps", [False, True])
def test_blocks_give_the_answer_of_the_whole(identifier, piece, gaps):
  pieces = [piece] * 20 if gaps else list(following(piece, 20))
  assert len(list(streaming.blocks(pieces, WINDOW))) > 3
  found = judge_capture(identifier, pieces, identifier.matcher(), name="log")
  windows = identifier.windows(concatenate(pieces))
  whole = judge_windows(
    identifier, windows, identifier.embed(windows), identifier.matcher()
  )
  assert (found.person, found.windows) == (whole.person, whole.windows)
  np.testing.assert_allclose(
    [found.score, found.threshold], [whole.score, whole.threshold], atol=1e-6
  )


def test_memory_does_not_grow_with_the_length(identifier, piece):
  def peak(count):
    tracemalloc.start()
    judge_capture(identifier, following(piece, count), identifier.matcher(), name="log")
    try:
      return tracemalloc.get_traced_memory()[1]
    finally:
      tracemalloc.stop()

  assert peak(20) * 1.2 > peak(200)


def test_another_rate_is_passed_over_unless_it_is_most_of_the_capture(
  identifier, piece
):
  def judged(usual, slow):
    pieces = *following(piece, slow, stretch=5), *following(piece, usual, start=1e5)
    return judge_capture(identifier, pieces, identifier.matcher(), name="log")

  assert judged(usual=20, slow=10).windows == pytest.approx(
    20 * len(piece) / WINDOW, abs=30
  )
  with pytest.raises(wipid_jax.WipidError, match="log was captured at 20 packets/s"):
    judged(usual=10, slow=20)


@pytest.mark.parametrize("fault", ["slow", "frozen"])
def test_a_short_fault_is_named_and_changes_no_score(identifier, piece, fault):
  part = piece[: 3 * WINDOW]
  changed = {
    "slow": {"time": part.time * 5},
    "frozen": {"amplitude": np.repeat(part.amplitude[:1], len(part), axis=0)},
  }
  faulty = concatenate([piece, dataclasses.replace(part, **changed[fault])])
  found, clean = identifier.identify(faulty), identifier.identify(piece)
  assert (found.person, found.score) == (clean.person, pytest.approx(clean.score))
  assert found.caveat.startswith("Used 17 windows, and left out 3 windows")


def test_no_windows_have_no_embeddings(identifier, piece):
  windows = identifier.windows(piece)
  assert identifier.embed(windows[:0]).shape == identifier.embed(windows)[:0].shape
