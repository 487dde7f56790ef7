import pytest

from wipid_jax.training.monitor import Monitor


@pytest.fixture
def resumed_at(monkeypatch):
  """For each training in this process, how many epochs it found already done."""
  found, start = [], Monitor.__init__

  def spy(monitor, job, folder, history, *rest):
    found.append(len(history))
    start(monitor, job, folder, history, *rest)

  monkeypatch.setattr(Monitor, "__init__", spy)
  return found
