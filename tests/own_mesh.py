"""Uses the library under a caller's own mesh: python -m tests.own_mesh FOLDER."""

import sys
from pathlib import Path

import jax
import numpy as np
from jax.sharding import AxisType, PartitionSpec

import wipid_jax
from tests.runs import TINY, toy_dataset

if __name__ == "__main__":
  folder, dataset = Path(sys.argv[1]), toy_dataset()
  with jax.set_mesh(jax.make_mesh((2,), ("data",), (AxisType.Explicit,))):
    identifier = wipid_jax.train(dataset, folder / "run", TINY)
    evaluation = wipid_jax.evaluate(identifier, dataset)
    windows = dataset.cut(evaluation.windows.start).amplitude
    sharded = jax.device_put(windows, PartitionSpec("data"))
    np.savez(
      folder / "found.npz",
      windows=windows,
      evaluate=evaluation.outputs.embedding,
      outputs=identifier.outputs(windows, batch_size=4).embedding,
      apply=jax.jit(identifier.apply)(identifier.variables, sharded).embedding,
    )
