"""Train a model. The same command resumes an interrupted training.

Usage: wipid train --data=DATA --workdir=RUN [--config=NAME|FILE] [--config.KEY=VALUE]

Any setting of the config can be changed, as in --config.train.epochs=10.
"""

import shlex
import sys
from collections.abc import Sequence

from absl import flags

from wipid_jax.cli import runtime
from wipid_jax.config import ABOUT, Config, recipes
from wipid_jax.config.resolving import apply_typed
from wipid_jax.data import SPLIT_KINDS, Dataset, make_split

# The others are objects, which only a config file or Python can give.
_SETTINGS = {key: value for key, value in Config().flat().items() if value is not None}


def define(values: flags.FlagValues) -> None:
  flags.DEFINE_string(
    "data", None, "What `wipid convert` wrote.", required=True, flag_values=values
  )
  flags.DEFINE_string(
    "workdir", None, "The run's folder.", required=True, flag_values=values
  )
  flags.DEFINE_string(
    "config",
    None,
    f"A config file, or one of {', '.join(recipes.named_configs())}. "
    "Without it: default, or the config of --init_from.",
    flag_values=values,
  )
  flags.DEFINE_enum(
    "split",
    None,
    SPLIT_KINDS,
    "By default the hardest that the data allows.",
    flag_values=values,
  )
  flags.DEFINE_integer(
    "split_seed", 0, "Chooses the held-out recordings.", flag_values=values
  )
  flags.DEFINE_integer(
    "seed", 0, "For the weights and the batches.", flag_values=values
  )
  flags.DEFINE_string(
    "init_from", None, "A finished run to fine-tune.", flag_values=values
  )
  runtime.define(values)
  for key, value in _SETTINGS.items():
    name, about = f"config.{key}", ABOUT[key]
    if isinstance(value, bool):
      flags.DEFINE_bool(name, None, about, flag_values=values)
    else:
      flags.DEFINE_string(name, None, about, flag_values=values)


def _config(values: flags.FlagValues) -> Config:
  given = {key: values[f"config.{key}"] for key in _SETTINGS}
  settings = {
    key: recipes.parse_setting(key, str(flag.value))
    for key, flag in given.items()
    if flag.present
  }
  if values.init_from and not values.config:
    from wipid_jax.runs.folder import Run

    return apply_typed(Run.open(values.init_from).config, settings)
  return recipes.load_config(values.config or "default", settings)


def run(values: flags.FlagValues, paths: Sequence[str]) -> None:
  runtime.start(values)
  config, dataset = _config(values), Dataset.open(values.data)
  from wipid_jax.base import devices
  from wipid_jax.training.train import check_request, train

  check_request(dataset, config, values.seed)
  split = make_split(dataset, values.split, values.split_seed)
  if devices.is_lead():
    parts = split.train, split.validation, split.test
    sizes = "{} training, {} validation and {} test windows".format(
      *(len(dataset.windows(part)) for part in parts)
    )
    print(f"Split: {split.kind}, with {sizes}.\n{split.shows}", file=sys.stderr)
  identifier = train(
    dataset,
    values.workdir,
    config,
    split=split,
    seed=values.seed,
    init_from=values.init_from,
    progress=True,
  )
  if devices.is_lead():
    command = "evaluate" if split.test else "predict FILE"
    print(f"{values.workdir} holds a model of {len(identifier.people)} people.")
    again = [f"--config={values.config}"] if config.own_parts() else []
    print(
      f"Next: wipid {command} {shlex.join([f'--workdir={values.workdir}', *again])}"
    )
