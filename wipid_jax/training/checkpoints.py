"""The resumable state, in Orbax. Importing Orbax is slow, so it waits for a folder."""

import json
import logging
import re
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from wipid_jax.base import devices
from wipid_jax.base.errors import WipidError, is_out_of_memory
from wipid_jax.models import variables
from wipid_jax.models.variables import Named, Variables
from wipid_jax.training.history import History

if TYPE_CHECKING:
  from wipid_jax.training.step import TrainState

CHECKPOINTS = "checkpoints"


class Checkpoint(NamedTuple):
  """A training between two epochs.

  Attributes:
    kept: The variables that the `best` and the `last` epoch offer as the model.
  """

  state: "TrainState"
  kept: dict[str, Variables]
  history: History

  @classmethod
  def first(cls, state: "TrainState") -> "Checkpoint":
    return cls(state, {"best": state.variables, "last": state.variables}, History())

  def arrays(self) -> dict[str, Any]:
    """The items that are stored."""
    state = self.state
    latest = {"weights": state.variables, "optimiser": state.optimiser_state}
    return {"state": latest | {"step": state.step}, "kept": self.kept}

  def restored(self, stored: "Stored") -> "Checkpoint":
    """With what was stored, on whatever devices there are now."""
    variables.require_places(stored.arrays, self.arrays(), str(stored.folder))
    found = variables.overlay(self.arrays(), devices.replicate(stored.arrays))
    weights, optimiser, step = (
      found["state"][n] for n in ("weights", "optimiser", "step")
    )
    state = self.state.replace(variables=weights, optimiser_state=optimiser, step=step)
    return Checkpoint(state, found["kept"], History(stored.history))


class Stored(NamedTuple):
  """A checkpoint as it was read. Before format 4 it lacks the fitted collections."""

  folder: Path
  arrays: Named
  history: History


class Checkpoints:
  """Keeps the newest epoch's in a run's folder, if there is one.

  Its items are saved as one, so no crash can leave them at odds. They are NumPy
  arrays, which plain Orbax restores on any number of devices.
  """

  def __init__(self, run_folder: Path | None) -> None:
    self._manager = None
    if run_folder:
      ocp, folder = _import_orbax(), run_folder.resolve() / CHECKPOINTS
      options = ocp.CheckpointManagerOptions(
        preservation_policy=ocp.checkpoint_managers.LatestN(1),
        cleanup_tmp_directories=True,
      )
      # Orbax finds the parts of its packed format by a glob, which brackets defeat.
      trees = ocp.StandardCheckpointHandler(use_ocdbt="[" not in str(folder))
      items = {"state": trees, "kept": trees, "history": ocp.JsonCheckpointHandler()}
      self._manager = ocp.CheckpointManager(
        folder, options=options, item_handlers=items
      )

  def save(self, checkpoint: Checkpoint) -> None:
    """Copies the arrays now, and writes them in the background."""
    epoch = len(checkpoint.history)
    if self._manager and self._manager.latest_step() != epoch:
      arguments = _import_orbax().args
      arrays = jax.device_get(checkpoint.arrays())
      items = {name: arguments.StandardSave(tree) for name, tree in arrays.items()}
      history = arguments.JsonSave(list(checkpoint.history))
      self._manager.save(epoch, args=arguments.Composite(history=history, **items))

  def close(self) -> None:
    """Waits until everything is on disk."""
    if self._manager:
      self._manager.close()


def find_newest(run_folder: Path) -> int:
  """The epoch of a run's newest checkpoint; 0 if it has none."""
  names = (path.name for path in run_folder.glob(f"{CHECKPOINTS}/*"))
  return max(map(int, filter(str.isdecimal, names)), default=0)


def read_newest(run_folder: Path | None) -> Stored | None:
  """Into the host's memory, so that only the files can be at fault."""
  if not (run_folder and find_newest(run_folder)):
    return None
  ocp, folder = _import_orbax(), run_folder / CHECKPOINTS / str(find_newest(run_folder))
  reader, is_format_1 = ocp.PyTreeCheckpointHandler(), (folder / "latest").exists()

  def read(item: str) -> Any:
    tree = reader.metadata(folder.resolve() / item).tree
    on_host = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), tree)
    return reader.restore(
      folder.resolve() / item, args=ocp.args.PyTreeRestore(None, on_host)
    )

  try:
    history = History(json.loads((folder / "history" / "metadata").read_bytes()))
    if is_format_1:
      return Stored(folder, _from_format_1(read("latest"), read("best")), history)
    items = {"state": read("state"), "kept": read("kept")}
  except Exception as error:  # TensorStore's failures arrive as a bare Exception.
    # It names a file that it cannot reach in other words than one that is damaged.
    if is_out_of_memory(error) or re.search(
      "PERMISSION|Permission|UNAVAILABLE|Input/output", str(error)
    ):
      raise
    raise WipidError(
      f"The checkpoint in {folder} is damaged ({str(error)[:200]}). "
      "Delete that folder to train from the start."
    ) from error
  return Stored(folder, variables.by_name(items), history)


def _from_format_1(latest: Variables, best: Variables) -> Named:
  """It held Adam's moments where the whole optimiser's state is now."""
  weights, count = latest["weights"], latest["adam"]["count"]
  optimiser = latest["adam"], (), {"count": count}
  state = {"weights": weights, "optimiser": optimiser, "step": count}
  named = variables.by_name({"state": state, "kept": {"best": best, "last": weights}})
  return {variables.move_old_layers(name): array for name, array in named.items()}


def _is_not_about_brackets(record: logging.LogRecord) -> bool:
  return "Skipping merge of OCDBT" not in record.getMessage()


def _import_orbax() -> ModuleType:
  """It adds a handler to the root logger, which would silence `logging.basicConfig`."""
  handlers = logging.root.handlers[:]
  import orbax.checkpoint

  logging.root.handlers[:] = handlers
  logging.getLogger("absl").addFilter(_is_not_about_brackets)
  return orbax.checkpoint
