"""Nearest neighbours under dynamic time warping (DTW), as WiWho and FreeSense classify.

Axes: B batch, N training windows, T steps, C channels, K people.
"""

import jax
import jax.numpy as jnp
import numpy as np

from wipid_jax.batch import Outputs
from wipid_jax.models import discriminants
from wipid_jax.models.closed_form import ClosedForm
from wipid_jax.models.discriminants import Fitted, Labelled
from wipid_jax.models.frontends import Arrays, project

Diagonals = tuple[jax.Array, jax.Array]
_NEIGHBOURS = 3


def distances(probes: jax.Array, examples: jax.Array) -> jax.Array:
  """`[B, N]`: the sum over channels of the DTW of `[B, T, C]` and `[N, T, C]`.

  A cell of the table of cheapest paths needs only the two antidiagonals before its
  own. So each step fills a whole antidiagonal, for all examples and channels at once.
  """
  length = probes.shape[1]
  examples = jnp.moveaxis(examples, 0, -1)
  # On antidiagonal d, an example's step i meets the probe's step d - i, if it has one.
  meets = np.arange(2 * length - 1)[:, None] - np.arange(length)
  padded = jnp.pad(probes, ((0, 0), (length, length), (0, 0)), constant_values=np.inf)
  # An antidiagonal is `[1 + T, C, N]`. Its first cell lies outside the table.
  outside = jnp.full((1 + length, *examples.shape[1:]), np.inf)

  def fill(last_two: Diagonals, met: jax.Array) -> tuple[Diagonals, None]:
    older, newer = last_two
    cheapest = jnp.minimum(jnp.minimum(newer[1:], newer[:-1]), older[:-1])
    cells = cheapest + (examples - met[..., None]) ** 2
    newest = jnp.pad(cells, ((1, 0), (0, 0), (0, 0)), constant_values=np.inf)
    return (newer, newest), None

  def from_probe(probe: jax.Array) -> jax.Array:
    start = outside.at[0].set(0), outside
    (_, last), _ = jax.lax.scan(fill, start, probe[length + meets])
    return jnp.sqrt(last[-1]).sum(axis=0)

  return jax.lax.map(from_probe, padded)  # One at a time, to bound the memory.


class WarpedNeighbours(ClosedForm):
  """The three nearest `examples` `[N, T, C]` vote for their `owners` `[N, K]`.

  Between equal votes the nearer person wins. The logits are the embedding too.
  """

  def summarise(self, x: jax.Array) -> jax.Array:
    return x

  def fit(self, train: Labelled, validation: Labelled, people: int) -> Fitted:
    offset = train.features.mean(axis=(0, 1))
    scale = 1 / discriminants.nonzero(train.features.std(axis=(0, 1)))
    examples, owners = (train.features - offset) * scale, np.eye(people)[train.person]
    return {"offset": offset, "scale": scale, "examples": examples, "owners": owners}

  def classify(self, fitted: Arrays, features: jax.Array) -> Outputs:
    owners = jnp.asarray(fitted["owners"])
    apart = distances(project(fitted, features), jnp.asarray(fitted["examples"]))
    _, nearest = jax.lax.top_k(-apart, min(_NEIGHBOURS, len(owners)))
    closeness = (apart.min(axis=1, keepdims=True) + 1e-9) / (apart + 1e-9)
    logits = owners[nearest].sum(axis=1) + jnp.max(
      closeness[..., None] * owners, axis=1
    )
    return Outputs(logits, logits)
