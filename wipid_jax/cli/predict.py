"""Name the person in each capture, or answer "unknown".

Usage: wipid predict [--workdir=RUN] [--gallery=G] [--closed_set | --claim=NAME]
                     FILE|FOLDER...
       wipid predict [--workdir=RUN] [--gallery=G] --timeline [--plot=PNG] FILE
"""

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING

from wipid_jax.base.errors import WipidError
from wipid_jax.base.wording import counted, printable
from wipid_jax.capture import CaptureFile
from wipid_jax.cli import common
from wipid_jax.cli.flags import Flags
from wipid_jax.identity.gallery.gallery import Gallery
from wipid_jax.ingest.labels import Files

if TYPE_CHECKING:
  from wipid_jax.identity.identifier import Identifier
  from wipid_jax.identity.matching import Answer, Matcher


def define(values: Flags) -> None:
  common.define_matching(values, needs_run=False)
  about = "Cut a long log into visits, each with a person, a start and an end."
  values.add_switch("timeline", about)
  values.add_text("plot", "Draw the timeline to this .png, .svg or .pdf file.")
  common.define_closed_set(values)
  values.add_text("claim", "Check only whether the capture is of this person.")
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


def run(values: Flags, paths: list[str]) -> int:
  if values.claim is not None and (values.closed_set or values.timeline):
    raise WipidError("--closed_set and --timeline cannot check a --claim. Use one.")
  if values.plot and not values.timeline:
    raise WipidError("--plot draws a timeline. Add --timeline.")
  files = Files(paths)
  if values.plot and len(files.paths) > 1:
    raise WipidError("--plot draws one capture's timeline. Give one file.")
  if values.plot:
    common.plot_format(values.plot)
  identifier, gallery = _load(values)
  matcher = identifier.matcher(
    gallery, values.false_accept_rate, closed_set=values.closed_set
  )
  from wipid_jax.identity.enrolling import find_reading
  from wipid_jax.identity.judging import judge_capture

  reading = find_reading(identifier, gallery, common.reading(values))
  claim = None if values.claim is None else gallery.entries[gallery.index(values.claim)]
  refusals: list[str] = []
  answered, anyone = False, values.timeline
  for path in files.paths:
    with files.reporting(path, refusals.append):
      pieces = common.open_capture(path, reading)
      if values.timeline:
        _print_timeline(values, path, pieces, identifier, matcher)
      else:
        answer = judge_capture(identifier, pieces, matcher, claim, path)
        _print_answer(values, path, answer, claim, matcher)
        anyone |= answer.person is not None or answer.empty
      answered = True
  status = common.report(files.notes, refusals)
  if matcher.caveat and answered:
    common.note(matcher.caveat, gallery.people)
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


def _print_answer(
  values: Flags, path: str, answer: "Answer", claim: str | None, matcher: "Matcher"
) -> None:
  line = f"{printable(path)}: {describe(answer, claim)}"
  row = {"path": path} | dataclasses.asdict(answer)
  print(json.dumps(row) if values.json else line, flush=True)
  if own := (answer.caveat or "").removesuffix(matcher.caveat or "").strip():
    common.note(f"{path}: {own}")


def _print_timeline(
  values: Flags, path: str, pieces: CaptureFile, model: "Identifier", matcher: "Matcher"
) -> None:
  from wipid_jax.live.tracking.timeline import timeline

  stays, account = timeline(model, matcher, pieces, path)
  for stay in stays:
    state, person = stay.presence
    start, end = round(stay.start, 3), round(stay.end, 3)
    row: dict[str, object] = {"path": path, "person": person, "state": state}
    row |= {"start_s": start, "end_s": end, "caveat": matcher.caveat}
    row["account"] = account.to_json()
    line = printable(f"{path}: {start:7.1f} to {end:7.1f} s  {person or state}")
    print(json.dumps(row) if values.json else line)
  account.tell()
  if values.plot:
    from wipid_jax.live.tracking import timeline_plot

    common.save_plot(timeline_plot.draw(stays, Path(path).name), values.plot)
