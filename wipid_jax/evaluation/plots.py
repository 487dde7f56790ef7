"""The report's figures, as SVG."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from wipid_jax import metrics
from wipid_jax.evaluation.closed_set import ClosedSet
from wipid_jax.evaluation.open_set import Trials

BLUE, ORANGE = "#2563a8", "#d9822b"
_MOST_NAMES = 90  # Beyond this they cannot be read, and rows are numbered instead.
_STYLE: dict[Any, Any] = {
  # Names stay text: the browser draws them in any script, and `$` is no formula.
  "svg.fonttype": "none",
  "text.parse_math": False,
  "axes.spines.top": False,
  "axes.spines.right": False,
  "legend.frameon": False,
}


def svg(draw: Callable[..., Figure], *arguments: object) -> bytes:
  with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
    warnings.filterwarnings("ignore", "Glyph .* missing")
    file = io.BytesIO()
    draw(*arguments).savefig(file, format="svg")
    return file.getvalue()


def learning_curves(history: Sequence[dict[str, float]]) -> Figure:
  figure = Figure((10, 3.2), layout="constrained")
  loss, accuracy = figure.subplots(1, 2)
  for axes, key, label, colour in (
    (loss, "loss", "training", BLUE),
    (loss, "validation_loss", "validation", ORANGE),
    (accuracy, "validation_accuracy", "validation", ORANGE),
  ):
    epochs, values = zip(*((row["epoch"], row[key]) for row in history), strict=True)
    axes.plot(epochs, values, ".-", markersize=4, color=colour, label=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
  loss.set(xlabel="Epoch", ylabel="Loss")
  loss.legend()
  accuracy.set(xlabel="Epoch", ylabel="Validation accuracy", ylim=(0, 1.02))
  return figure


def _name_ticks(axes: Axes, side: str, names: Sequence[str]) -> None:
  if len(names) > _MOST_NAMES:
    return
  short = [name if len(name) <= 20 else name[:19] + "…" for name in names]
  # Control characters are not allowed in SVG.
  short = ["".join(c if c.isprintable() else " " for c in name) for name in short]
  crowded = side == "x" and max(map(len, short)) * len(short) > 60
  getattr(axes, f"set_{side}ticks")(
    range(len(names)),
    short,
    rotation=90 * crowded,
    fontsize=10 if len(names) < 30 else 6,
  )


def confusion_matrix(counts: np.ndarray, people: Sequence[str]) -> Figure:
  side = float(np.clip(len(people) / 2.2, 4.5, 9))
  figure = Figure((side + 1, side), layout="constrained")
  axes = figure.subplots()
  shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
  image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
  figure.colorbar(image, shrink=0.7, label="Share of the person's windows")
  if len(people) <= 20:
    for row, column in np.argwhere(counts):
      colour = "white" if shares[row, column] > 0.5 else "black"
      axes.text(
        column, row, counts[row, column], ha="center", va="center", color=colour
      )
  for side_name in "xy":
    _name_ticks(axes, side_name, people)
  axes.set(xlabel="Named as", ylabel="Really")
  return figure


def per_person(closed_set: ClosedSet) -> Figure:
  """The paper's Figs. 8-10."""
  figure = Figure((10, 6), layout="constrained")
  panels = figure.subplots(3, sharex=True)
  labels = {"precision": "Precision", "recall": "Recall (accuracy)", "f1": "F1"}
  for axes, (key, label) in zip(panels, labels.items(), strict=True):
    values = [getattr(person, key) for person in closed_set.per_person]
    axes.bar(range(len(values)), values, width=0.7, color=BLUE)
    axes.axhline(getattr(closed_set, key), color=ORANGE, linestyle="--")
    axes.set(ylabel=label, ylim=(0, 1.02), xlim=(-0.7, len(values) - 0.3))
  _name_ticks(panels[-1], "x", [person.person for person in closed_set.per_person])
  return figure


def det_curve(trials: Trials) -> Figure:
  figure = Figure((5, 4.6), layout="constrained")
  axes = figure.subplots()
  rates = metrics.det_curve(trials.scores, trials.same)
  ticks = [0.001, 0.01, 0.05, 0.2, 0.5, 0.8]
  limits = (ticks[0] / 2, 0.9)
  axes.plot(limits, limits, ":", color="grey")
  # Rates of zero would lie at infinity, so they are drawn on the axes.
  axes.plot(*np.clip(rates, *limits), color=BLUE, clip_on=False)
  crossing = np.clip(metrics.equal_error_rate(*rates), *limits)
  axes.plot(crossing, crossing, "o", color=ORANGE, clip_on=False, label="equal errors")
  axes.set(xscale="logit", yscale="logit", xlim=limits, ylim=limits)
  for axis in (axes.xaxis, axes.yaxis):
    axis.set_ticks(ticks, [f"{tick * 100:g}%" for tick in ticks])
    axis.set_ticks([], minor=True)
  axes.set(xlabel="Wrong pairs accepted", ylabel="Right pairs refused")
  axes.legend()
  return figure
