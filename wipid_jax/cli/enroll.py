"""Add a person to a gallery, or more captures to someone already in it.

Usage: wipid enroll --workdir=RUN --gallery=G (--person=NAME | --empty) FILE...

A gallery is biometric data: enrol only people who have agreed to it.
"""

from collections.abc import Sequence

from absl import flags

from wipid_jax.capture import read_capture
from wipid_jax.cli import entry_flags, read_flags, runtime
from wipid_jax.errors import WipidError
from wipid_jax.wording import counted

TAKES_PATHS = True


def define(values: flags.FlagValues) -> None:
  flags.DEFINE_string(
    "workdir", None, "A finished run.", required=True, flag_values=values
  )
  entry_flags.define(values)
  read_flags.define(values)


def run(values: flags.FlagValues, paths: Sequence[str]) -> None:
  name = entry_flags.name(values)
  if not paths:
    raise WipidError("Give one or more captures to enrol. See `wipid enroll --help`.")
  runtime.start()
  from wipid_jax.identity.identifier import load

  identifier, options = load(values.workdir), vars(read_flags.options(values))
  windows = (identifier.windows(read_capture(path, **options), path) for path in paths)
  gallery = identifier.enroll(values.gallery, name, windows)
  own = gallery.owners == gallery.index(name)
  count = counted(int(gallery.counts[own].sum()), "window")
  people = counted(len(gallery.people), "person", "people")
  print(
    f"{values.gallery} holds {people}, and {count} of {entry_flags.describe(name)}."
  )
