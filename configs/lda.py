"""The baseline of every report: shrinkage LDA on a window's mean and deviation."""

from ml_collections import ConfigDict

from wipid_jax.config import BASELINE
from wipid_jax.recipes import base_config


def get_config() -> ConfigDict:
  return base_config(BASELINE)
