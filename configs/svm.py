"""An RBF support vector machine on the features of `lda`.

    wipid train --data=DATA --workdir=RUN --config=svm

docs/results.md has its scores.
"""

from ml_collections import ConfigDict

from wipid_jax.configs import lda


def get_config() -> ConfigDict:
  config = lda.get_config()
  config.model.name = "svm"
  return config
