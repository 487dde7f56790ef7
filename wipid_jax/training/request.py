"""Checks what is asked of a training, before any folder is made."""

import jax
import numpy as np

from wipid_jax.base import devices
from wipid_jax.base.errors import WipidError
from wipid_jax.batch import Labels, Needs, Outputs
from wipid_jax.config import Config, Own
from wipid_jax.config.resolving import Suggested, resolve
from wipid_jax.data import Dataset
from wipid_jax.models import Model, Variables
from wipid_jax.models.model import abstract_batch
from wipid_jax.training.objective import require_scalar


def prepare(dataset: Dataset, config: Config, seed: int) -> tuple[Config, Needs]:
  """The resolved settings, and what the model reads. It refuses what cannot train."""
  if not dataset.is_labelled:
    raise WipidError(
      f"{dataset.name} has no labels. Give it to `wipid pretrain`, or convert a folder "
      "that holds a folder for each person."
    )
  if len(dataset.people) < 2:
    raise WipidError(
      f"{dataset.name} holds one person only, {dataset.people[0]}. "
      "Training needs two or more: convert the folder that holds a folder for each."
    )
  config = resolve(config, len(dataset.people))
  model = Model.from_config(config, len(dataset.people))
  needs = check_settings(dataset, config, model, seed)
  if config.train.loss and not model.network:
    raise WipidError(
      "This model has no network, so no place for a loss. Use a recipe such as default."
    )
  if model.network and (config.train.loss or config.model.encoder):
    _, outputs = trace_network(dataset, config, needs)
    if config.train.loss:
      _check_loss(config.train.loss, outputs)
    # A recipe without an autoencoder says nothing of one that an encoder brings.
    is_open = isinstance(config.train.reconstruction_weight, Suggested)
    if config.model.encoder and outputs.reconstruction is not None and is_open:
      config = config.updated({"train.reconstruction_weight": 1.0})
  return config, needs


def check_settings(dataset: Dataset, config: Config, model: Model, seed: int) -> Needs:
  """What a training and a pretraining both need. It says what the model reads."""
  for key, part in config.settings().items():
    if isinstance(part, Own) and part.value is None:
      kind = key.split(".")[1]
      raise WipidError(
        f"The settings name the {kind} {part.name}, which a run does not store. Give "
        "it again, or give a `config=` that has it or does without."
      )
  if not 0 <= seed < 2**32:
    raise WipidError(f"`seed=` is {seed}. Use 0 to {2**32 - 1}.")
  if config.train.batch_size % devices.count():
    raise WipidError(
      f"A batch of {config.train.batch_size} does not divide among {devices.count()} "
      "devices. Set `config.train.batch_size=` to a multiple of that."
    )
  return model.needs(dataset.input_shape, has_csi=dataset.csi is not None)


def trace_network(
  dataset: Dataset, config: Config, needs: Needs
) -> tuple[Variables, Outputs]:
  """The shapes of a network's variables, and of its outputs for one batch."""
  network = Model.from_config(config, len(dataset.people)).network
  assert network
  batch = abstract_batch(config.train.batch_size, dataset.input_shape, needs)
  fitted = network.stand_in_scaling(config.input, batch)
  x = jax.eval_shape(network.input, fitted, batch)
  variables = fitted | jax.eval_shape(network.init, jax.random.key(0), x)
  return variables, jax.eval_shape(network.apply, variables, batch)[0]


def _check_loss(loss: Own, outputs: Outputs) -> None:
  label = jax.ShapeDtypeStruct(outputs.logits.shape[:1], np.int32)
  try:
    jax.eval_shape(
      lambda *given: require_scalar(loss(*given)), outputs, Labels(label, label, label)
    )
  except WipidError:
    raise
  except Exception as error:  # It is the user's own code, and may raise anything.
    raise WipidError(
      f"A loss maps `(outputs, labels)` to one number under jit, but this one raises "
      f"{error!r}."
    ) from error
