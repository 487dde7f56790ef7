"""Two hosts that share a cache of compiled programs are preempted, and resume."""

import pytest

from tests.runs import tiny_training
from tests.training.driver import drive_two_hosts
from wipid_jax.runs.folder import Run

pytestmark = pytest.mark.slow


def test_sigterm_on_one_host_stops_both_at_a_checkpoint(toy_data, tmp_path):
  commands = [tiny_training(toy_data, tmp_path)]
  statuses, _, errs = zip(*drive_two_hosts(commands, "SIGTERM"), strict=True)
  assert statuses == (143, 143), errs
  assert "Stopping with a checkpoint of epoch 3" in errs[0]
  assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["3"]

  statuses, _, errs = zip(*drive_two_hosts(commands), strict=True)
  assert statuses == (0, 0), errs
  assert "Resuming after epoch 3" in errs[0]
  assert [row["epoch"] for row in Run.open(tmp_path).history()] == [1, 2, 3, 4, 5, 6]
