"""Times rivals in turns, so that a machine's moods fall on all of them alike."""

import statistics
import time
from typing import NamedTuple


class Times(NamedTuple):
  """Seconds: the first call, which compiles, and the median of the later ones."""

  first: float
  median: float


def seconds(call):
  began = time.perf_counter()
  call()
  return time.perf_counter() - began


def in_turns(calls, rounds):
  """`Times` for each of the named `calls`."""
  first, *warm = (
    {name: seconds(call) for name, call in calls.items()} for _ in range(rounds + 1)
  )
  return {
    name: Times(first[name], statistics.median(turn[name] for turn in warm))
    for name in calls
  }
