"""Add a person to a gallery, or more captures to someone already in it.

Usage: wipid enroll [--workdir=RUN] --gallery=G (--person=NAME | --empty) FILE...
       wipid enroll --workdir=RUN --gallery=G --from_run

A gallery is biometric data: enrol only people who have agreed to it.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from wipid_jax.base.errors import WipidError
from wipid_jax.base.wording import counted, describe_entry, name_some
from wipid_jax.capture.reading import settle_field
from wipid_jax.cli import common
from wipid_jax.cli.flags import Flags
from wipid_jax.identity.gallery.gallery import Gallery

if TYPE_CHECKING:
  from wipid_jax.identity.identifier import Identifier


def define(values: Flags) -> None:
  common.define_run(values, required=False)
  about = "For a new gallery without a run, the packets in a window; by default 2 s."
  values.add_integer("window", about)
  common.define_entry(values)
  values.add_switch("from_run", "Add the people whom the run was trained on.")
  common.define_reading(values)


def run(values: Flags, paths: tuple[str, ...] = ()) -> None:
  enrols = bool(
    paths or values.empty or values.person is not None or not values.from_run
  )
  name = common.entry(values) if enrols else None
  if enrols and not paths:
    raise WipidError("Give one or more captures to enrol. See `wipid enroll --help`.")
  if values.from_run and not values.workdir:
    raise WipidError("--from_run needs --workdir.")
  # A few windows need no accelerator, and `wipid live` may be holding it.
  trained = common.load_run(values, on_cpu=True) if values.workdir else None
  from wipid_jax.identity import enrolling

  before = enrolling.new_gallery(trained)

  def change(gallery: Gallery) -> Gallery:
    nonlocal before
    if trained and values.from_run:
      gallery = gallery.with_people_of(trained.gallery)
    before = gallery
    if not enrols:
      return gallery
    model = enrolling.find_model(gallery, trained)
    reading = enrolling.find_reading(model, gallery, common.reading(values))
    reading = settle_field(paths, reading)
    captures = {path: common.open_capture(path, reading) for path in paths}
    return enrolling.add_captures(
      gallery, name, captures, trained, values.window, reading
    )

  gallery = Gallery.update(values.gallery, change, before)
  model = enrolling.find_model(gallery, trained)
  assert model
  name, added = gallery.spelling(name), gallery.enrolments[len(before.enrolments) :]
  if added:
    windows = counted(sum(each.windows for each in added), "window")
    print(f"Enrolled {windows} of {describe_entry(name)}.", end=" ")
  elif enrols:
    print("Nothing was added.", end=" ")
  print(common.holdings(values.gallery, gallery))
  if not (trained or before.enrolments):
    print(f"Each of its windows has {model.input_shape[2]} packets.")
  if not gallery.people:
    return
  matcher = model.matcher(gallery)
  notes = [matcher.caveat]
  if added:
    notes.append(matcher.describe_look_alikes(added[-1].name))
    notes += _find_mix_ups(model, before, gallery, values.gallery)
  for note in filter(None, notes):
    common.note(note, gallery.people)


def _find_mix_ups(
  model: "Identifier", before: Gallery, after: Gallery, path: str
) -> Iterator[str]:
  """Signs that the last enrolment of `after` is someone else's."""
  added = after.enrolments[-1]
  who = describe_entry(added.name)
  if namesakes := name_some(after.namesakes(added.name)):
    yield f"{who} and {namesakes} count as different people."
  if added.name in before.people:
    answer = model.matcher(before).answer(added.embeddings)
    if answer.person not in (None, added.name):
      undo = [f"--gallery={path}", f"--person={added.name}", "--enrolment=last"]
      yield (
        f"These captures look like {describe_entry(answer.person)}. If they are not of "
        f"{who}, undo this with: wipid forget {common.as_typed(undo)}"
      )
