"""Plots for your own code. Each returns its Matplotlib figure.

Axes: N windows, A antennas, S subcarriers, T packets in a window.
"""

from collections.abc import Mapping, Sequence

import matplotlib

from wipid_jax.base.errors import WipidError
from wipid_jax.base.figure import Figure
from wipid_jax.batch import Input
from wipid_jax.capture import Capture
from wipid_jax.capture.inspection import plot
from wipid_jax.capture.inspection.survey import Survey
from wipid_jax.evaluation.comparison import Comparison
from wipid_jax.evaluation.evaluate import Evaluation
from wipid_jax.evaluation.report import plots
from wipid_jax.identity.gallery.admission import name_captures
from wipid_jax.runs.trained import Pretrained
from wipid_jax.training.history import Row


def plot_captures(
  captures: Capture | Sequence[Capture] | Mapping[str, Capture],
) -> Figure:
  """What `wipid inspect --plot` draws.

  Args:
    captures: One is drawn in full. Several, maybe by name, are laid over each other.
  """
  named = {"": captures} if isinstance(captures, Capture) else name_captures(captures)
  return plot.draw({name: Survey.from_pieces([each]) for name, each in named.items()})


def plot_history(history: Sequence[Row]) -> Figure:
  """Learning curves.

  Args:
    history: Such as `identifier.history`.
  """
  if not history:
    raise WipidError(
      "This history is empty, since the model was not trained in epochs."
    )
  with matplotlib.rc_context(plots.STYLE):
    return plots.learning_curves(history)


def plot_confusion(result: Evaluation | Comparison) -> Figure:
  """Who was named as whom.

  Args:
    result: What `evaluate` gave, or `compare`, whose most accurate recipe is drawn.
  """
  if isinstance(result, Comparison):
    scores, people = result.best.closed_set, result.dataset.people
  elif result.closed_set:
    scores, people = result.closed_set, result.people
  else:
    raise WipidError("The model trained on none of these people, so it names none.")
  with matplotlib.rc_context(plots.STYLE):
    return plots.confusion_matrix(scores.confusion, people)


def plot_reconstruction(pretrained: Pretrained, windows: Input) -> Figure:
  """The autoencoder's input beside its output, and one channel of both over time.

  Args:
    pretrained: What `pretrain` gave.
    windows: Raw amplitudes `[N, A, S, T]`. The first is drawn.
  """
  given, rebuilt = (each[0] for each in pretrained.reconstruct(windows))
  figure = Figure((10, 5.5), layout="constrained")
  panels = figure.subplot_mosaic("ab;cc", height_ratios=[3, 2])
  for key, title, values in (("a", "Input", given), ("b", "Reconstruction", rebuilt)):
    image = panels[key].imshow(
      values.T, aspect="auto", origin="lower", vmin=given.min(), vmax=given.max()
    )
    panels[key].set(title=title, xlabel="Packet", ylabel="Channel")
  figure.colorbar(image, ax=panels["b"], label="Scaled amplitude")
  channel = given.std(axis=0).argmax()
  panels["c"].plot(given[:, channel], color=plots.BLUE, label="Input")
  panels["c"].plot(rebuilt[:, channel], color=plots.ORANGE, label="Reconstruction")
  panels["c"].set(xlabel="Packet", title=f"Channel {channel}, which varies most")
  panels["c"].legend()
  return figure
