"""Name the person in each capture, or answer "unknown".

Usage: wipid predict --workdir=RUN [--gallery=G] [--closed_set | --claim=NAME] FILE...
"""

import dataclasses
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from absl import flags

from wipid_jax.cli import common
from wipid_jax.errors import WipidError
from wipid_jax.wording import counted, printable

if TYPE_CHECKING:
  from wipid_jax.identity.matching import Answer

TAKES_PATHS = True


def define(values: flags.FlagValues) -> None:
  common.define_matching(values)
  flags.DEFINE_bool(
    "closed_set", False, "Always name the nearest person.", flag_values=values
  )
  flags.DEFINE_string(
    "claim", None, "Check whether it is this one person.", flag_values=values
  )
  flags.DEFINE_bool(
    "json", False, "Print a line of JSON for each file.", flag_values=values
  )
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
  verdict = "unknown" if claim is None else f"not {printable(claim)}"
  return f"{verdict} (nearest {nearest}, {', '.join(facts)})"


def run(values: flags.FlagValues, paths: Sequence[str]) -> int:
  if not paths:
    raise WipidError(
      "Give one or more captures, as in: wipid predict --workdir=RUN FILE"
    )
  if values.closed_set and values.claim is not None:
    raise WipidError(
      "--closed_set accepts anyone, so it cannot check a --claim. Use one."
    )
  identifier = common.load_run(values)

  gallery = identifier.open_gallery(values.gallery)
  matcher = identifier.matcher(
    gallery, values.false_accept_rate, closed_set=values.closed_set
  )
  claim = None if values.claim is None else gallery.entries[gallery.index(values.claim)]
  refused, anyone = 0, False
  for path in paths:
    try:
      capture = identifier.read_capture(path, **vars(common.reading(values)))
      windows = identifier.windows(capture, path)
    except (WipidError, OSError) as error:
      common.complain(error)
      refused += 1
      continue
    answer = identifier.judge(windows, matcher, claim)
    if values.json:
      print(json.dumps({"path": path} | dataclasses.asdict(answer)), flush=True)
    else:
      print(f"{printable(path)}: {describe(answer, claim)}", flush=True)
    if answer.caveat != matcher.caveat:
      common.note(f"{path}: {answer.caveat}")
    anyone |= answer.person is not None or answer.empty
  if matcher.caveat and refused < len(paths):
    common.note(matcher.caveat)
  if not (anyone or claim) and refused < len(paths):
    common.note(
      "People are named only on the day of their enrolment: see `wipid enroll`."
    )
  return 1 if refused else 0
