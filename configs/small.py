"""`default` at a tenth of the cost or less, for a Raspberry Pi class device."""

from ml_collections import ConfigDict

from wipid_jax.configs import default


def get_config() -> ConfigDict:
  config = default.get_config()
  config.input.max_length = 25
  config.model.autoencoder = "none"
  config.model.width = 32
  config.model.stages = 2
  config.model.stage_widths = (32, 48)
  return config
