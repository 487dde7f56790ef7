"""The baseline of every report: shrinkage LDA on a window's mean and deviation.

    wipid train --data=DATA --workdir=RUN --config=lda

docs/results.md has its scores.
"""

from ml_collections import ConfigDict

from wipid_jax.config import BASELINE
from wipid_jax.config.recipes import base_config


def get_config() -> ConfigDict:
  return base_config(BASELINE.settings())
