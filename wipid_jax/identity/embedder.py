"""Turns windows into embeddings, in jitted batches over this host's devices.

Axes: N windows, D embedding.
"""

import dataclasses
import functools
from collections.abc import Iterator

import jax
import numpy as np

from wipid_jax.base import devices
from wipid_jax.batch import Batch
from wipid_jax.identity.requirements import Input, Requirements
from wipid_jax.models import Model, Variables

# Short captures of any length share one compilation, and waste little.
_SMALL_BATCH = 8
_BATCH_VALUES = 1 << 21  # Very large windows go fewer at a time.


@functools.partial(jax.jit, static_argnums=0)
def _embed(model: Model, variables: Variables, batch: Batch) -> jax.Array:
  return model.apply(variables, batch).embedding


@dataclasses.dataclass(frozen=True, eq=False)
class Embedder:
  """A model with its variables, and the width D of its embeddings."""

  model: Model
  variables: Variables
  requirements: Requirements
  width: int

  @functools.cached_property
  def _on_each_device(self) -> Variables:
    return jax.device_put(self.variables, devices.everywhere(local=True))

  @devices.own_placement()
  def embed(self, windows: Input, batch_size: int | None = None) -> np.ndarray:
    """As `Identifier.embed`."""
    batch = jax.device_get(self.requirements.as_batch(windows))
    count = len(batch.amplitude)
    if not count:
      return np.zeros((0, self.width), np.float32)
    if not batch_size:
      full = devices.evaluation_batch()
      batch_size = full if count >= 4 * full else _SMALL_BATCH
      batch_size = min(batch_size, -(-_BATCH_VALUES // batch.amplitude[0].size))

    def embed_each(batches: np.ndarray) -> Iterator[jax.Array]:
      for rows in batches:
        placed = jax.device_put(batch.take(rows), devices.by_batch(local=True))
        yield _embed(self.model, self._on_each_device, placed)

    return devices.map_in_batches(
      embed_each, count, batch_size * jax.local_device_count()
    )
