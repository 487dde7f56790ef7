"""Turn captures into a dataset.

Usage: wipid convert SRC --out=DATA

SRC is a folder in which each capture lies at PERSON/FILE or PERSON/SESSION/FILE. For
other folders, --layout, --pattern or --manifest gives the labels, or --unlabelled says
that there are none. SRC may also be one capture, or a .npz that this command wrote.
"""

import json

from wipid_jax.base.errors import WipidError
from wipid_jax.base.wording import as_flags
from wipid_jax.cli import common
from wipid_jax.cli.flags import Flags
from wipid_jax.config import DEFAULT_WINDOW
from wipid_jax.ingest.convert import convert
from wipid_jax.ingest.layouts import LAYOUTS


def define(values: Flags) -> None:
  layouts = ", ".join(LAYOUTS)
  values.add_text(
    "out",
    "A new folder for the dataset. If the name ends in .npz, the windows are "
    "written as plain arrays to that file.",
  )
  values.add_text(
    "layout", f"If SRC is one of these public data sets, its name: {layouts}."
  )
  values.add_text(
    "pattern",
    "A regular expression that finds the labels in each file's path below SRC. It "
    "needs a group named person, and may have groups named session and event.",
  )
  values.add_text(
    "manifest",
    "A CSV file that labels the captures. It needs the columns path (below SRC) and "
    "person, and may have session, split and event.",
  )
  values.add_integer(
    "window",
    f"The number of packets in a window. By default it is {DEFAULT_WINDOW}, as in "
    "the paper, unless --layout sets another.",
  )
  values.add_integer(
    "windows_per_recording",
    "Keep only this many windows from the start of each recording.",
  )
  values.add_switch("json", "Print the summary as JSON, with an entry for every file.")
  values.add_switch(
    "unlabelled",
    "Convert every file in the folder without labels, for `wipid pretrain` or `wipid "
    "embed`.",
  )
  values.add_switch(
    "complex", "Keep the phase as well as the amplitude. This triples the size."
  )
  common.define_reading(values)


def run(values: Flags, paths: list[str]) -> None:
  if len(paths) != 1 or not values.out:
    raise WipidError("Give one source and --out, as in: wipid convert SRC --out=DATA")
  conversion = convert(
    paths[0],
    values.out,
    window=values.window,
    windows_per_recording=values.windows_per_recording,
    layout=values.layout,
    pattern=values.pattern,
    manifest=values.manifest,
    unlabelled=values.unlabelled,
    complex=values.complex,
    options=common.reading(values),
  )
  print(as_flags(json.dumps(conversion.to_json()) if values.json else str(conversion)))
