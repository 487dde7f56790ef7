"""A user's config file, with an encoder and a front end of their own."""

import jax.numpy as jnp
from flax import linen as nn

from wipid_jax.configs import default


class Mine(nn.Module):
  """With dropout, a collection of its own, a sown value, and a layer named head."""

  width: int = 12

  @nn.compact
  def __call__(self, x, *, train):
    steps = self.variable("counters", "steps", lambda: jnp.zeros((), jnp.int32))
    if train:
      steps.value += 1
    x = nn.BatchNorm(not train, momentum=0.5)(nn.Dense(self.width, name="head")(x))
    self.sow("notes", "size", jnp.abs(x).mean())
    return nn.Dropout(0.2, deterministic=not train)(nn.tanh(x)).mean(axis=1)


def timed(batch):
  """Logarithms, and the seconds since the window began."""
  count, _, _, length = batch.amplitude.shape
  x = jnp.log1p(batch.amplitude).reshape(count, -1, length).swapaxes(1, 2)
  return jnp.concatenate([x - x.mean(axis=2, keepdims=True), batch.time[..., None]], 2)


def get_config():
  config = default.get_config()
  config.model.encoder = Mine()
  config.input.frontend = timed
  config.train.epochs = 3
  config.train.learning_rate = 0.02
  return config
