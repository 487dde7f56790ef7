"""Each letter is a window's verdict, and a dot is a skipped window."""

import pytest

from wipid_jax.live.tracking.steady import Steady


@pytest.mark.parametrize(
  ("verdicts", "shown"),
  [
    ("a", "a"),
    ("aabaabaa", "aaaaaaaa"),
    ("abbbabbba", "aaaaaaaaa"),
    ("auubbbuua", "aaaaaaaaa"),
    ("abbbbb", "aaaabb"),
    ("auubbbb", "aaaaaab"),
    ("abbubbubbu", "aaaaaaaabb"),
    ("a.........b.........a", "a.........a.........a"),
    ("a.b..b", "a.a..b"),
  ],
)
def test_the_verdict_shown(verdicts, shown):
  steady = Steady()
  steps = enumerate(verdicts)
  assert "".join(v if v == "." else steady.update(i, v) for i, v in steps) == shown
