"""Add a person to a gallery, or more captures to someone already in it.

Usage: wipid enroll --workdir=RUN --gallery=G (--person=NAME | --empty) FILE...
       wipid enroll --workdir=RUN --gallery=G --from_run

A gallery is biometric data: enrol only people who have agreed to it.
"""

import sys
from collections.abc import Sequence

from absl import flags

from wipid_jax.capture import read_capture
from wipid_jax.cli import entry_flags, read_flags, runtime
from wipid_jax.errors import WipidError
from wipid_jax.identity.enrolment import Enrolment
from wipid_jax.identity.gallery import Gallery
from wipid_jax.wording import counted, describe_entry, name_some, printable

TAKES_PATHS = True


def define(values: flags.FlagValues) -> None:
  flags.DEFINE_string(
    "workdir", None, "A finished run.", required=True, flag_values=values
  )
  entry_flags.define(values)
  flags.DEFINE_bool(
    "from_run", False, "Add the people whom the run trained on.", flag_values=values
  )
  read_flags.define(values)


def run(values: flags.FlagValues, paths: Sequence[str]) -> None:
  enrols = bool(
    paths or values.empty or values.person is not None or not values.from_run
  )
  name = entry_flags.name(values) if enrols else None
  if enrols and not paths:
    raise WipidError("Give one or more captures to enrol. See `wipid enroll --help`.")
  runtime.start()
  from wipid_jax.identity.admission import Offered, admit
  from wipid_jax.identity.identifier import load

  identifier, options = load(values.workdir), vars(read_flags.options(values))
  offered = [
    Offered.of(p, identifier.windows(read_capture(p, **options), p), identifier.embed)
    for p in paths
  ]
  added: list[Enrolment] = []

  def change(gallery: Gallery) -> Gallery:
    if values.from_run:
      gallery = gallery.with_people_of(identifier.gallery)
    changed = admit(gallery, name, offered) if enrols else gallery
    added.extend(changed.enrolments[len(gallery.enrolments) :])
    return changed

  gallery = identifier.change_gallery(values.gallery, change)
  notes = []
  if enrols:
    who = describe_entry(gallery.spelling(name))
    windows = counted(sum(each.windows for each in added), "window")
    print(f"Enrolled {windows} of {who}.", end=" ")
    if repeats := len(paths) - sum(len(each.files) for each in added):
      notes.append(f"Passed over {counted(repeats, 'capture')} that {who} has already.")
    if alike := name_some(map(describe_entry, gallery.look_alikes(name))):
      notes.append(
        f"Hard to tell apart: {who} and {alike}. Check whose captures these are."
      )
  print(entry_flags.holdings(values, gallery))
  if gallery.people and (caveat := identifier.matcher(gallery).caveat):
    notes.append(caveat)
  for note in notes:
    print(printable(f"Note: {note}"), file=sys.stderr)
