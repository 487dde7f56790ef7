"""Draws a capture: amplitude over time, and each subcarrier's mean and deviation."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from wipid_jax.capture.inspection.survey import MAX_GAP_S, Survey, antenna_name

_COLUMNS = 1500
_MOST_ANTENNAS = 9


def draw(survey: Survey, title: str) -> Figure:
  """One row an antenna, after Figs. 1 and 2 of the paper. Absent stretches are grey."""
  sample = survey.sample
  antennas = np.flatnonzero(sample.present.any(axis=0))[:_MOST_ANTENNAS]
  figure = Figure(figsize=(12, 1.2 + 2.2 * len(antennas)), layout="constrained")
  rows = figure.subplots(
    len(antennas), 2, sharex="col", squeeze=False, width_ratios=[5, 2]
  )
  limits = tuple(np.percentile(sample.amplitude[sample.present], [0.5, 99.5]))
  for antenna, (left, right) in zip(antennas, rows, strict=True):
    image = _draw_history(left, survey, antenna)
    image.set_clim(*limits)
    _draw_profile(right, sample.amplitude[sample.present[:, antenna], antenna])
    right.sharey(rows[0, 1])
  rows[-1, 0].set_xlabel("Time (s)" if survey.duration_s else "Packet")
  rows[-1, 1].set_xlabel("Subcarrier")
  rows[0, 1].autoscale()
  rows[0, 1].set_title("Mean and one deviation", fontsize="medium")
  figure.colorbar(image, ax=rows[:, 0], pad=0.01, aspect=30)
  figure.suptitle(title, parse_math=False)
  return figure


def _draw_history(axes: Axes, survey: Survey, antenna: int) -> AxesImage:
  sample = survey.sample
  end = survey.duration_s or survey.packets
  time = sample.time - sample.time[0]
  if not survey.duration_s:
    time = np.linspace(0, end, len(sample), endpoint=False)
  # Each column shows the latest packet, so uneven arrival keeps a true time axis.
  columns = (np.arange(_COLUMNS) + 0.5) * end / _COLUMNS
  latest = np.searchsorted(time, columns, side="right") - 1
  in_gap = np.diff(survey.time, append=0) > MAX_GAP_S
  blank = ~sample.present[latest, antenna]
  blank |= in_gap[np.searchsorted(survey.time, survey.time[0] + columns, "right") - 1]
  values = np.where(blank[:, None], np.nan, sample.amplitude[latest, antenna])
  axes.set(facecolor="0.85", ylabel=f"Antenna {antenna_name(antenna)}\nSubcarrier")
  extent = (0, end, -0.5, sample.subcarriers - 0.5)
  return axes.imshow(
    values.T, aspect="auto", origin="lower", extent=extent, interpolation="nearest"
  )


def _draw_profile(axes: Axes, amplitude: np.ndarray) -> None:
  """Draws the spread of `[P, S]` over its packets."""
  mean, deviation = amplitude.mean(axis=0), amplitude.std(axis=0)
  axes.fill_between(np.arange(len(mean)), mean - deviation, mean + deviation, alpha=0.3)
  axes.plot(mean)
  axes.set_ylabel("Amplitude")
  axes.grid(alpha=0.3)
