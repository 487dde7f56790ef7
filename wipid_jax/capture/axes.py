"""Works out which axis of a bare array is time, antennas and subcarriers."""

import re

import numpy as np

from wipid_jax.errors import WipidError

_MOST_ANTENNAS = 9
# What Intel, ESP32, Atheros and Nexmon report, with and without null carriers.
_SUBCARRIER_COUNTS = {30, 52, 56, 64, 108, 114, 128, 234, 242, 256}
_LETTERS = "T time, A antennas, S subcarriers, X transmit streams"
_AXIS = re.compile(r"[TASX]|(?P<outer>[1-9]\d*)S|S(?P<inner>[1-9]\d*)")


def arrange(array: np.ndarray, axes: str | None) -> np.ndarray:
  """As `[P, X, A, S]`. See `ReadOptions` for the form of `axes`."""
  if axes is None:
    array, letters = array.squeeze(), _infer(array.shape)
  else:
    array, letters = _unfold(array, axes)
  for letter in sorted({"A", "X"} - set(letters)):
    array, letters = array[..., None], letters + letter
  return array.transpose([letters.index(letter) for letter in "TXAS"])


def _infer(shape: tuple[int, ...]) -> str:
  """The letters of the axes longer than 1, where only one reading makes sense."""
  letters = "".join(
    "A" if size <= _MOST_ANTENNAS else "S" if size in _SUBCARRIER_COUNTS else "T"
    for size in shape
    if size != 1
  )
  if sorted(letters) not in (["S", "T"], ["A", "S", "T"]):
    example = {2: "TS, or T,3S for 3 antennas side by side", 3: "AST", 4: "TXAS"}
    raise WipidError(
      f"The shape {shape} does not show which axis is which. Name them with `axes=` "
      f"({_LETTERS}), for example {example.get(len(shape), 'TAS')}."
    )
  return letters


def _unfold(array: np.ndarray, axes: str) -> tuple[np.ndarray, str]:
  """Gives antennas their own axis where they share the subcarriers'."""
  text = axes.upper().replace(" ", "")
  names = text.split(",") if "," in text else list(text)
  letters = re.sub(r"\d+", "A", "".join(names))
  matches = [match for name in names if (match := _AXIS.fullmatch(name))]
  distinct = len(set(letters)) == len(letters) and {"T", "S"} <= set(letters)
  if not distinct or not len(matches) == len(names) == array.ndim:
    raise WipidError(
      f"`axes={axes}` does not fit the shape {array.shape}. Give one letter an axis "
      f"({_LETTERS}), T and S among them."
    )
  shape: list[int] = []
  for match, size in zip(matches, array.shape, strict=True):
    antennas = int(match["outer"] or match["inner"] or 0)
    if antennas and size % antennas:
      raise WipidError(
        f"{size} values are not {antennas} antennas'. Check `axes={axes}`."
      )
    pair = [antennas, size // antennas] if antennas else [size]
    shape += pair[::-1] if match["inner"] else pair
  return array.reshape(shape), letters
