"""Models of a window's statistics, which are fitted without gradients.

Axes: B batch, T packets, C channels, F features, V support vectors, K people.
"""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp

from wipid_jax.batch import Batch, Outputs
from wipid_jax.models import discriminants
from wipid_jax.models.discriminants import Fitted, Labelled
from wipid_jax.models.frontends import Arrays, FrontEnd, exact_dot, project
from wipid_jax.models.heads import COSINE_SCALE
from wipid_jax.models.layers import unit
from wipid_jax.models.profiles import TINY, weigh_packets


def mean_and_deviation(x: jax.Array) -> jax.Array:
  """`[B, T, C]` to `[B, 2C]`."""
  return jnp.concatenate([x.mean(axis=1), jnp.sqrt(x.var(axis=1) + TINY)], axis=-1)


def robust_mean_and_deviation(x: jax.Array) -> jax.Array:
  """`[B, T, C]` to `[B, 2C]`, with less weight on packets far from the mean."""
  with jax.default_matmul_precision("highest"):  # As `exact_dot`.
    weight = weigh_packets(x)
  mean = exact_dot(weight, x)
  variance = exact_dot(weight, (x - mean) ** 2)
  return jnp.concatenate([mean, jnp.sqrt(variance + TINY)], axis=-1)[:, 0]


def profile_statistics(x: jax.Array) -> jax.Array:
  """`[B, T, C]` to `[B, C + 7]`: the mean profile, and its shape across channels.

  The shape is the mean, deviation, mean absolute deviation, root mean square, range,
  skewness and kurtosis.
  """
  profile = x.mean(axis=1)
  centred = profile - profile.mean(axis=1, keepdims=True)
  deviation = jnp.sqrt(profile.var(axis=1) + TINY)
  standard = centred / deviation[:, None]
  shape = [
    profile.mean(axis=1),
    deviation,
    jnp.abs(centred).mean(axis=1),
    jnp.sqrt(jnp.mean(profile**2, axis=1) + TINY),
    profile.max(axis=1) - profile.min(axis=1),
    jnp.mean(standard**3, axis=1),
    jnp.mean(standard**4, axis=1),
  ]
  return jnp.concatenate([profile, jnp.stack(shape, axis=1)], axis=1)


@dataclasses.dataclass(frozen=True)
class ClosedForm:
  """Sums up each window, fits arrays to the sums, and classifies by those arrays.

  Attributes:
    overlap: Its fit takes so many overlapping windows for each.
  """

  frontend: FrontEnd
  overlap: ClassVar[int] = 1

  def summarise(self, x: jax.Array) -> jax.Array:
    """`[B, T, C]` to `[B, F]`."""
    return mean_and_deviation(x)

  def fit(self, train: Labelled, validation: Labelled, people: int) -> Fitted:
    raise NotImplementedError

  def classify(self, fitted: Arrays, features: jax.Array) -> Outputs:
    raise NotImplementedError

  def features(self, batch: Batch) -> jax.Array:
    return self.summarise(self.frontend(batch).astype(jnp.float32))

  def apply(self, fitted: Arrays, batch: Batch) -> Outputs:
    return self.classify(fitted, self.features(batch))


class LinearDiscriminant(ClosedForm):
  """LDA: the nearest of `means` `[K, D]`, after a projection that whitens people."""

  def fit(self, train: Labelled, validation: Labelled, people: int) -> Fitted:
    return discriminants.fit_lda(train.features, train.person, people)

  def classify(self, fitted: Arrays, features: jax.Array) -> Outputs:
    with jax.default_matmul_precision("highest"):  # As `exact_dot`.
      return Outputs(*discriminants.apply_lda(fitted, features))


class Whitened(ClosedForm):
  """The nearest by angle of each person's `means`, on the scale of a network's logits.

  The embedding must also part strangers. `emphasis` weighs its values, and `lift` is a
  constant last one, which makes an angle tell distance too: around the middle of two
  people, every direction is one's or the other's.
  """

  overlap = 4

  def summarise(self, x: jax.Array) -> jax.Array:
    return robust_mean_and_deviation(x)

  def fit(self, train: Labelled, validation: Labelled, people: int) -> Fitted:
    return discriminants.fit_statistics(train, people)

  def classify(self, fitted: Arrays, features: jax.Array) -> Outputs:
    whitened, means = project(fitted, features), fitted["means"]
    cosines = exact_dot(unit(whitened), unit(means.reshape(-1, means.shape[-1])).T)
    nearest = cosines.reshape(-1, len(means), cosines.shape[1] // len(means)).max(
      axis=2
    )
    if "lift" in fitted:  # Runs of format 1 have neither.
      lift = jnp.ones_like(whitened[:, :1]) * fitted["lift"]
      whitened = jnp.concatenate([whitened * fitted["emphasis"], lift], axis=1)
    return Outputs(COSINE_SCALE * nearest, whitened)


class SupportVectorMachine(ClosedForm):
  """One RBF machine a person: `support` `[V, F]`, `weights` `[V, K]` and `bias`."""

  def fit(self, train: Labelled, validation: Labelled, people: int) -> Fitted:
    return discriminants.fit_svm(train, validation, people)

  def classify(self, fitted: Arrays, features: jax.Array) -> Outputs:
    x, support = project(fitted, features), fitted["support"]
    distance = (
      jnp.sum(x * x, axis=1, keepdims=True)
      - 2 * exact_dot(x, support.T)
      + jnp.sum(support * support, axis=1)
    )
    kernel = jnp.exp(-fitted["gamma"] * distance)
    return Outputs(exact_dot(kernel, fitted["weights"]) + fitted["bias"], x)


class ProfileMachine(SupportVectorMachine):
  """After WiPIN."""

  def summarise(self, x: jax.Array) -> jax.Array:
    return profile_statistics(x)
