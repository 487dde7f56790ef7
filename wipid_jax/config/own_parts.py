"""A user's own parts of a model, and how a run tells them from others."""

import dataclasses
import functools
import inspect
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from wipid_jax.base.errors import WipidError


@dataclasses.dataclass(frozen=True, eq=False)
class Own:
  """A user's own front end, encoder, optimiser or loss. A run stores its name."""

  name: str
  value: Any = None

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

  @classmethod
  def from_optimiser(cls, value: Any) -> "Own":
    """Optax's all have one name, so a checksum of what they are made of is added."""
    if isinstance(value, Mapping):
      return cls.from_part(value)
    if callable(value) and "learning_rate" in inspect.signature(value).parameters:
      raise WipidError("Give the optimiser with its rate, as in optax.adam(1e-3).")
    checksum = zlib.crc32(repr(list(_ingredients(value))).encode())
    return cls(f"{cls.from_part(value).name} {checksum:08x}", value)

  @classmethod
  def from_loss(cls, value: Any) -> "Own":
    """With a checksum of its code and its numbers: an edited one is another loss."""
    if isinstance(value, Mapping):
      return cls.from_part(value)
    inner = inspect.unwrap(getattr(value, "func", value))
    code = _find_source(inner) or getattr(inner, "__code__", None)
    content = getattr(code, "co_code", code), *_ingredients((value, inner))
    checksum = zlib.crc32(repr(content).encode())
    return cls(f"{cls.from_part(inner).name} {checksum:08x}", value)

  def __call__(self, *arguments: Any) -> Any:
    return self.value(*arguments)


def _find_source(value: Any) -> str:
  try:
    return inspect.getsource(value if inspect.isroutine(value) else type(value))
  except (OSError, TypeError):
    return ""


def _ingredients(value: Any, outer: tuple[int, ...] = ()) -> Iterator[Any]:
  """The names and numbers in functions, and in what they refer to."""
  inner: Iterable[Any] = ()
  if isinstance(value, int | float):
    yield value
  elif isinstance(value, tuple | list):
    inner = value
  elif isinstance(value, Mapping):
    inner = value.items()
  elif hasattr(value, "__array__") and not isinstance(value, type):
    yield zlib.crc32(np.asarray(value).tobytes())
  elif isinstance(value, functools.partial):
    inner = value.func, value.args, list(value.keywords.values())
  elif inspect.isfunction(value):
    yield value.__qualname__
    inner = [cell.cell_contents for cell in value.__closure__ or ()]
    if not str(value.__module__).startswith("optax"):
      code = value.__code__
      yield code.co_names
      inner += [code.co_consts, *map(value.__globals__.get, code.co_names)]
  if id(value) not in outer:  # A function may refer to itself.
    for each in inner:
      yield from _ingredients(each, (*outer, id(value)))
