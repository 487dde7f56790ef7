"""After FreeSense, by Table 4: PCA, wavelets, DTW."""

from ml_collections import ConfigDict

from wipid_jax.recipes import base_config


def get_config() -> ConfigDict:
  config = base_config()
  config.input.frontend = "wavelets"
  config.input.smoothing = 1
  config.model.name = "dtw"
  return config
