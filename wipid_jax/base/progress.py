"""Tells what a long call is doing, on standard error."""

import sys

from wipid_jax.base import devices


def announce(doing: str, progress: bool, ending: str = "...") -> None:
  """A line such as "Saving the model...", if `progress` was asked for."""
  if progress and devices.is_lead():
    print(doing + ending, file=sys.stderr, flush=True)
