"""The one place where a recipe's settings give way. A typed one never does."""

from typing import Any

from wipid_jax.config.settings import Config

_LARGEST_HOUSEHOLD = 5


def resolve(config: Config, people: int) -> Config:
  """The settings with which so many people are trained, and which their run stores."""
  resolved: dict[str, Any] = {}
  model, train, suggested = config.model, config.train, config.suggested_keys
  if not (config.own_parts() and (model.encoder or model.statistics < 1)):
    resolved["model.blend_own"] = False
  elif model.statistics and "model.statistics" not in suggested:
    resolved["model.blend_own"] = True
  elif not model.blend_own:
    resolved["model.statistics"] = 0.0
  is_static = config.input.frontend in ("amplitude", "phase")
  if not is_static and "augment.resample" in suggested:
    resolved["augment.resample"] = False
  # A recipe without an autoencoder says nothing of one that an encoder brings.
  if model.encoder and "train.reconstruction_weight" in suggested:
    resolved["train.reconstruction_weight"] = train.reconstruction_weight or 1.0
  if "train.household_margin" in suggested and "train.margin" not in suggested:
    resolved["train.household_margin"] = 0.0
  elif 0 < people <= _LARGEST_HOUSEHOLD:
    resolved["train.margin"] = max(train.margin, train.household_margin)
  return config.updated(resolved).suggesting(suggested)
