"""Shows how training goes: on standard error, and in a file for TensorBoard."""

import sys
from pathlib import Path

import tensorboardX
import tqdm

from wipid_jax.base import devices
from wipid_jax.training.history import History, Row
from wipid_jax.training.job import Job

TENSORBOARD = "tensorboard"


class Monitor:
  """A terminal gets a bar, and a log file a line for each epoch."""

  def __init__(
    self, job: Job, folder: Path | None, history: History, progress: bool
  ) -> None:
    """Writes no file without a `folder`. The epochs in `history` are done."""
    self._epochs = job.config.train.epochs
    self._is_shown = progress and devices.is_lead()
    self._bar = tqdm.tqdm(
      total=self._epochs * job.steps_per_epoch,
      initial=len(history) * job.steps_per_epoch,
      disable=None if self._is_shown else True,
      bar_format="training {percentage:3.0f}%|{bar:10}| {remaining} left{postfix}",
      smoothing=0.05,  # The first steps compile, which the time left must forget.
    )
    self._writer = None
    if folder and devices.is_lead():
      # Epochs after the last checkpoint are run again, and must not show twice.
      for stale in folder.glob(f"{TENSORBOARD}/events.out.tfevents.*"):
        stale.unlink()
      self._writer = tensorboardX.SummaryWriter(str(folder.resolve() / TENSORBOARD))
    for row in history:
      self._write(row)

  def advance(self, steps: int) -> None:
    self._bar.update(steps)

  def end_epoch(self, row: Row) -> None:
    line = f"epoch {row['epoch']}/{self._epochs}, loss {row['loss']:.3f}"
    for name in [n for n in ("validation_accuracy", "validation_loss") if n in row][:1]:
      line += f", {name.replace('_', ' ')} {row[name]:.3f}"
    self._bar.set_postfix_str(line, refresh=False)
    if self._is_shown and self._bar.disable:
      print(line, file=sys.stderr, flush=True)
    self._write(row)

  def _write(self, row: Row) -> None:
    if self._writer:
      for name in row.keys() - {"epoch", "seconds"}:
        self._writer.add_scalar(name, row[name], int(row["epoch"]))
      self._writer.flush()

  def close(self) -> None:
    self._bar.close()
    if self._writer:
      self._writer.close()
