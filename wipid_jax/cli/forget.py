"""Remove every trace of a person from a gallery.

Usage: wipid forget --gallery=G (--person=NAME | --empty)

A model that trained on the person still knows them: train again without their data.
"""

from collections.abc import Sequence

from absl import flags

from wipid_jax.cli import entry_flags
from wipid_jax.identity.gallery import Gallery
from wipid_jax.wording import counted

define = entry_flags.define


def run(values: flags.FlagValues, paths: Sequence[str]) -> None:
  name = entry_flags.name(values)
  gallery = Gallery.update(values.gallery, lambda stored: stored.without(name))
  people = counted(len(gallery.people), "person", "people")
  print(f"Forgot {entry_flags.describe(name)}. {values.gallery} holds {people}.")
