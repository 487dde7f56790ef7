"""From an embedding `[B, D]` to logits `[B, K]`, and the loss that suits them."""

import dataclasses

import jax
import jax.numpy as jnp
from flax import linen as nn

from wipid_jax.base.errors import WipidError
from wipid_jax.batch import Labels, Outputs
from wipid_jax.models.layers import unit

# Cosines span too little for a softmax to be sure of anything.
COSINE_SCALE = 16.0


class CosineHead(nn.Module):
  """Logits that are cosines, so that training shapes what a gallery compares."""

  features: int

  @nn.compact
  def __call__(self, embedding: jax.Array) -> jax.Array:
    shape = (self.features, embedding.shape[-1])
    people = self.param("people", nn.initializers.normal(0.05), shape)
    return COSINE_SCALE * unit(embedding) @ unit(people).T


def head(embedding: jax.Array, kind: str, people: int) -> jax.Array:
  """The layer `head` inside the calling module. For nobody there is none."""
  if not people:
    return embedding[:, :0]
  return {"linear": nn.Dense, "cosine": CosineHead}[kind](people, name="head")(
    embedding
  )


@dataclasses.dataclass(frozen=True)
class CrossEntropy:
  """A head's loss. A person whom the logits lack makes it and its gradient NaN.

  Attributes:
    margin: For a cosine head, by how much the right person's cosine must lead.
  """

  margin: float = 0.0

  def __call__(self, outputs: Outputs, labels: Labels) -> jax.Array:
    _require_label_each(outputs, labels)
    is_right = jax.nn.one_hot(labels.person, outputs.logits.shape[1])
    logits = outputs.logits - COSINE_SCALE * self.margin * is_right
    losses = nn.logsumexp(logits, axis=1) - jnp.sum(is_right * logits, axis=1)
    return jnp.mean(losses) * jnp.where(is_right.any(axis=1).all(), 1, jnp.nan)


def _require_label_each(outputs: Outputs, labels: Labels) -> None:
  if not (isinstance(outputs, Outputs) and isinstance(labels, Labels)):
    raise WipidError(
      "The module must return `wipid_jax.Outputs(logits, embedding)`, and the labels "
      "must be `wipid_jax.Labels(person)`. For any others, give a loss of your own."
    )
  person, count = labels.person, len(outputs.logits)
  if getattr(person, "shape", None) != (count,) or person.dtype.kind not in "iu":
    raise WipidError(
      f"`Labels.person` must be a whole number for each of the {count} windows, but it "
      f"is {getattr(person, 'aval', 'no array')}."
    )
