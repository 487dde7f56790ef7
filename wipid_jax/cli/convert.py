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
  about = "A new folder for the dataset, or a .npz file for plain arrays of windows."
  values.add_text("out", about)
  values.add_text("layout", f"If SRC is a public data set, its name: {layouts}.")
  about = "A regular expression that finds the labels in each file's path below SRC."
  about += " It needs a group named person, and may have session and event."
  values.add_text("pattern", about)
  about = "A CSV file that labels the captures. It needs the columns path (below SRC)"
  about += " and person, and may have session, split and event."
  values.add_text("manifest", about)
  about = f"The packets in a window: {DEFAULT_WINDOW} by default, or those of --layout."
  values.add_integer("window", about)
  about = "Keep only this many windows from the start of each recording."
  values.add_integer("windows_per_recording", about)
  values.add_switch("json", "Print the summary as JSON, with an entry for every file.")
  about = "Convert every file without labels, for `wipid pretrain` or `wipid embed`."
  values.add_switch("unlabelled", about)
  values.add_switch("complex", "Keep the phase too, which triples the size.")
  common.define_reading(values)


def run(values: Flags, paths: list[str]) -> None:
  if len(paths) != 1 or not values.out:
    raise WipidError("Give one source and --out, as in: wipid convert SRC --out=DATA")
  names = "window", "windows_per_recording", "layout", "pattern", "manifest"
  given = {name: getattr(values, name) for name in (*names, "unlabelled", "complex")}
  conversion = convert(paths[0], values.out, options=common.reading(values), **given)
  print(as_flags(json.dumps(conversion.to_json()) if values.json else str(conversion)))
