"""Table 5's FasterNet (T0) over time, trained as the paper trains WiPID.

    wipid train --data=DATA --workdir=RUN --config=fasternet

docs/results.md has its scores.
"""

from ml_collections import ConfigDict

from wipid_jax.configs import paper


def get_config() -> ConfigDict:
  config = paper.get_config()
  config.model.name = "fasternet"
  return config
