"""Table 5's Transformer, trained as the paper trains WiPID.

    wipid train --data=DATA --workdir=RUN --config=transformer

docs/results.md has its scores.
"""

from ml_collections import ConfigDict

from wipid_jax.configs import paper


def get_config() -> ConfigDict:
  config = paper.get_config()
  config.model.name = "transformer"
  return config
