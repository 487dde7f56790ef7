"""A user's own parts of a model."""

import dataclasses
from collections.abc import Hashable, Mapping
from typing import Any


@dataclasses.dataclass(frozen=True)
class Own:
  """A user's own front end, encoder, optimiser or loss. A run stores its name.

  Attributes:
    identity: Parts of one name and identity share their compiled programs.
  """

  name: str
  value: Any = dataclasses.field(default=None, compare=False)
  identity: Hashable = dataclasses.field(default_factory=object, repr=False)

  @classmethod
  def from_part(cls, value: Any) -> "Own":
    """From the part itself, or from what `Config.flat` made of it."""
    if isinstance(value, Mapping):
      return cls(value["own"])
    name = getattr(value, "__name__", type(value).__name__)
    fields = vars(value) if dataclasses.is_dataclass(value) else {}
    sizes = [
      f"{key}={each!r}"
      for key, each in fields.items()
      if isinstance(each, int | float | str) and key != "name"
    ]
    return cls(f"{name}({', '.join(sizes)})" if sizes else name, value)

  def __call__(self, *arguments: Any) -> Any:
    return self.value(*arguments)
