"""`default` at a fraction of the cost, for a Raspberry Pi class device.

    wipid train --data=DATA --workdir=RUN --config=small

Its scores are not published. `wipid compare --recipe=small` measures them.
"""

from ml_collections import ConfigDict

from wipid_jax.configs import default


def get_config() -> ConfigDict:
  config = default.get_config()
  config.input.max_length = 25
  config.model.width = 32
  config.model.stages = 2
  config.model.stage_widths = (32, 48)
  config.train.epochs = 25
  return config
