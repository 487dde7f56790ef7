"""After FreeSense, by Table 4: PCA, wavelets, DTW.

    wipid train --data=DATA --workdir=RUN --config=freesense

docs/results.md has its scores.
"""

from ml_collections import ConfigDict

from wipid_jax.configs import wiwho


def get_config() -> ConfigDict:
  config = wiwho.get_config()
  config.input.frontend = "wavelets"
  return config
