"""Train a model. The same command resumes an interrupted training.

Usage: wipid train --data=DATA --workdir=RUN [--config=NAME|FILE] [--config.KEY=VALUE]

Any setting of the config can be changed, as in --config.train.epochs=10.
"""

from typing import Any

from wipid_jax.base.wording import counted
from wipid_jax.cli import common, runtime
from wipid_jax.cli.flags import Flags
from wipid_jax.config import ABOUT, Config, recipes
from wipid_jax.data import SPLIT_KINDS, Dataset, make_split

# The others are objects, which only a config file or Python can give.
_SETTINGS = {key: value for key, value in Config().flat().items() if value is not None}


def define(values: Flags) -> None:
  define_training(values, "default, or the config of the run that it starts from")
  about = "A finished run or a pretraining to start from. Only its head is not kept."
  values.add_text("init_from", about)


def define_training(values: Flags, usual_config: str) -> None:
  """The flags that `wipid pretrain` has too."""
  values.add_text("data", "The dataset that `wipid convert` wrote.", required=True)
  about = "The folder for the run. Give the same one again to resume."
  values.add_text("workdir", about, required=True)
  about = f"A config file, or one of {', '.join(recipes.named_configs())}."
  about += f" Without this flag it is {usual_config}."
  values.add_text("config", about)
  about = "What is held out for testing. By default it is the data's own split, or else"
  about += " the first of session, recording and time that the data allows."
  values.add_choice("split", about, SPLIT_KINDS)
  values.add_integer("split_seed", "The seed that chooses the held-out recordings.", 0)
  about = "Hold out a validation part. With --novalidation everything but the test"
  about += " part trains, and the last epoch's weights are kept."
  values.add_switch("validation", about, True)
  about = "The folder of another run, finished or not. Training goes on from its"
  about += " newest checkpoint, with its config, split and seed unless you give others."
  values.add_text("resume_from", about)
  about = "The seed for the weights, the batches and the augmentation, not the split."
  values.add_integer("seed", about, 0)
  runtime.define(values)
  for key, value in _SETTINGS.items():
    name, about = f"config.{key}", ABOUT[key]
    if isinstance(value, bool):
      values.add_switch(name, about, None)
    else:
      values.add_text(name, about)


def read_arguments(
  values: Flags, start: str | None, usual_config: str
) -> dict[str, Any]:
  """Those of `train` or `pretrain`, with the config of any run to `start` from."""
  runtime.start(values)
  from wipid_jax.runs.parents import find_config

  inherited = None if values.config else find_config(start)
  config = inherited or recipes.load_config(values.config or usual_config)
  given = {key: values[f"config.{key}"] for key in _SETTINGS}
  typed = {
    key: recipes.parse_setting(key, str(flag.value))
    for key, flag in given.items()
    if flag.present
  }
  dataset, split = Dataset.open(values.data), None
  if any(values[name].present for name in ("split", "split_seed", "validation")):
    kind, seed = values.split, values.split_seed
    split = make_split(dataset, kind, seed, validation=values.validation)
  return {
    "dataset": dataset,
    "workdir": values.workdir,
    "config": config.updated(typed),
    "split": split,
    "seed": values.seed if values["seed"].present else None,
    "resume_from": values.resume_from,
    "progress": True,
  }


def run(values: Flags) -> None:
  arguments = read_arguments(values, values.resume_from or values.init_from, "default")
  from wipid_jax.base import devices
  from wipid_jax.runs.train import train

  identifier = train(**arguments, init_from=values.init_from)
  if devices.is_lead():
    epochs, people = len(identifier.history), len(identifier.people)
    after = f", trained for {counted(epochs, 'epoch')}" if epochs else ""
    print(f"{values.workdir} holds a model of {people} people{after}.")
    command = "evaluate" if identifier.record.run.split.test else "predict FILE"
    again = [f"--config={values.config}"] if identifier.config.own_parts() else []
    flags = common.as_typed([f"--workdir={values.workdir}", *again])
    print(f"Next: wipid {command} {flags}")
