"""WiPID with what real captures need. docs/recipes.md gives each addition's effect."""

from ml_collections import ConfigDict

from wipid_jax.recipes import base_config


def get_config() -> ConfigDict:
  config = base_config()
  config.input.normalise_gain = True
  config.input.smoothing = 1
  config.input.max_length = 50
  config.input.scaling = "whiten"
  config.model.autoencoder = "residual"
  config.model.autoencoder_widths = (64, 128)
  config.model.width = 64
  config.model.stage_widths = (96, 128, 192)
  config.model.head = "cosine"
  config.model.statistics = 0.75
  config.augment.crop = True
  config.augment.resample = True
  config.augment.offset = 0.1
  config.train.epochs = 25
  config.train.epoch_windows = 800
  config.train.learning_rate = 3e-3
  config.train.schedule = "cosine"
  config.train.weight_decay = 0.05
  config.train.margin = 0.25
  config.train.reconstruction_weight = 0.0
  config.train.keep = "last"
  config.calibration.folds = 4
  return config
