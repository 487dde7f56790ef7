"""Turns windows into embeddings, in jitted batches over this host's devices.

Axes: N windows, D embedding.
"""

import dataclasses
import functools
from collections.abc import Iterator

import jax
import numpy as np

from wipid_jax.base import devices
from wipid_jax.batch import Batch, Outputs
from wipid_jax.identity.requirements import Input, Requirements
from wipid_jax.models import Model, Variables

# Short captures of any length share one compilation, and waste little.
_SMALL_BATCH = 8


@functools.partial(jax.jit, static_argnums=0)
def compute_outputs(model: Model, variables: Variables, batch: Batch) -> Outputs:
  outputs, _ = model.apply(variables, batch)
  return outputs._replace(reconstruction=None)


@dataclasses.dataclass(frozen=True, eq=False)
class Embedder:
  """A model with its variables."""

  model: Model
  variables: Variables
  requirements: Requirements

  @functools.cached_property
  def _on_each_device(self) -> Variables:
    return jax.device_put(self.variables, devices.everywhere(local=True))

  @devices.own_placement()
  def outputs(self, windows: Input, batch_size: int | None = None) -> Outputs:
    """As `Identifier.outputs`."""
    batch = jax.device_get(self.requirements.as_batch(windows))
    count = len(batch.amplitude)
    if not count:
      one = self.outputs(self.requirements.example(1), batch_size)
      return jax.tree.map(lambda array: array[:0], one)
    if not batch_size:
      full = devices.evaluation_batch(batch.amplitude.shape[1:])
      batch_size = full if count >= 4 * full else min(full, _SMALL_BATCH)

    def embed_each(batches: np.ndarray) -> Iterator[Outputs]:
      for rows in batches:
        placed = jax.device_put(batch.take(rows), devices.by_batch(local=True))
        yield compute_outputs(self.model, self._on_each_device, placed)

    return devices.map_in_batches(
      embed_each, count, batch_size * jax.local_device_count()
    )
