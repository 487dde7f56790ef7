"""Train the paper's autoencoder alone, on data with or without labels.

Usage: wipid pretrain --data=DATA --workdir=RUN [--config=paper] [--config.KEY=VALUE]

The same command resumes it. `wipid train --init_from=RUN` starts a classifier from it.
"""

from wipid_jax.base.storage import as_path
from wipid_jax.cli import common, train
from wipid_jax.cli.flags import Flags


def define(values: Flags) -> None:
  train.define_training(values, "paper")


def run(values: Flags) -> None:
  arguments = train.read_arguments(values, values.resume_from, "paper")
  from wipid_jax.base import devices
  from wipid_jax.evaluation.report.figures import plot_reconstruction
  from wipid_jax.runs.train import pretrain

  pretrained, dataset = pretrain(**arguments), arguments["dataset"]
  if not devices.is_lead():
    return
  split, best = pretrained.record.run.split, pretrained.history.best
  shown = dataset.cut(dataset.windows(split.validation or split.train).start[:1])
  path = as_path(values.workdir) / "reconstruction.png"
  common.save_plot(plot_reconstruction(pretrained, shown), str(path))
  part, key = (
    ("validation", "validation_loss") if split.validation else ("training", "loss")
  )
  print(f"{values.workdir} holds an autoencoder. Its {part} error is {best[key]:.2g}.")
  start = common.as_typed([f"--init_from={values.workdir}"])
  print(f"Next: wipid train --data=DATA --workdir=RUN {start}")
