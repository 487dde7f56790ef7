"""How much memory a file that is loaded whole may claim."""

from pathlib import Path

from wipid_jax.base.errors import WipidError

_MB = 1 << 20
_MOST_OF_A_CAPTURE, _ALWAYS = 2048 * _MB, 64 * _MB
_MOST_RATIO = 100  # Real CSI compresses less than tenfold.


class Allowance:
  """Counts the sizes that a file declares, before anything is allocated for them."""

  def __init__(self, path: Path, most: float = _MOST_OF_A_CAPTURE) -> None:
    self._size = path.stat().st_size
    self._limit = self._left = int(min(max(_MOST_RATIO * self._size, _ALWAYS), most))

  def spend(self, size: int) -> None:
    self._left -= size
    if self._left >= 0:
      return
    if self._limit == _MOST_OF_A_CAPTURE:
      raise WipidError(
        f"It holds more than {self._limit // _MB:,} MB, the limit for a capture that "
        "is loaded whole. Split it, or save it as .npy, which has no limit."
      )
    raise WipidError(
      f"Its {self._size:,} bytes claim to hold more than {self._limit // _MB:,} MB. "
      f"The limit is {_MOST_RATIO} times a file's size, which no real CSI reaches."
    )
