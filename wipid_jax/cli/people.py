"""List the people in a gallery, their enrolments, and who is hard to tell apart.

Usage: wipid people (--gallery=G | --workdir=RUN) [--json]
"""

import datetime
import json
from collections.abc import Iterator
from pathlib import Path

from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import Json
from wipid_jax.base.wording import counted, describe_entry, name_some, printable
from wipid_jax.cli import common
from wipid_jax.cli.flags import Flags
from wipid_jax.identity.gallery.gallery import Gallery
from wipid_jax.identity.rule import Geometry
from wipid_jax.runs import files


def define(values: Flags) -> None:
  values.add_text("gallery", "The gallery's file.")
  values.add_text("workdir", "The folder of a finished run, to list its people.")
  values.add_switch("json", "Print a line of JSON for each person.")


def _when(time: float | None) -> str | None:
  if time is None:
    return None
  moment = datetime.datetime.fromtimestamp(time).astimezone()
  return moment.isoformat(timespec="seconds")


def _entry(geometry: Geometry, name: str | None) -> Json:
  gallery = geometry.gallery
  enrolments = gallery.enrolments_of(name)
  return {
    "person": name,
    "captures": sum(len(each.files) for each in enrolments) or None,
    "windows": sum(each.windows for each in enrolments),
    "too_like": geometry.look_alikes(name) if gallery.people else [],
    "enrolments": [
      {"number": n, "time": _when(each.time), "recorded": _when(each.recorded)}
      | {"files": each.files, "windows": each.windows}
      for n, each in enumerate(enrolments, 1)
    ],
  }


def _lines(entry: Json) -> Iterator[str]:
  name, windows = describe_entry(entry["person"]), counted(entry["windows"], "window")
  captures = f" of {counted(entry['captures'], 'capture')}" if entry["captures"] else ""
  yield f"{name}: {windows}{captures}"
  for each in entry["enrolments"]:
    when = (each["recorded"] or each["time"] or "")[:16].replace("T", " ")
    facts = when, counted(each["windows"], "window"), name_some(each["files"], 3)
    yield printable(f"  {each['number']}. {', '.join(filter(None, facts))}")
  if entry["too_like"]:
    yield f"  Too like {name_some(map(describe_entry, entry['too_like']))}."


def run(values: Flags) -> None:
  if not (values.gallery or values.workdir):
    raise WipidError("--gallery is required. See `wipid people --help`.")
  gallery = Gallery.open(
    values.gallery or Path(values.workdir, files.MODEL, files.PEOPLE)
  )
  if not values.json:
    print(common.holdings(values.gallery or values.workdir, gallery))
  geometry = Geometry(gallery)
  for name in gallery.entries:
    entry = _entry(geometry, name)
    print(json.dumps(entry) if values.json else "\n".join(_lines(entry)))
