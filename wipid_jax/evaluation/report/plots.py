"""The report's figures, as SVG. They are narrow, for a phone or a paper's column."""

import io
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from wcwidth import wcswidth

from wipid_jax.base.figure import Figure, shortened
from wipid_jax.evaluation import metrics
from wipid_jax.evaluation.closed_set import ClosedSet
from wipid_jax.evaluation.comparison import Comparison
from wipid_jax.evaluation.open_set import Trials
from wipid_jax.identity.gallery.enrolment import unit

BLUE, ORANGE, RED = "#2563a8", "#d9822b", "#b42318"
_WIDTH_IN, _ROW_IN, _LETTER_IN, _LONGEST_LABEL = 4.8, 0.16, 0.072, 24
_MOST_MAPPED, _MOST_IN_A_LEGEND = 800, 24
STYLE: dict[Any, Any] = {
  # Names stay text: the browser draws them in any script, and `$` is no formula.
  "svg.fonttype": "none",
  "text.parse_math": False,
  "font.size": 9,
  "axes.spines.top": False,
  "axes.spines.right": False,
  "legend.frameon": False,
}


def svg(draw: Callable[..., Figure], *arguments: object) -> bytes:
  with matplotlib.rc_context(STYLE), warnings.catch_warnings():
    warnings.filterwarnings("ignore", "Glyph .* missing")
    file = io.BytesIO()
    draw(*arguments).savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()


def labels(names: Sequence[str], longest: int = _LONGEST_LABEL) -> list[str]:
  """Short, and numbered if two would read the same."""
  # Control characters are not allowed in SVG.
  plain = ["".join(c if c.isprintable() else " " for c in name) for name in names]
  short = [shortened(name, longest) for name in plain]
  if len(set(short)) == len(short):
    return short
  return [f"{number}. {name}" for number, name in enumerate(short, 1)]


def _room_for(names: Sequence[str]) -> float:
  """In inches. Matplotlib cannot measure a script that its fonts lack."""
  return 0.2 + _LETTER_IN * max(map(wcswidth, "\n".join(names).split("\n")))


def _framed(width: float, height: float, *margins: float) -> Figure:
  """With an inside of that size, and margins left, below, right and above."""
  left, below, right, above = margins
  whole = left + width + right, below + height + above
  figure = Figure(whole)
  figure.subplots_adjust(
    left / whole[0], below / whole[1], 1 - right / whole[0], 1 - above / whole[1], 0.2
  )
  return figure


def learning_curves(
  history: Sequence[dict[str, float]], chance: float | None = None
) -> Figure:
  """Those of a pretraining have no accuracy, and a run may have no validation."""
  kinds = [k for k in ("loss", "accuracy") if {k, f"validation_{k}"} & {*history[-1]}]
  figure = Figure((_WIDTH_IN, 1 + 1.6 * len(kinds)), layout="constrained")
  panels = figure.subplots(len(kinds), sharex=True, squeeze=False)[:, 0]
  epochs = [row["epoch"] for row in history]
  for axes, kind in zip(panels, kinds, strict=True):
    curves = ("training", kind, BLUE), ("validation", f"validation_{kind}", ORANGE)
    for label, key, colour in curves:
      if key in history[-1]:
        values = [row.get(key, np.nan) for row in history]
        axes.plot(epochs, values, ".-", ms=4, color=colour, label=label)
    axes.set(ylabel=kind.capitalize(), ylim=(0, 1.02) if kind == "accuracy" else None)
  if chance:
    panels[-1].axhline(chance, color=RED, linestyle="--", label="chance")
  panels[-1].set(xlabel="Epoch")
  panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
  for axes in panels:
    axes.legend()
  return figure


def confusion_matrix(counts: np.ndarray, people: Sequence[str]) -> Figure:
  names = labels(people)
  side, room = max(2.6, _ROW_IN * len(names)), _room_for(names) + 0.25
  upright = room - 0.45 > side / len(names) or len(names) > 10
  figure = _framed(side, side, room, room if upright else 0.55, 0.8, 0.1)
  axes = figure.subplots()
  shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
  image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
  scale = axes.inset_axes((1 + 0.1 / side, 1 - 2.6 / side, 0.12 / side, 2.6 / side))
  figure.colorbar(image, scale, label="Share of the person's windows")
  if len(names) <= 10:
    for row, column in np.argwhere(counts):
      colour = "white" if shares[row, column] > 0.5 else "black"
      count = f"{round(counts[row, column], 1):g}"
      axes.text(column, row, count, ha="center", va="center", color=colour)
  axes.set_xticks(range(len(names)), names, rotation=90 if upright else 0)
  axes.set_yticks(range(len(names)), names)
  figure.supxlabel("Named as", y=0.05 / figure.get_figheight(), fontsize=9)
  figure.supylabel("True person", x=0.05 / figure.get_figwidth(), fontsize=9)
  return figure


def _rows(names: Sequence[str], columns: int, row_in: float) -> tuple[Figure, Any]:
  """Panels from 0 to 1, with a row for each name."""
  figure = _framed(3.3, row_in * len(names) + 0.1, _room_for(names), 0.45, 0.15, 0.3)
  panels = figure.subplots(1, columns, squeeze=False)[0]
  for axes in panels:
    axes.set(xlim=(0, 1.03), ylim=(len(names) - 0.4, -0.6), yticks=[])
    axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
  panels[0].set_yticks(range(len(names)), names)
  return figure, panels


def _mark_chance(axes: Axes, chance: float) -> None:
  axes.axvline(chance, color=RED, linestyle="--", linewidth=1)
  axes.set_xlabel(f"chance {chance:.2g}", color=RED)


