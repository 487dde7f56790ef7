"""Add a person to a gallery, or more captures to someone already in it.

Usage: wipid enroll [--workdir=RUN] --gallery=G (--person=NAME | --empty) FILE...
       wipid enroll --workdir=RUN --gallery=G --from_run

A gallery is biometric data: enrol only people who have agreed to it.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from absl import flags

from wipid_jax.capture import concatenate, stream_capture
from wipid_jax.cli import common, runtime
from wipid_jax.errors import WipidError
from wipid_jax.identity.admission import admit
from wipid_jax.identity.enrolment import Enrolment
from wipid_jax.identity.gallery import Gallery
from wipid_jax.wording import counted, describe_entry, name_some

TAKES_PATHS = True


def define(values: flags.FlagValues) -> None:
  common.define_run(values, required=False)
  about = (
    "For a new gallery without a run: the packets in a window; by default 2 s of them."
  )
  flags.DEFINE_integer("window", None, about, flag_values=values)
  common.define_entry(values)
  flags.DEFINE_bool(
    "from_run", False, "Add the people whom the run trained on.", flag_values=values
  )
  common.define_reading(values)


def run(values: flags.FlagValues, paths: Sequence[str]) -> None:
  enrols = bool(
    paths or values.empty or values.person is not None or not values.from_run
  )
  name = common.entry(values) if enrols else None
  if enrols and not paths:
    raise WipidError("Give one or more captures to enrol. See `wipid enroll --help`.")
  if not values.workdir:
    _enrol_without_a_run(values, paths, name)
    return
  if values.window is not None:
    raise WipidError("A run has its own window. Leave out --window.")
  identifier, options = common.load_run(values), vars(common.reading(values))
  offered = [
    identifier.offer(
      path, identifier.windows(identifier.read_capture(path, **options), path)
    )
    for path in paths
  ]
  added: list[Enrolment] = []

  def change(gallery: Gallery) -> Gallery:
    if values.from_run:
      gallery = gallery.with_people_of(identifier.gallery)
    changed = admit(gallery, name, offered) if enrols else gallery
    added.extend(changed.enrolments[len(gallery.enrolments) :])
    return changed

  gallery = identifier.change_gallery(values.gallery, change)
  if enrols:
    windows = counted(sum(each.windows for each in added), "window")
    print(f"Enrolled {windows} of {describe_entry(gallery.spelling(name))}.", end=" ")
  print(common.holdings(values.gallery, gallery))
  if enrols:
    repeats = len(paths) - sum(len(each.files) for each in added)
    for doubt in _doubts(gallery, gallery.spelling(name), added, repeats):
      common.note(doubt)
  if gallery.people and (caveat := identifier.matcher(gallery).caveat):
    common.note(caveat)


def _enrol_without_a_run(
  values: flags.FlagValues, paths: Sequence[str], name: str | None
) -> None:
  if values.from_run:
    raise WipidError("--from_run needs --workdir.")
  runtime.start()
  from wipid_jax.identity import standalone

  reading = standalone.reading_of(values.gallery).overridden(common.reading(values))
  captures = {path: concatenate(stream_capture(path, reading)) for path in paths}
  before = Gallery.open(values.gallery) if Path(values.gallery).exists() else None
  gallery = standalone.enroll(
    values.gallery, name, captures, window=values.window, reading=reading
  )
  name, added = (
    gallery.spelling(name),
    gallery.enrolments[len(before.enrolments) if before else 0 :],
  )
  count = sum(len(each.files) for each in added)
  print(f"Enrolled {counted(count, 'capture')} of {describe_entry(name)}.", end=" ")
  print(common.holdings(values.gallery, gallery))
  if gallery.people:
    identifier = standalone.fitted(gallery)
    for doubt in _doubts(identifier.gallery, name, [], len(paths) - count):
      common.note(doubt)
    if caveat := identifier.matcher().caveat:
      common.note(caveat)


def _doubts(
  gallery: Gallery, name: str | None, added: list[Enrolment], repeats: int
) -> Iterator[str]:
  who = describe_entry(name)
  if repeats:
    yield f"Passed over {counted(repeats, 'capture')} that {who} has already."
  if alike := name_some(map(describe_entry, gallery.look_alikes(name))):
    yield f"Hard to tell apart: {who} and {alike}. Check whose captures these are."
  if namesakes := name_some(gallery.namesakes(name)):
    yield f"{who} and {namesakes} count as different people."
  stands_alone = any(list(group.enrolments) == added for group in gallery.groups)
  if stands_alone and len(gallery.enrolments_of(name)) > 1:
    yield (
      f"These captures are unlike the earlier ones of {who}, as on another day. If "
      "they are someone else's, undo this with `wipid forget --enrolment=last`."
    )
