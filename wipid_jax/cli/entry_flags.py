"""The flags that name a gallery and one of its entries."""

from absl import flags

from wipid_jax.errors import WipidError
from wipid_jax.identity.gallery import Gallery
from wipid_jax.wording import counted, printable


def define_gallery(values: flags.FlagValues) -> None:
  flags.DEFINE_string(
    "gallery", None, "The gallery's file.", required=True, flag_values=values
  )


def define(values: flags.FlagValues) -> None:
  define_gallery(values)
  flags.DEFINE_string(
    "person", None, "The person's name: any text.", flag_values=values
  )
  flags.DEFINE_bool(
    "empty", False, "The empty room, in place of a person.", flag_values=values
  )


def name(values: flags.FlagValues) -> str | None:
  """The entry's name, which is None for the empty room."""
  if values.empty == (values.person is not None):
    raise WipidError("Give either --person=NAME or --empty.")
  return values.person


def holdings(values: flags.FlagValues, gallery: Gallery) -> str:
  people = counted(len(gallery.people), "person", "people")
  return f"{printable(values.gallery)} holds {people}."
