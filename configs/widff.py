"""WiDFF-ID as far as Table 4 describes it: Butterworth filter, PCA, DenseNet.

    wipid train --data=DATA --workdir=RUN --config=widff

docs/results.md has its scores.
"""

from ml_collections import ConfigDict

from wipid_jax.configs import paper


def get_config() -> ConfigDict:
  config = paper.get_config()
  config.input.smoothing = 1
  config.input.lowpass = 0.2
  config.input.scaling = "pca"
  config.model.name = "densenet"
  return config
