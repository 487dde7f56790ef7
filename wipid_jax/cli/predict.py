"""Name the person in each capture, or answer "unknown".

Usage: wipid predict --workdir=RUN [--gallery=G] [--closed_set | --claim=NAME] FILE...
"""

import dataclasses
import json
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from absl import flags

from wipid_jax.capture import read_capture
from wipid_jax.cli import model_flags, read_flags, runtime
from wipid_jax.errors import WipidError
from wipid_jax.wording import counted, printable

if TYPE_CHECKING:
  from wipid_jax.identity.matching import Answer

TAKES_PATHS = True


def define(values: flags.FlagValues) -> None:
  model_flags.define(values)
  flags.DEFINE_bool(
    "closed_set", False, "Always name the nearest person.", flag_values=values
  )
  flags.DEFINE_string(
    "claim", None, "Check whether it is this one person.", flag_values=values
  )
  flags.DEFINE_bool(
    "json", False, "Print a line of JSON for each file.", flag_values=values
  )
  read_flags.define(values)


def describe(answer: "Answer", claim: str | None = None) -> str:
  nearest = printable(answer.nearest)
  facts = [f"score {answer.score:.3f}", counted(answer.windows, "window")]
  if answer.threshold is not None:
    facts.insert(1, f"threshold {answer.threshold:.3f}")
  if answer.person is not None:
    return f"{nearest} ({', '.join(facts)})"
  verdict = "unknown" if claim is None else f"not {printable(claim)}"
  verdict = "nobody there" if answer.empty else verdict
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
  runtime.start()
  from wipid_jax.identity.identifier import doubted, load

  identifier = load(values.workdir)
  gallery = identifier.open_gallery(values.gallery)
  matcher = identifier.matcher(
    gallery, values.false_accept_rate, closed_set=values.closed_set
  )
  if values.claim is not None:
    gallery.index(values.claim)
  refused = 0
  for path in paths:
    try:
      capture = read_capture(path, **vars(read_flags.options(values)))
      windows = identifier.windows(capture, path)
    except (WipidError, OSError) as error:
      print(f"wipid: {error}", file=sys.stderr)
      refused += 1
      continue
    answer = doubted(matcher.answer(identifier.embed(windows), values.claim), windows)
    if values.json:
      print(json.dumps({"path": path} | dataclasses.asdict(answer)), flush=True)
    else:
      print(f"{printable(path)}: {describe(answer, values.claim)}", flush=True)
    if answer.caveat != matcher.caveat:
      print(printable(f"Note: {path}: {answer.caveat}"), file=sys.stderr)
  if matcher.caveat and refused < len(paths):
    print(printable(f"Note: {matcher.caveat}"), file=sys.stderr)
  return 1 if refused else 0
