"""Draws a capture: amplitude over time, and each subcarrier's mean and deviation."""

import os
from collections.abc import Mapping
from pathlib import PurePath

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D

from wipid_jax.base.errors import WipidError
from wipid_jax.base.figure import Figure, shortened
from wipid_jax.base.wording import printable
from wipid_jax.capture.clock import MAX_GAP_S
from wipid_jax.capture.inspection.survey import Survey, antenna_name

_COLUMNS = 1500
_MOST_ANTENNAS = 9
MOST_CAPTURES = 10  # Further colours would repeat.


def draw(surveys: Mapping[str, Survey]) -> Figure:
  """One capture in full, or several over each other, by their names."""
  if not 1 <= len(surveys) <= MOST_CAPTURES:
    raise WipidError(f"A plot shows 1 to {MOST_CAPTURES} captures, not {len(surveys)}.")
  if len(surveys) > 1:
    return _overlay(surveys)
  [(title, survey)] = surveys.items()
  return _draw_one(survey, title)


def _overlay(surveys: Mapping[str, Survey]) -> Figure:
  """A row for each antenna, after Figs. 1 and 2 of the paper."""
  samples = [survey.sample for survey in surveys.values()]
  used = {int(a) for each in samples for a in np.flatnonzero(each.present.any(axis=0))}
  antennas = sorted(used)[:_MOST_ANTENNAS]
  figure = Figure(figsize=(12, 1.6 + 2.2 * len(antennas)), layout="constrained")
  rows = figure.subplots(len(antennas), 2, sharex="col", sharey=True, squeeze=False)
  is_timed = all(survey.duration_s for survey in surveys.values())
  for antenna, (left, right) in zip(antennas, rows, strict=True):
    left.set_ylabel(f"Antenna {antenna_name(antenna)}\nAmplitude")
    for number, survey in enumerate(surveys.values()):
      sample = survey.sample
      if antenna >= sample.antennas or not sample.present[:, antenna].any():
        continue
      present, colour = sample.present[:, antenna], f"C{number}"
      packets = np.linspace(0, survey.packets, len(sample), endpoint=False)
      when = sample.time - sample.time[0] if is_timed else packets
      values = sample.amplitude[:, antenna, sample.subcarriers // 4]
      left.plot(when, np.where(present, values, np.nan), colour, lw=0.7, alpha=0.8)
      _draw_profile(right, sample.amplitude[present, antenna], colour)
  rows[0, 0].set_title("One subcarrier over time", fontsize="medium")
  rows[0, 1].set_title("Mean and one deviation", fontsize="medium")
  rows[-1, 0].set_xlabel("Time (s)" if is_timed else "Packet")
  rows[-1, 1].set_xlabel("Subcarrier")
  keys = [Line2D([], [], color=f"C{number}") for number in range(len(surveys))]
  paths = [PurePath(name).parts for name in surveys]
  shared = len(os.path.commonprefix(paths))  # noqa: RUF071 - These are tuples.
  own = (printable("/".join(parts[shared:] or parts)) for parts in paths)
  names = [shortened(name, 50).replace("$", r"\$") for name in own]
  figure.legend(keys, names, loc="outside upper center", ncols=3, frameon=False)
  return figure


def _draw_one(survey: Survey, title: str) -> Figure:
  """A row for each antenna. Stretches where it is absent are grey."""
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


def _draw_profile(axes: Axes, amplitude: np.ndarray, colour: str = "C0") -> None:
  """Draws the spread of `[P, S]` over its packets."""
  mean, deviation = amplitude.mean(axis=0), amplitude.std(axis=0)
  low, high = mean - deviation, mean + deviation
  axes.fill_between(np.arange(len(mean)), low, high, color=colour, alpha=0.25, lw=0)
  axes.plot(mean, color=colour)
  axes.set_ylabel("Amplitude")
  axes.grid(alpha=0.3)
