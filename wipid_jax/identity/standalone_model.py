"""A gallery without a run as a function for JAX: for logits, gradients and exports.

Axes: B batch, G centroids, K people.
"""

import jax
import jax.numpy as jnp

from wipid_jax.batch import Batch, Outputs
from wipid_jax.identity.scoring import cosines
from wipid_jax.identity.whitening import Whitening
from wipid_jax.models import Model, frontends
from wipid_jax.models.closed_form import ClosedForm
from wipid_jax.models.heads import COSINE_SCALE
from wipid_jax.models.profiles import average_profile


class _MeanProfile(ClosedForm):
  """Its logits are each person's best cosine, as the gallery's matcher finds it."""

  def apply(self, fitted: frontends.Arrays, batch: Batch) -> Outputs:
    with jax.default_matmul_precision("highest"):
      profile = average_profile(jnp.asarray(batch.amplitude))
      whitening = Whitening(*(fitted[field] for field in Whitening._fields))
      found = cosines(whitening.apply(profile), fitted["centroids"])
    best = jnp.where(fitted["is_own"], found[:, None], -1).max(axis=2)
    return Outputs(COSINE_SCALE * best, profile)


MODEL = Model(
  frontends.amplitude, closed_form=_MeanProfile(frontends.amplitude), parent=None
)