def per_person(closed_set: ClosedSet) -> Figure:
  """The paper's Figs. 8-10."""
  people = closed_set.per_person
  figure, panels = _rows(labels([person.person for person in people]), 3, _ROW_IN)
  titles = {"recall": "Recall", "precision": "Precision", "f1": "F1"}
  for axes, (key, title) in zip(panels, titles.items(), strict=True):
    values = [getattr(person, key) for person in people]
    axes.barh(range(len(values)), [value or 0 for value in values], 0.7, color=BLUE)
    for row in (row for row, value in enumerate(values) if value is None):
      axes.text(0.05, row, "never named", va="center", color="grey", fontsize=7)
    axes.set_title(title, fontsize=9)
    _mark_chance(axes, closed_set.chance)
  return figure


def _label_recipes(comparison: Comparison) -> list[str]:
  """A line for each setting, since recipes often differ in one of several."""
  return ["\n".join(labels(r.recipe.split(":"), 40)) for r in comparison.results]


def accuracies(comparison: Comparison) -> Figure:
  results = comparison.results
  names = _label_recipes(comparison)
  lines = max(name.count("\n") for name in names) + 2
  figure, [axes] = _rows(names, 1, lines * _ROW_IN)
  for row, figures in enumerate(comparison.to_json()):
    folds, interval = figures["fold_accuracies"], results[row].closed_set.intervals
    axes.plot(interval["accuracy"] or [np.nan] * 2, [row] * 2, color=BLUE)
    axes.plot(folds, [row + 0.22] * len(folds), "|", color="grey")
    axes.plot(figures["accuracy"], row, "o", color=BLUE)
  axes.set_title("Accuracy, its 95% interval, and each fold's", fontsize=9)
  _mark_chance(axes, results[0].closed_set.chance)
  return figure


def accuracy_by_people(comparison: Comparison) -> Figure:
  """The curve that the paper's Table 4 gives the ends of."""
  figure = Figure((_WIDTH_IN, 3.6), layout="constrained")
  axes, results = figure.subplots(), comparison.results
  sizes = np.array([groups.people for groups in results[0].by_people])
  for name, result in zip(_label_recipes(comparison), results, strict=True):
    means = [np.mean(groups.accuracies) for groups in result.by_people]
    [line] = axes.plot(sizes, means, "o-", markersize=4, label=name)
    for people, each in result.by_people:
      axes.plot([people] * len(each), each, "_", color=line.get_color())
  axes.plot(sizes, 1 / sizes, ".--", color=RED, linewidth=1, label="chance")
  axes.set(xlabel="People", ylabel="Accuracy", ylim=(0, 1.03))
  axes.xaxis.set_major_locator(MaxNLocator(integer=True))
  axes.legend()
  return figure


def flatten(embeddings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
  """Which of `[N, D]` are mapped, and their places `[n, 2]` by t-SNE."""
  from sklearn.manifold import TSNE

  rows = np.sort(np.random.default_rng(0).permutation(len(embeddings))[:_MOST_MAPPED])
  tsne = TSNE(
    perplexity=min(20, len(rows) / 4), init="random", random_state=0, max_iter=400
  )
  with warnings.catch_warnings(action="ignore"):  # Of windows that are all alike.
    return rows, tsne.fit_transform(unit(embeddings[rows]))


def embedding_map(places: np.ndarray, groups: np.ndarray, title: str) -> Figure:
  """`places` `[n, 2]`, coloured by the names `groups` `[n]`."""
  names, group = np.unique(groups, return_inverse=True)
  listed = len(names) <= _MOST_IN_A_LEGEND
  below = 0.1 + 0.19 * math.ceil(len(names) / 2) if listed else 0.1
  figure = _framed(_WIDTH_IN - 0.2, 3.6, 0.1, below, 0.1, 0.3)
  axes, colours = figure.subplots(), matplotlib.colormaps["tab10"]
  for n in range(len(names)):
    colour, marker = colours(n % 10), "os^vDP*X<>"[n // 10 % 10]
    x, y = places[group == n].T
    axes.scatter(x, y, s=12, color=colour, marker=marker, lw=0)
  if listed:
    place: Any = {"loc": "upper left", "bbox_to_anchor": (0, 0), "columnspacing": 5}
    axes.legend(axes.collections, labels(names.tolist()), ncols=2, fontsize=8, **place)
  axes.set_title(title, fontsize=9)
  axes.set_axis_off()
  return figure


def measured_rates(trials: Trials) -> np.ndarray:
  """The DET curve `[2, n]` without rates of 0 and 1, which lie at infinity."""
  rates = np.array(metrics.det_curve(trials.scores, trials.same))
  return rates[:, ((rates > 0) & (rates < 1)).all(axis=0)]


def det_curve(rates: np.ndarray) -> Figure:
  figure = Figure((_WIDTH_IN, 4.4), layout="constrained")
  axes, limits = figure.subplots(), (min(rates.min() / 2, 0.005), 0.9)
  luck = np.linspace(0.1, 0.9, 9)
  axes.plot(limits, limits, ":", color="grey", label="equal errors")
  axes.plot(luck, 1 - luck, "--", color=RED, linewidth=1, label="chance")
  axes.plot(*rates, color=BLUE, marker="." if rates.shape[1] < 30 else "")
  axes.set(xscale="logit", yscale="logit", xlim=limits, ylim=limits)
  ticks = [
    tick for tick in (1e-4, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8) if tick > limits[0]
  ]
  for axis in (axes.xaxis, axes.yaxis):
    axis.set_ticks(ticks, [f"{tick * 100:g}%" for tick in ticks])
    axis.set_ticks([], minor=True)
  axes.set(xlabel="Wrong pairs accepted", ylabel="Right pairs refused")
  axes.legend(loc="lower left")
  return figure
