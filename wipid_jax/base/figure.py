"""What plots share. Their figure needs no pyplot, so a caller's state stays alone."""

import io
import warnings

import matplotlib.figure
from wcwidth import wcswidth


class Figure(matplotlib.figure.Figure):
  """A notebook shows it as the value of a cell."""

  def _repr_png_(self) -> bytes:
    # Matplotlib warns of each letter of a name that its font lacks.
    with io.BytesIO() as file, warnings.catch_warnings(action="ignore"):
      self.savefig(file, format="png", dpi=110)
      return file.getvalue()


def shortened(text: str, width: int) -> str:
  """With its middle left out if it is wider, since names often differ at the end."""
  if wcswidth(text) <= width:
    return text
  keep = max(
    n for n in range(width // 2) if wcswidth(text[:n] + text[len(text) - n :]) < width
  )
  return f"{text[:keep]}…{text[-keep:]}"
