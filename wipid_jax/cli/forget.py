"""Remove every trace of a person from a gallery, or undo one enrolment.

Usage: wipid forget --gallery=G (--person=NAME | --empty) [--enrolment=N|last]

A model that trained on the person still knows them: train again without their data.
"""

from wipid_jax.base.errors import WipidError
from wipid_jax.base.wording import describe_entry
from wipid_jax.cli import common
from wipid_jax.cli.flags import Flags
from wipid_jax.identity.gallery.gallery import Gallery


def define(values: Flags) -> None:
  common.define_entry(values)
  about = "Remove only one enrolment: the number that `wipid people` shows, or last."
  values.add_text("enrolment", about)


def run(values: Flags) -> None:
  name, typed = common.entry(values), values.enrolment
  if typed is not None and not (typed.isdecimal() or typed.lower() == "last"):
    raise WipidError(
      f"--enrolment is {typed!r}. Use a number from `wipid people`, or last."
    )
  number = typed and (int(typed) if typed.isdecimal() else -1)
  gallery = Gallery.update(values.gallery, lambda stored: stored.without(name, number))
  part = "" if gallery.find(name) is None or number is None else "one enrolment of "
  print(
    f"Forgot {part}{describe_entry(name)}. {common.holdings(values.gallery, gallery)}"
  )
