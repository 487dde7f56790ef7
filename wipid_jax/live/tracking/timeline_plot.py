"""Draws who was there when."""

from collections.abc import Sequence

from wipid_jax.base.figure import Figure, shortened
from wipid_jax.base.wording import printable
from wipid_jax.live.tracking.events import State, Stay

_COLOURS = {State.NAMED: "#1a7f4b", State.UNKNOWN: "#d9822b", State.EMPTY: "#9aa5b5"}


def draw(stays: Sequence[Stay], title: str) -> Figure:
  """A row for each person, then for strangers and for the empty room."""
  verdicts = sorted(
    dict.fromkeys(stay.presence for stay in stays),
    key=lambda v: [*_COLOURS].index(v.state),
  )
  figure = Figure(figsize=(10, 1.2 + 0.4 * len(verdicts)), layout="constrained")
  axes = figure.subplots()
  for row, verdict in enumerate(verdicts):
    spans = [(s.start, s.end - s.start) for s in stays if s.presence == verdict]
    axes.broken_barh(spans, (row - 0.35, 0.7), color=_COLOURS[verdict.state])
  names = [shortened(printable(v.person or v.state), 40) for v in verdicts]
  axes.set_yticks(range(len(names)), names, parse_math=False)
  axes.set(xlabel="Time (s)", ylim=(len(names) - 0.5, -0.5), xlim=(0, None))
  axes.set_title(title, parse_math=False)
  axes.grid(axis="x", alpha=0.3)
  return figure
