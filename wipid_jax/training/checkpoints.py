"""The resumable state, in Orbax. Importing Orbax is slow, so only training does."""

import logging
from pathlib import Path
from typing import Any

import jax

from wipid_jax import devices
from wipid_jax.errors import WipidError

_handlers = logging.root.handlers[:]
import orbax.checkpoint as ocp  # noqa: E402

# Orbax adds a handler to the root logger, which would silence `logging.basicConfig`.
logging.root.handlers[:] = _handlers


class Checkpoints:
  """One folder an epoch, holding `latest`, `best` and `history`. The newest is kept.

  The three are saved as one, so no crash can leave them at odds.
  """

  def __init__(self, folder: Path) -> None:
    self._folder = folder
    options = ocp.CheckpointManagerOptions(
      preservation_policy=ocp.checkpoint_managers.LatestN(1),
      cleanup_tmp_directories=True,
    )
    self._manager = ocp.CheckpointManager(folder.resolve(), options=options)

  def save(self, latest: Any, best: Any, history: list[dict[str, float]]) -> None:
    """Copies the arrays now, and writes them in the background."""
    items = ocp.args.Composite(
      latest=ocp.args.StandardSave(latest),
      best=ocp.args.StandardSave(best),
      history=ocp.args.JsonSave(history),
    )
    self._manager.save(len(history), args=items, force=True)

  def restore(self, latest: Any, best: Any) -> tuple[Any, Any, list] | None:
    """What was last saved, in trees like these, on whatever devices there are now."""
    epoch = self._manager.latest_step()
    if epoch is None:
      return None
    latest, best = jax.tree.map(
      lambda a: jax.ShapeDtypeStruct(a.shape, a.dtype, sharding=devices.everywhere()),
      (latest, best),
    )
    items = ocp.args.Composite(
      latest=ocp.args.StandardRestore(latest),
      best=ocp.args.StandardRestore(best),
      history=ocp.args.JsonRestore(),
    )
    try:
      found = self._manager.restore(epoch, args=items)
    except Exception as error:  # TensorStore's failures arrive as a bare Exception.
      raise WipidError(
        f"The checkpoint in {self._folder} is damaged ({str(error)[:200]}). "
        "Delete that folder to train from the start."
      ) from error
    return found["latest"], found["best"], found["history"]

  def close(self) -> None:
    """Waits until everything is on disk."""
    self._manager.close()
