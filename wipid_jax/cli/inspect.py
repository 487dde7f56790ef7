"""Show what captures hold, what was left out, and whether they are usable.

Usage: wipid inspect FILE... [--plot=PNG] [--json]
"""

import dataclasses
import json
import textwrap
from collections.abc import Mapping
from pathlib import Path

from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import Json
from wipid_jax.base.wording import as_flags
from wipid_jax.capture import stream_capture
from wipid_jax.capture.clock import MAX_GAP_S
from wipid_jax.capture.inspection.survey import Survey
from wipid_jax.cli import common
from wipid_jax.cli.flags import Flags

_LONGEST_MIX = 6


def define(values: Flags) -> None:
  values.add_text("plot", "Draw the captures to this .png, .svg or .pdf file.")
  values.add_switch("json", "Print a line of JSON for each file.")
  common.define_checked_window(values)
  common.define_reading(values)


def run(values: Flags, paths: list[str]) -> int:
  if values.plot is not None:
    common.plot_format(values.plot)
  options, status = common.reading(values), 0
  drawn = {}
  for path in paths:
    try:
      survey = Survey.from_pieces(stream_capture(path, options))
    except WipidError as error:
      common.complain(error)
      status = 1
      continue
    if values.json:
      print(json.dumps(_as_json(path, survey, values.window)), flush=True)
    else:
      print(as_text(path, survey, values.window), end="\n\n", flush=True)
    if values.plot:
      drawn[path if len(paths) > 1 else Path(path).name] = survey
  if drawn:
    from wipid_jax.capture.inspection import plot

    common.save_plot(plot.draw(drawn), values.plot)
  return status


def _as_json(path: str, survey: Survey, window: int) -> Json:
  return {
    "path": path,
    "format": survey.sample.format,
    "radio": survey.sample.radio,
    "field": survey.sample.field,
    "packets": survey.packets,
    "antennas": survey.sample.antennas,
    "subcarriers": survey.sample.subcarriers,
    "duration_s": survey.duration_s,
    "rate_hz": survey.rate_hz,
    "gaps": len(survey.gaps),
    "longest_run": survey.longest_run,
    "mixes": survey.mixes,
    "skipped": {why: dataclasses.asdict(n) for why, n in survey.skipped.items()},
    "skipped_bytes": sum(amount.bytes for amount in survey.skipped.values()),
    "verdict": as_flags(survey.verdict(window)),
    "warnings": list(map(as_flags, survey.warnings())),
  }


def as_text(path: str, survey: Survey, window: int) -> str:
  sample = survey.sample
  shape = f"{sample.antennas} x {sample.subcarriers} (antennas x subcarriers)"
  rows = [
    ("format", ", ".join(filter(None, dict.fromkeys([sample.format, sample.radio])))),
    ("field", sample.field or ""),
    ("packets", f"{survey.packets:,} of {shape}"),
    *_timing(survey),
    *((name, _mix(mix)) for name, mix in survey.mixes.items()),
    ("left out", str(survey.skipped) or "nothing"),
    ("verdict", as_flags(survey.verdict(window))),
    *(("", f"- {as_flags(warning)}") for warning in survey.warnings()),
  ]
  return "\n".join([path, *(_row(name, text) for name, text in rows if text)])


def _row(name: str, text: str) -> str:
  indent = " " * (13 if name else 15)
  return textwrap.fill(
    text, 88, initial_indent=f"  {name:<11}", subsequent_indent=indent
  )


def _timing(survey: Survey) -> list[tuple[str, str]]:
  if survey.duration_s is None:
    return []
  gaps = f"none over {MAX_GAP_S:g} s"
  if len(survey.gaps):
    count, longest = len(survey.gaps), survey.gaps.max()
    gaps = f"{count:,} over {MAX_GAP_S:g} s, the longest {longest:,.1f} s"
  return [
    ("duration", f"{survey.duration_s:,.2f} s"),
    ("rate", f"{survey.rate_hz:,.1f} packets/s"),
    ("gaps", gaps),
  ]


def _mix(counts: Mapping[str, int]) -> str:
  if len(counts) == 1:
    return next(iter(counts))
  parts = [f"{label} in {n:,}" for label, n in counts.items()]
  more = [f"{len(parts) - _LONGEST_MIX} more"] if len(parts) > _LONGEST_MIX else []
  return ", ".join(parts[:_LONGEST_MIX] + more)
