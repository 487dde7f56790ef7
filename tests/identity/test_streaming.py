"""An answer for a long capture equals the one for all of its packets at once."""

import dataclasses
import tracemalloc

import numpy as np
import pytest

import wipid_jax
from tests.runs import WINDOW
from wipid_jax.capture import concatenate
from wipid_jax.identity import streaming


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
  found = streaming.judge(identifier, identifier.matcher(), pieces, "log")
  whole = identifier.identify(concatenate(pieces))
  assert (found.person, found.windows) == (whole.person, whole.windows)
  np.testing.assert_allclose(
    [found.score, found.threshold], [whole.score, whole.threshold], atol=1e-6
  )


def test_memory_does_not_grow_with_the_length(identifier, piece):
  def peak(count):
    tracemalloc.start()
    streaming.judge(identifier, identifier.matcher(), following(piece, count), "log")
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
    return streaming.judge(identifier, identifier.matcher(), pieces, "log")

  assert judged(usual=20, slow=10).windows == pytest.approx(
    20 * len(piece) / WINDOW, abs=30
  )
  with pytest.raises(wipid_jax.WipidError, match="log was captured at 20 packets/s"):
    judged(usual=10, slow=20)
