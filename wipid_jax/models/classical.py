"""Models of a window's statistics, as arrays. `training.fitting` finds the arrays.

Axes: B batch, T packets, C channels, F features, V support vectors, K people.
"""

import jax
import jax.numpy as jnp

from wipid_jax.models.layers import unit
from wipid_jax.models.outputs import Outputs
from wipid_jax.models.transform import Arrays, exact_dot, project
from wipid_jax.models.wipid import COSINE_SCALE

_TINY = 1e-9  # Under a root or a divisor, it keeps gradients finite on flat input.


def mean_and_deviation(x: jax.Array) -> jax.Array:
  """`[B, T, C]` to `[B, 2C]`."""
  return jnp.concatenate([x.mean(axis=1), jnp.sqrt(x.var(axis=1) + _TINY)], axis=-1)


def robust_mean_and_deviation(x: jax.Array) -> jax.Array:
  """`[B, T, C]` to `[B, 2C]`, with less weight on packets far from the mean.

  A Student-t fit by three rounds of reweighting: real logs hold stray packets, and
  a few of them would otherwise decide the deviation.
  """
  # Weighted sums over time are matrix products: written as `sum(weight * x)`, XLA's
  # CPU fusions in jax 0.10 give wrong values for batches of long windows.
  weight = jnp.full_like(x[:, None, :, 0], 1 / x.shape[1])  # [B, 1, T]
  for _ in range(3):
    distance = jnp.mean((x - exact_dot(weight, x)) ** 2, axis=2)[:, None]
    typical = jnp.sum(weight * distance, axis=2, keepdims=True)
    weight = 1 / (distance / (typical + _TINY) + 0.5)
    weight /= weight.sum(axis=2, keepdims=True)
  mean = exact_dot(weight, x)
  variance = exact_dot(weight, (x - mean) ** 2)
  return jnp.concatenate([mean, jnp.sqrt(variance + _TINY)], axis=-1)[:, 0]


def profile_statistics(x: jax.Array) -> jax.Array:
  """`[B, T, C]` to `[B, C + 7]`: the mean profile, and its shape across channels.

  The shape is the mean, deviation, mean absolute deviation, root mean square, range,
  skewness and kurtosis.
  """
  profile = x.mean(axis=1)
  centred = profile - profile.mean(axis=1, keepdims=True)
  deviation = jnp.sqrt(profile.var(axis=1) + _TINY)
  standard = centred / deviation[:, None]
  shape = [
    profile.mean(axis=1),
    deviation,
    jnp.abs(centred).mean(axis=1),
    jnp.sqrt(jnp.mean(profile**2, axis=1) + _TINY),
    profile.max(axis=1) - profile.min(axis=1),
    jnp.mean(standard**3, axis=1),
    jnp.mean(standard**4, axis=1),
  ]
  return jnp.concatenate([profile, jnp.stack(shape, axis=1)], axis=1)


def linear_discriminant(fitted: Arrays, features: jax.Array) -> Outputs:
  """LDA: the nearest of `means` `[K, D]`, after a projection that whitens people."""
  embedding = project(fitted, features)
  return Outputs(exact_dot(embedding, fitted["means"].T) + fitted["bias"], embedding)


def cosine_discriminant(fitted: Arrays, features: jax.Array) -> Outputs:
  """The nearest by angle of each person's `means`, on the scale of a network's logits.

  `lift` is a constant last value of the embedding. It makes an angle tell distance
  too: around the middle of two people, every direction is one's or the other's.
  """
  whitened, means = project(fitted, features), fitted["means"]
  cosines = exact_dot(unit(whitened), unit(means.reshape(-1, means.shape[-1])).T)
  nearest = cosines.reshape(-1, len(means), cosines.shape[1] // len(means)).max(axis=2)
  lift = [jnp.ones_like(whitened[:, :1]) * fitted["lift"]] if "lift" in fitted else []
  return Outputs(COSINE_SCALE * nearest, jnp.concatenate([whitened, *lift], axis=1))


def support_vector_machine(fitted: Arrays, features: jax.Array) -> Outputs:
  """One RBF machine a person: `support` `[V, F]`, `weights` `[V, K]` and `bias`."""
  x, support = project(fitted, features), fitted["support"]
  distance = (
    jnp.sum(x * x, axis=1, keepdims=True)
    - 2 * exact_dot(x, support.T)
    + jnp.sum(support * support, axis=1)
  )
  kernel = jnp.exp(-fitted["gamma"] * distance)
  return Outputs(exact_dot(kernel, fitted["weights"]) + fitted["bias"], x)
