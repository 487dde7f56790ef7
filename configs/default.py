"""One stage of WiPID, with what real captures need. docs/recipes.md explains each.

    wipid train --data=DATA --workdir=RUN --config=default

docs/results.md has its scores.
"""

from ml_collections import ConfigDict

from wipid_jax.config.recipes import base_config

# These give way to a household, or to parts and settings of the user's own.
SUGGESTED = {
  "model.statistics": 0.75,
  "augment.resample": True,
  "train.margin": 0.25,
  "train.household_margin": 0.7,
  "train.reconstruction_weight": 0.0,
}


def get_config() -> ConfigDict:
  config = base_config(SUGGESTED)
  config.input.normalise_gain = True
  config.input.smoothing = 1
  config.input.max_length = 50
  config.input.scaling = "whiten"
  config.model.autoencoder = "none"
  config.model.autoencoder_widths = (64, 128)  # For one that is switched on.
  config.model.width = 64
  config.model.stages = 1
  config.model.stage_widths = (96, 128, 192)
  config.model.head = "cosine"
  config.augment.crop = True
  config.train.epochs = 50
  config.train.epoch_windows = 800
  config.train.learning_rate = 3e-3
  config.train.schedule = "cosine"
  config.train.keep = "last"
  return config
