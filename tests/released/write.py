"""Writes what a release stores, from simulated data, for later releases to open.

Run it with that release installed: python -m tests.released.write tests/released/2
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import wipid_jax
from tests import own
from wipid_jax.cli import main
from wipid_jax.data.simulate import simulate_log

WINDOW = 50
NARROW = {"model.width": 4, "model.stages": 1, "model.stage_widths": (4,)}
TINY = NARROW | {"model.autoencoder_widths": (4, 4), "train.batch_size": 8}
BLEND = TINY | {"model.embedding_width": 8, "train.epoch_windows": 0, "train.epochs": 4}
# Each run's data, recipe and settings.
RUNS = {
  "blend": ("three", "default", BLEND),
  "network": ("three", "paper", TINY | {"train.epochs": 2}),
  "lda": ("eight.npz", "lda", {}),
  "svm": ("three", "svm", {}),
}


def amplitude(person, recording, packets=3 * WINDOW):
  """A few channels of a simulated log, `[P, 2, 6]`."""
  with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "log.dat")
    path.write_bytes(simulate_log(person, recording=recording, packets=packets))
    return wipid_jax.read_capture(path).amplitude[:, :2, ::5].round()


def capture(person, recording):
  return wipid_jax.Capture.from_array(amplitude(person, recording))


def write_datasets(folder):
  for name, people in {"three": 3, "eight.npz": 8}.items():
    with tempfile.TemporaryDirectory() as logs:
      for person, recording in np.ndindex(people, 8):
        Path(logs, f"p{person}").mkdir(exist_ok=True)
        np.save(f"{logs}/p{person}/{recording}.npy", amplitude(person, recording))
      flags = [f"--out={folder / name}", f"--window={WINDOW}", "--axes=T,A,S"]
      assert main.run(["convert", logs, *flags]) == 0


def write_runs(folder):
  values = {}
  for name, (data, recipe, settings) in RUNS.items():
    dataset = wipid_jax.Dataset.open(folder / data)
    config = wipid_jax.load_config(recipe, settings)
    identifier = wipid_jax.train(dataset, folder / name, config)
    windows = identifier.windows(capture(0, 20))
    out = identifier.apply(identifier.variables, windows)
    values |= {f"{name} logits": out.logits, f"{name} embedding": out.embedding}
    values[f"{name} centroids"] = identifier.gallery.centroids
    values[f"{name} accuracy"] = wipid_jax.evaluate(folder / name).to_json()["accuracy"]
    for person, spelling in enumerate(("Ada", "ada", "Bo"), 10):
      captures = [identifier.windows(capture(person, n)) for n in range(5)]
      gallery = identifier.enroll(folder / f"{name}.gallery", spelling, captures)
    values[f"{name} gallery"] = gallery.centroids
    for leftover in ("checkpoints", "tensorboard"):
      shutil.rmtree(folder / name / leftover, ignore_errors=True)
  np.savez(folder / "values.npz", **values)


def write_gallery_without_a_run(folder):
  """The first release had none."""
  for person, name in {10: "Ada", 12: "Bo", None: None}.items():
    captures = [capture(person, n) for n in range(5)]
    wipid_jax.enroll(folder / "alone.gallery", name, captures, window=WINDOW)


def write_other_runs(folder):
  """From the third release on: own parts, a pretraining, and a network of eight."""
  three, eight = (wipid_jax.Dataset.open(folder / n) for n in ("three", "eight.npz"))
  paper = wipid_jax.load_config(*RUNS["network"][1:])
  runs = {
    "own": wipid_jax.train(three, folder / "own", own.__file__),
    "eight": wipid_jax.train(eight, folder / "eight", paper),
  }
  values = {n: run.embed(run.windows(capture(0, 20))) for n, run in runs.items()}
  pretrained = wipid_jax.pretrain(three, folder / "pretrained", paper)
  values["pretrained"] = pretrained.reconstruct(three.arrays()[0][:2])[1]
  np.savez(folder / "other_values.npz", **values)
  for name in values:
    for leftover in ("checkpoints", "tensorboard"):
      shutil.rmtree(folder / name / leftover)


def write_half_trained(folder):
  """`blend` again, stopped after its first checkpoint."""

  def stop(row, state):
    if row["epoch"] == 2:
      raise SystemExit

  dataset, config = (
    wipid_jax.Dataset.open(folder / "three"),
    wipid_jax.load(folder / "blend").config,
  )
  try:
    wipid_jax.train(dataset, folder / "half", config, on_epoch=stop)
  except SystemExit:
    shutil.rmtree(folder / "half" / "tensorboard")


if __name__ == "__main__":
  with tempfile.TemporaryDirectory() as name:
    write_datasets(Path(name))
    write_runs(Path(name))
    write_gallery_without_a_run(Path(name))
    write_other_runs(Path(name))
    write_half_trained(Path(name))
    shutil.make_archive(sys.argv[1], "xztar", name)
