"""Name the person in each capture, or answer "unknown".

Usage: wipid predict [--workdir=RUN] [--gallery=G] [--closed_set | --claim=NAME]
                     FILE|FOLDER...
       wipid predict [--workdir=RUN] [--gallery=G] --timeline [--plot=PNG] FILE
"""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from wipid_jax.base.errors import WipidError
from wipid_jax.base.wording import counted, printable
from wipid_jax.capture import NotACapture, ReadOptions
from wipid_jax.cli import common
from wipid_jax.cli.flags import Flags
from wipid_jax.identity.gallery.gallery import Gallery
from wipid_jax.ingest.labels import expand_folders

if TYPE_CHECKING:
  from wipid_jax.identity.identifier import Identifier
  from wipid_jax.identity.matching import Answer, Matcher

TAKES_PATHS = True


def define(values: Flags) -> None:
  common.define_matching(values, needs_run=False)
  about = "Cut a long log into visits, each with a person, a start and an end."
  values.add_switch("timeline", about)
  about = "Draw the timeline to this .png, .svg or .pdf file."
  values.add_text("plot", about)
  common.define_closed_set(values)
  values.add_text(
    "claim", "A person's name. Check only whether the capture is of that person."
  )
  values.add_switch("json", "Print a line of JSON for each file, or each visit.")
  common.define_reading(values)


def describe(answer: "Answer", claim: str | None = None) -> str:
  if answer.empty:
    return f"nobody there ({counted(answer.windows, 'window')})"
  nearest = printable(answer.nearest)
  facts = [f"score {answer.score:.3f}", counted(answer.windows, "window")]
  if answer.threshold is not None:
    facts.insert(1, f"threshold {answer.threshold:.3f}")
  if answer.person is not None:
    return f"{nearest} ({', '.join(facts)})"
  if claim is not None:  # The score is then that of the person claimed.
    return f"not {printable(claim)} ({', '.join(facts)}; nearest {nearest})"
  return f"unknown (nearest {nearest}, {', '.join(facts)})"


def run(values: Flags, paths: Sequence[str]) -> int:
  if not paths:
    raise WipidError(
      "Give one or more captures, as in: wipid predict --workdir=RUN FILE"
    )
  if values.closed_set and values.claim is not None:
    raise WipidError(
      "--closed_set accepts anyone, so it cannot check a --claim. Use one."
    )
  if values.timeline and values.claim is not None:
    raise WipidError("--timeline cannot check a --claim. Use one.")
  if values.plot and not values.timeline:
    raise WipidError("--plot draws a timeline. Add --timeline.")
  files = expand_folders(paths)
  if values.plot and len(files) > 1:
    raise WipidError("--plot draws one capture's timeline. Give one file.")
  if values.plot:
    common.plot_format(values.plot)
  identifier, gallery = _load(values)
  matcher = identifier.matcher(
    gallery, values.false_accept_rate, closed_set=values.closed_set
  )
  from wipid_jax.identity.enrolling import find_reading

  reading = find_reading(identifier, gallery, common.reading(values))
  if values.timeline:
    return _print_timelines(values, list(files), reading, identifier, matcher)
  from wipid_jax.identity.judging import judge_capture

  claim = None if values.claim is None else gallery.entries[gallery.index(values.claim)]
  status, answered, anyone = 0, False, False
  for path, was_named in files.items():
    try:
      pieces = common.open_capture(path, reading)
      answer = judge_capture(identifier, pieces, matcher, claim, path)
    except (WipidError, OSError) as error:
      if was_named or not isinstance(error, NotACapture):
        common.complain(error)
        status = 1
      continue
    answered = True
    if values.json:
      print(json.dumps({"path": path} | dataclasses.asdict(answer)), flush=True)
    else:
      print(f"{printable(path)}: {describe(answer, claim)}", flush=True)
    if own := (answer.caveat or "").removesuffix(matcher.caveat or "").strip():
      common.note(f"{path}: {own}")
    anyone |= answer.person is not None or answer.empty
  if matcher.caveat and answered:
    common.note(matcher.caveat)
  elif not (anyone or claim) and answered:
    common.note(
      "If one of these captures is of an enrolled person, the room has probably "
      "changed since the enrolment, so enrol that capture for them too. For a log of "
      "several people, use --timeline."
    )
  if not (answered or status):
    raise WipidError(f"There is no capture in {', '.join(paths)}. Check the path.")
  return status


def _load(values: Flags) -> tuple["Identifier", Gallery]:
  if not (values.workdir or values.gallery):
    raise WipidError("--workdir or --gallery is required. See `wipid predict --help`.")
  if values.workdir:
    identifier = common.load_run(values)
    return identifier, identifier.open_gallery(values.gallery)
  from wipid_jax.identity.standalone import load_gallery

  identifier = load_gallery(values.gallery)
  return identifier, identifier.gallery


def _print_timelines(
  values: Flags,
  paths: Sequence[str],
  reading: ReadOptions,
  identifier: "Identifier",
  matcher: "Matcher",
) -> int:
  from wipid_jax.live.tracking.timeline import timeline

  status = 0
  for path in paths:
    try:
      stays = timeline(identifier, matcher, common.open_capture(path, reading), path)
    except WipidError as error:
      common.complain(error)
      status = 1
      continue
    for stay in stays:
      state, person = stay.presence
      start, end = round(stay.start, 3), round(stay.end, 3)
      row: dict[str, object] = {"path": path, "person": person, "state": state}
      row |= {"start_s": start, "end_s": end}
      line = printable(f"{path}: {start:7.1f} to {end:7.1f} s  {person or state}")
      print(json.dumps(row | {"caveat": matcher.caveat}) if values.json else line)
    if values.plot:
      from wipid_jax.live.tracking import timeline_plot

      figure = timeline_plot.draw(stays, Path(path).name)
      common.save_plot(figure, values.plot)
  if matcher.caveat:
    common.note(matcher.caveat)
  return status
