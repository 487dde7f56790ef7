"""Shows how training goes: a progress bar, and a file for TensorBoard."""

import sys
from pathlib import Path

import tensorboardX
import tqdm

from wipid_jax.base import devices

Row = dict[str, float]


class Monitor:
  """Follows one training, from the epochs in `history` on."""

  def __init__(
    self,
    folder: Path | None,
    label: str | None,
    history: list[Row],
    epochs: int,
    steps_per_epoch: int,
  ) -> None:
    """Writes no file without a `folder`, and shows no bar without a `label`."""
    self._epochs = epochs
    self._bar = tqdm.tqdm(
      desc=label,
      total=epochs * steps_per_epoch,
      initial=len(history) * steps_per_epoch,
      disable=not (label and devices.is_lead()),
      mininterval=0.2 if sys.stderr.isatty() else 10,
      bar_format="{desc} {percentage:3.0f}%|{bar}| {remaining} left{postfix}",
      dynamic_ncols=True,
    )
    self._writer = None
    if folder and devices.is_lead():
      # Epochs after the last checkpoint are run again, and must not show twice.
      for stale in folder.glob("events.out.tfevents.*"):
        stale.unlink()
      self._writer = tensorboardX.SummaryWriter(str(folder.resolve()))
    for row in history:
      self.end_epoch(row)

  def advance(self, steps: int) -> None:
    self._bar.update(steps)

  def end_epoch(self, row: Row) -> None:
    self._bar.set_postfix_str(
      f"epoch {row['epoch']}/{self._epochs}, loss {row['loss']:.3f}, "
      f"validation accuracy {row['validation_accuracy']:.3f}",
      refresh=False,
    )
    if self._writer:
      for name in ("loss", "validation_loss", "validation_accuracy"):
        self._writer.add_scalar(name, row[name], int(row["epoch"]))
      self._writer.flush()

  def close(self) -> None:
    self._bar.close()
    if self._writer:
      self._writer.close()
