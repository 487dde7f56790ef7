"""After NeuralWave, by Table 4: PCA and a CNN, trained as the paper trains WiPID.

    wipid train --data=DATA --workdir=RUN --config=neuralwave

docs/results.md has its scores.
"""

from ml_collections import ConfigDict

from wipid_jax.configs import paper


def get_config() -> ConfigDict:
  config = paper.get_config()
  config.input.frontend = "denoised"
  config.input.smoothing = 1
  config.input.scaling = "standard"
  config.model.name = "cnn"
  return config
