"""Checks the structure of a v5 `.mat` file, since damage there crashes SciPy.

The file is a tree of elements, each a type, a size and a body. SciPy trusts the
types, and trusts each matrix to have the parts that its flags announce.
"""

import math
import struct
import zlib
from collections.abc import Iterator

from wipid_jax.capture.arrays.allowance import Allowance

_MATRIX, _COMPRESSED = 14, 15
_DATA_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _CHAR, _SPARSE, _LAST_NUMERIC = 1, 4, 5, 15
_COMPLEX_FLAG = 0x800

_Element = tuple[int, memoryview]


def check(content: bytes, allowance: Allowance) -> None:
  """Raises ValueError, or an error of `struct` or `zlib`, if `content` is unsound."""
  order = "<" if content[126:128] == b"IM" else ">"
  for kind, body in _elements(memoryview(content)[128:], order):
    if kind == _COMPRESSED:
      tag = zlib.decompressobj().decompress(body, 8)
      size = 8 + struct.unpack(order + "II", tag)[1]
      allowance.spend(size)
      unpacked = zlib.decompressobj().decompress(body, size)
      kind, body = next(_elements(memoryview(unpacked), order))
    _check_element(kind, body, order)


def _elements(data: memoryview, order: str) -> Iterator[_Element]:
  at = 0
  while at < len(data):
    kind, size = struct.unpack_from(order + "II", data, at)
    if kind >> 16:  # Up to four bytes are packed into the tag itself.
      yield kind & 0xFFFF, data[at + 4 : at + 4 + min(kind >> 16, 4)]
      at += 8
      continue
    if at + 8 + size > len(data):
      raise ValueError("a variable is cut short")
    yield kind, data[at + 8 : at + 8 + size]
    at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)


def _check_element(kind: int, body: memoryview, order: str) -> None:
  if kind != _MATRIX and kind not in _DATA_TYPES:
    raise ValueError(f"unknown data type {kind}")
  if kind == _MATRIX and body:
    parts = list(_elements(body, order))
    if not _has_its_parts(parts, order):
      raise ValueError("a variable is not what its header says")
    for part in parts:
      _check_element(*part, order)


def _has_its_parts(parts: list[_Element], order: str) -> bool:
  """A matrix starts with its flags, its shape and its name."""
  flags, _ = struct.unpack(order + "II", parts[0][1])
  array_class, shape = flags & 0xFF, parts[1][1]
  matrices = sum(kind == _MATRIX for kind, _ in parts)
  if array_class > _LAST_NUMERIC:  # Functions and objects, which have no shape.
    return True
  sizes = struct.unpack(f"{order}{len(shape) // 4}i", shape)
  if len(sizes) < 2 or min(sizes) < 0:
    return False
  if array_class < _CHAR:
    fieldless = array_class != _CELL and math.prod(sizes) == 1
    return math.prod(sizes) <= matrices or fieldless
  if array_class != _SPARSE and math.prod(sizes) > len(parts[-1][1]) + 1024:
    return False  # SciPy would fill a text of that size with spaces.
  values = (3 if array_class == _SPARSE else 1) + bool(flags & _COMPLEX_FLAG)
  return not matrices and len(parts) == 3 + values
