"""The figures of each epoch of a training."""

from wipid_jax.base.table import Shown, Table
from wipid_jax.config import TrainConfig

Row = dict[str, float]
_ROWS_AT_EACH_END = 4


class History(Shown, list[Row]):
  """A dict for each epoch; none for a closed-form model.

  Its keys are `epoch`, the means of the step's metrics, such as `loss` and `accuracy`,
  `validation_loss`, `validation_accuracy` and `seconds`. A pretraining has no accuracy.
  """

  @property
  def best(self) -> Row:
    """The most accurate on validation data; of equals, the one with the lowest loss.

    Without validation data it is the last.
    """
    if "validation_loss" not in self[-1]:
      return self[-1]
    return max(
      self, key=lambda row: (row.get("validation_accuracy", 0), -row["validation_loss"])
    )

  def is_complete(self, settings: TrainConfig) -> bool:
    """Whether the epochs are done, or the patience has run out."""
    since_best = len(self) - self.best["epoch"] if self and settings.patience else 0
    return len(self) >= settings.epochs or 0 < settings.patience <= since_best

  @property
  def findings(self) -> Table:
    ends = _ROWS_AT_EACH_END
    shown = self if len(self) <= 2 * ends else [*self[:ends], *self[-ends:]]
    title = f"History: {len(shown)} of {len(self)} epochs"
    header = list(self[-1]) if self else []
    return Table("history", title, header, [[*map(row.get, header)] for row in shown])
