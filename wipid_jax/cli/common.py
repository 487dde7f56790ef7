"""The flags that several commands share, and how commands speak."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from absl import flags

from wipid_jax.capture import ReadOptions
from wipid_jax.capture.axes import LETTERS
from wipid_jax.cli import runtime
from wipid_jax.config import DEFAULT_FALSE_ACCEPT_RATE
from wipid_jax.errors import WipidError
from wipid_jax.identity.gallery import Gallery
from wipid_jax.wording import as_flags, counted, printable

if TYPE_CHECKING:
  from wipid_jax.evaluation.tables import Table
  from wipid_jax.identity.identifier import Identifier


def note(text: str) -> None:
  print(printable(f"Note: {as_flags(text)}"), file=sys.stderr)


def print_findings(
  verdict: str, headline: str, tables: Sequence["Table"], notes: Sequence[str]
) -> None:
  said = "\n".join(printable(f"Note: {as_flags(text)}") for text in notes)
  parts = verdict, headline, *(table.as_text() for table in tables if table.rows), said
  print("\n\n".join(filter(None, parts)))


def complain(error: Exception) -> None:
  print(f"wipid: {as_flags(str(error))}", file=sys.stderr)


def define_reading(values: flags.FlagValues) -> None:
  """Adds the fields of `ReadOptions`."""
  for name, about in {
    "chip": "The chip of a Nexmon capture whose header names none: 4339, 43455c0, "
    "4358 or 4366c0.",
    "key": "The variable to read from a .mat, .npz or HDF5 file that has several.",
    "axes": f"An array's axes in order, such as AST: {LETTERS}. 3S,T is 3 antennas' "
    "subcarriers by time.",
    "columns": "The columns of a table that hold the CSI, counted from 1, as in 2-91.",
    "sender": "Keep one transmitter of a capture that mixes several, by MAC address.",
  }.items():
    flags.DEFINE_string(name, None, about, flag_values=values)
  about = "How many transmit streams to keep, as further antennas; one by default."
  flags.DEFINE_integer("streams", None, about, flag_values=values)


def reading(values: flags.FlagValues) -> ReadOptions:
  fields = dataclasses.fields(ReadOptions)
  return ReadOptions(**{field.name: values[field.name].value for field in fields})


def define_run(values: flags.FlagValues) -> None:
  """Adds what `load_run` reads."""
  about = "The folder of a finished run."
  flags.DEFINE_string("workdir", None, about, required=True, flag_values=values)
  about = "For a run with parts of your own: the config file that names them."
  flags.DEFINE_string("config", None, about, flag_values=values)


def load_run(values: flags.FlagValues) -> "Identifier":
  runtime.start(values)
  from wipid_jax.identity.identifier import load

  return load(values.workdir, config=values.config)


def define_matching(values: flags.FlagValues) -> None:
  """Adds a run, `--gallery` and `--false_accept_rate`."""
  define_run(values)
  about = "A file from `wipid enroll`. Without it, the people of the training run."
  flags.DEFINE_string("gallery", None, about, flag_values=values)
  about = "The share of strangers that may get a name."
  flags.DEFINE_float(
    "false_accept_rate", DEFAULT_FALSE_ACCEPT_RATE, about, flag_values=values
  )


def define_entry(values: flags.FlagValues) -> None:
  """Adds the flags that name a gallery and one of its entries."""
  about = "The gallery's file."
  flags.DEFINE_string("gallery", None, about, required=True, flag_values=values)
  flags.DEFINE_string(
    "person", None, "The person's name: any text.", flag_values=values
  )
  flags.DEFINE_bool(
    "empty", False, "The empty room, in place of a person.", flag_values=values
  )


def entry(values: flags.FlagValues) -> str | None:
  """The entry's name, which is None for the empty room."""
  if values.empty == (values.person is not None):
    raise WipidError("Give either --person=NAME or --empty.")
  return values.person


def holdings(path: str, gallery: Gallery) -> str:
  people = counted(len(gallery.people), "person", "people")
  return f"{printable(path)} holds {people}."
