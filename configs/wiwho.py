"""After WiWho, by Table 4: a band-pass filter, statistics, DTW.

    wipid train --data=DATA --workdir=RUN --config=wiwho

docs/results.md has its scores.
"""

from ml_collections import ConfigDict

from wipid_jax.config.recipes import base_config


def get_config() -> ConfigDict:
  config = base_config()
  config.input.frontend = "steps"
  config.input.smoothing = 1
  config.model.name = "dtw"
  return config
