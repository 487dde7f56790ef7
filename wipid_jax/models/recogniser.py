"""A whole model, from raw windows to outputs: transform, network, statistics.

Axes: B batch, A antennas, S subcarriers, T packets, C channels, F features.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn

from wipid_jax.config import Config, InputConfig, ModelConfig
from wipid_jax.models import classical, peers, transform
from wipid_jax.models.layers import channels_last, unit
from wipid_jax.models.outputs import Outputs
from wipid_jax.models.wipid import WiPID

# The network's `params` and `batch_stats`, and what is fitted in closed form:
# its input `scaling`, and the model of the window's `statistics`.
Variables = dict[str, Any]

_NETWORKS = {
  "wipid": WiPID,
  "transformer": peers.Transformer,
  "resnet": peers.ResNet18,
  "fasternet": peers.FasterNet,
  "densenet": peers.DenseNet,
}
_CLASSICAL = {
  "lda": (classical.mean_and_deviation, classical.linear_discriminant),
  "svm": (classical.mean_and_deviation, classical.support_vector_machine),
  "wipin": (classical.profile_statistics, classical.support_vector_machine),
}


@dataclasses.dataclass(frozen=True)
class Recogniser:
  """Holds settings only, so it can be a static argument of a jitted function."""

  input: InputConfig
  model: ModelConfig
  num_people: int

  @classmethod
  def of(cls, config: Config, num_people: int) -> "Recogniser":
    return cls(config.input, config.model, num_people)

  @property
  def statistics_share(self) -> float:
    return 1.0 if self.model.name in _CLASSICAL else self.model.statistics

  @property
  def openness(self) -> float:
    """How well its embedding parts strangers from a few people, from 0 to 1."""
    if self.model.name in _CLASSICAL:
      return 0.65 if self.model.name == "lda" else 0.0
    return float(self.model.statistics >= 0.5)

  @property
  def has_network(self) -> bool:
    return self.statistics_share < 1

  @property
  def network(self) -> nn.Module:
    return _NETWORKS[self.model.name](self.num_people, self.model)

  def network_input(self, variables: Variables, prepared: jax.Array) -> jax.Array:
    """Scales what `transform.prepare` returns, `[B, T, C]`, into `[B, 1, C, T]`."""
    return transform.project(variables["scaling"], prepared).swapaxes(1, 2)[:, None]

  def statistics(self, windows: jax.Array) -> jax.Array:
    """The features `[B, F]` of the model that needs no network."""
    if self.model.name in _CLASSICAL:
      summarise, _ = _CLASSICAL[self.model.name]
      return summarise(transform.prepare(self.input, windows))
    packets = channels_last(windows).astype(jnp.float32)
    if self.input.normalise_gain:
      packets = transform.normalise_gain(packets)
    return classical.robust_mean_and_deviation(packets)

  def apply(self, variables: Variables, windows: jax.Array) -> Outputs:
    """Outputs for raw amplitudes `[B, A, S, T]`. Pure."""
    share = self.statistics_share
    if share == 0:
      return self._apply_network(variables, windows)
    _, classify = _CLASSICAL.get(self.model.name, (None, classical.cosine_discriminant))
    direct = classify(variables["statistics"], self.statistics(windows))
    if share == 1:
      return direct
    learned = self._apply_network(variables, windows)
    # With these weights, a cosine of embeddings is the same blend as the logits.
    parts = (
      (1 - share) ** 0.5 * unit(learned.embedding),
      share**0.5 * unit(direct.embedding),
    )
    return learned._replace(
      logits=(1 - share) * learned.logits + share * direct.logits,
      embedding=jnp.concatenate(parts, axis=-1),
    )

  def _apply_network(self, variables: Variables, windows: jax.Array) -> Outputs:
    x = self.network_input(variables, transform.prepare(self.input, windows))
    weights = {name: variables.get(name, {}) for name in ("params", "batch_stats")}
    out: Any = self.network.apply(weights, x, train=False)
    if out.reconstruction is None or self.input.scaling == "pca":
      return out
    shape = (*windows.shape[:3], x.shape[-1])
    return out._replace(reconstruction=out.reconstruction.reshape(shape))
