"""Tells whether a user's own front end or encoder was edited, by tracing it.

Source text would not do: a notebook's classes have none, and a part may call others.
"""

import hashlib
import re

import flax
import jax
import numpy as np

from wipid_jax.base.version import __version__
from wipid_jax.batch import Batch
from wipid_jax.config import Config
from wipid_jax.data import Dataset
from wipid_jax.models import Model
from wipid_jax.models.model import abstract_batch

# Other releases may trace the same code to another program.
_RELEASES = f"jax {jax.__version__}, flax {flax.__version__}, wipid_jax {__version__}"


def checksum_own_parts(config: Config, dataset: Dataset) -> dict[str, str]:
  """A checksum of their program, under the releases that traced it. Empty for none."""
  if not config.own_parts():
    return {}
  model = Model.from_config(config, len(dataset.people))

  def compute(batch: Batch, key: jax.Array) -> object:
    network = model.network
    if not network:
      assert model.closed_form
      return model.closed_form.frontend(batch)
    x = network.input(network.stand_in_scaling(config.input, batch), batch)
    return network.forward(network.init(key, x), x, key)

  needs = model.needs(dataset.input_shape, has_csi=dataset.csi is not None)
  batch = abstract_batch(config.train.batch_size, dataset.input_shape, needs)
  program = jax.make_jaxpr(compute)(batch, jax.random.key(0))
  digest = hashlib.sha256(re.sub(r" at 0x\w+", "", str(program)).encode())
  for constant in program.consts:
    if jax.dtypes.issubdtype(constant.dtype, jax.dtypes.prng_key):
      constant = jax.random.key_data(constant)
    digest.update(np.asarray(constant).tobytes())
  return {_RELEASES: digest.hexdigest()[:16]}
