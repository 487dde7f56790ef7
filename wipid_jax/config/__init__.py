"""The settings of a run, the recipes that set them, and how they are resolved."""

from wipid_jax.config.own_parts import Own
from wipid_jax.config.settings import (
  ABOUT,
  BASELINE,
  DEFAULT_BAUD,
  DEFAULT_FALSE_ACCEPT_RATE,
  DEFAULT_WINDOW,
  STATISTICS,
  AugmentConfig,
  Config,
  InputConfig,
  ModelConfig,
  TrainConfig,
)
