"""The paper's recipe with every augmentation, as small as it can be."""

from wipid_jax.configs import paper


def get_config():
  config = paper.get_config()
  config.augment.update(crop=True, resample=True, offset=0.1)
  config.model.autoencoder_widths = (8, 8)
  config.model.width = 8
  config.model.stages = 1
  config.model.stage_widths = (8,)
  config.train.epochs = 6
  config.train.batch_size = 8
  config.train.learning_rate = 0.01
  return config
