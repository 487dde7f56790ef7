"""Runs a model on windows in the host's memory, in batches over this host's devices.

Axes: N windows, K people, D embedding.
"""

from collections.abc import Iterator

import jax
import numpy as np

from wipid_jax.base import devices
from wipid_jax.batch import Batch, Outputs
from wipid_jax.models.model import Model, compute_outputs
from wipid_jax.models.variables import Variables

# Short captures of any length share one compilation, and waste little.
_SMALL_BATCH = 8


@devices.own_placement()
def copy_to_devices(variables: Variables) -> Variables:
  return jax.device_put(variables, devices.everywhere(local=True))


@devices.own_placement()
def compute_in_batches(
  model: Model, variables: Variables, windows: Batch, batch_size: int | None
) -> Outputs:
  """NumPy logits `[N, K]` and embeddings `[N, D]` of one or more windows."""
  windows = jax.device_get(windows)
  count, *shape = windows.amplitude.shape
  if not batch_size:
    full = devices.evaluation_batch(shape)
    batch_size = full if count > 4 * _SMALL_BATCH else min(full, _SMALL_BATCH)

  def compute_each(batches: np.ndarray) -> Iterator[Outputs]:
    for rows in batches:
      # A slice needs no copy. Only the last batch repeats a window.
      chosen = slice(rows[0], rows[0] + size) if rows[0] + size <= count else rows
      placed = jax.device_put(windows.take(chosen), devices.by_batch(local=True))
      yield compute_outputs(model, variables, placed)

  size = batch_size * jax.local_device_count()
  return devices.map_in_batches(compute_each, count, size)
