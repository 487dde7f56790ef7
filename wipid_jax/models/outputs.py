"""What every model returns."""

from typing import NamedTuple

import jax
from jax import export


class Outputs(NamedTuple):
  """A batch of B windows, as a model of K people sees it.

  Attributes:
    logits: `[B, K]`.
    embedding: `[B, D]`.
    reconstruction: The autoencoder's output, in the shape of the network's input;
      None for a model without one.
  """

  logits: jax.Array
  embedding: jax.Array
  reconstruction: jax.Array | None = None


export.register_namedtuple_serialization(Outputs, serialized_name="wipid_jax.Outputs")
