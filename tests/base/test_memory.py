"""A pass over a mapped file sees all of it, and keeps little of it in memory."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

from wipid_jax.base.memory import read_in_blocks


def mapped_megabytes():
  status = Path("/proc/self/status").read_text()
  return sum(map(int, re.findall(r"Rss(?:File|Shmem):\s*(\d+)", status))) / 1e3


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_a_mapped_file_of_120_megabytes_is_not_held_whole(tmp_path):
  np.save(tmp_path / "rows.npy", np.ones((300_000, 100), np.float32))
  before, total, held = mapped_megabytes(), 0, []
  for block in read_in_blocks(np.load(tmp_path / "rows.npy", mmap_mode="r")):
    total += np.count_nonzero(block)
    held.append(mapped_megabytes() - before)
  assert total == 30_000_000 and max(held) < 60
