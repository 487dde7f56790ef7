"""WiPIN as far as Table 4 describes it: Butterworth filter, statistics, SVM."""

from ml_collections import ConfigDict

from wipid_jax.recipes import base_config


def get_config() -> ConfigDict:
  config = base_config()
  config.input.smoothing = 1
  config.input.lowpass = 0.2
  config.model.name = "wipin"
  return config
