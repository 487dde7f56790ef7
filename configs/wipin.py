"""WiPIN as far as Table 4 describes it: Butterworth filter, statistics, SVM.

    wipid train --data=DATA --workdir=RUN --config=wipin

docs/results.md has its scores.
"""

from ml_collections import ConfigDict

from wipid_jax.config.recipes import base_config


def get_config() -> ConfigDict:
  config = base_config()
  config.input.smoothing = 1
  config.input.lowpass = 0.2
  config.model.name = "wipin"
  return config
