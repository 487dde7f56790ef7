"""After FreeSense, by Table 4: PCA, wavelets, DTW."""

from ml_collections import ConfigDict

from wipid_jax.configs import wiwho


def get_config() -> ConfigDict:
  config = wiwho.get_config()
  config.input.frontend = "wavelets"
  return config
