"""Table 5's ResNet-18 over time, trained as the paper trains WiPID.

    wipid train --data=DATA --workdir=RUN --config=resnet

docs/results.md has its scores.
"""

from ml_collections import ConfigDict

from wipid_jax.configs import paper


def get_config() -> ConfigDict:
  config = paper.get_config()
  config.model.name = "resnet"
  return config
