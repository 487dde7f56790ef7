"""What goes into a model and what comes out. Models know nothing else of the data.

Axes: N or B windows, A antennas, S subcarriers, T packets, K people, D embedding.
"""

from typing import Any, NamedTuple

# A NumPy or JAX array, traced or not.
Array = Any
Input = Any
"""Windows: amplitudes or complex CSI `[N, A, S, T]`, or a `Batch`."""


class Batch(NamedTuple):
  """Windows, as a front end gets them.

  Attributes:
    amplitude: float32 `[N, A, S, T]`.
    csi: complex64 `[N, A, S, T]`; None where the phase was not kept.
    time: float32 seconds since each window's first packet, `[N, T]`; zeros where
      there is no clock.
  """

  amplitude: Array
  csi: Array = None
  time: Array = None

  def take(self, rows: Any) -> "Batch":
    """The windows that a slice, a mask or indices select."""
    return Batch(*(None if array is None else array[rows] for array in self))


class Labels(NamedTuple):
  """The labels of B windows. Each field holds whole numbers, `[B]`.

  Attributes:
    person: An index into the logits.
    session: Equal for the windows of one day or room. `train` always gives it.
    recording: Equal for the windows of one capture. `train` always gives it.
  """

  person: Array
  session: Array = None
  recording: Array = None


class Needs(NamedTuple):
  """What a model reads of a `Batch`, beside the amplitudes."""

  csi: bool = False
  time: bool = False


class Outputs(NamedTuple):
  """What a model of K people computes for B windows.

  Attributes:
    logits: `[B, K]`.
    embedding: `[B, D]`.
    reconstruction: The autoencoder's output, in the shape of the network's input;
      None for a model without one.
  """

  logits: Array
  embedding: Array
  reconstruction: Array | None = None
