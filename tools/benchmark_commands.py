"""Times whole commands on simulated data, and what they add to the bare steps.

    python -m tools.benchmark_commands [--parts=epoch,gallery,growth,paper]

`growth` writes 11 GB to the temporary folder. `paper` is the paper's whole run, and
is meant for a GPU.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from absl import app, flags

import wipid_jax
from tools import timing, untrained
from wipid_jax.cli import runtime
from wipid_jax.data import Segment
from wipid_jax.runs.folder import Run
from wipid_jax.training import drawing, loop, validating
from wipid_jax.training.job import Job

PARTS = flags.DEFINE_list("parts", "epoch,gallery", "What to measure.")
DTYPE = flags.DEFINE_enum("dtype", "float32", ["float32", "bfloat16"], "For training.")
TINY = {"model.autoencoder": "none", "model.width": 4, "model.stages": 0}


def write_dataset(folder, train, validation, people=50):
  """Windows of 3 x 30 x 500 noise, each its own recording, and 50 more to test on."""
  parts = ["train"] * train + ["validation"] * validation + ["test"] * people
  folder.mkdir()
  shape = (500 * len(parts), 3, 30)
  amplitude = np.lib.format.open_memmap(
    folder / "amplitude.npy", "w+", np.float32, shape
  )
  noise = np.random.default_rng(0).random((1000, 3, 30), np.float32) + 1
  segments = []
  for index, part in enumerate(parts):
    amplitude[500 * index :][:500] = noise[index % 499 :][:500]
    labels = str(index % people), "", str(index)
    segments.append(Segment(500 * index, 500 * index + 500, *labels, part=part))
  amplitude.flush()
  np.save(folder / "time.npy", clock := np.zeros(len(amplitude)))
  wipid_jax.Dataset(amplitude, clock, tuple(segments), 500).write_manifest(folder)
  return folder


def train(data, settings):
  """Runs `wipid train`. Returns the run, its seconds and its peak own memory in GB."""
  run = data.with_name(f"{data.name}-run")
  settings = {"model.dtype": DTYPE.value} | settings
  command = ["train", f"--data={data}", f"--workdir={run}", "--config=paper"]
  command += [f"--config.{key}={value}" for key, value in settings.items()]
  began, peak = time.perf_counter(), 0
  process = psutil.Popen(
    [sys.executable, "-m", "wipid_jax", *command], stdout=sys.stderr
  )
  while process.poll() is None:
    memory = process.memory_info()
    peak = max(peak, memory.rss - memory.shared)  # Mapped files are the kernel's cache.
    time.sleep(0.1)
  if process.returncode:
    sys.exit("Training failed.")
  return Run.open(run), time.perf_counter() - began, peak / 1e9


def epoch_seconds(run):
  """The mean epoch after the first, which compiles."""
  return np.mean(np.diff([row["seconds"] for row in run.history()]))


def bare_epoch(run):
  """A call that takes an epoch's jitted steps, on batches that are already staged."""
  job = Job.plan(run.open_dataset(), run.config, run.split, run.seed)
  staged, state = list(drawing.divide_epoch(job, 0, job.steps_per_epoch)), job.start()

  def epoch():
    nonlocal state
    for draws in staged:
      state, _ = loop.take_steps(False, state, job.feeder.feed, draws)
    validating.validate(job, state.variables)

  return epoch


def median_seconds(call, rounds):
  return timing.in_turns({"": call}, rounds)[""].median


def epoch(folder, run):
  whole, bare = epoch_seconds(run), median_seconds(bare_epoch(run), 3)
  return f"An epoch: {whole:.2f} s; bare steps: {bare:.2f} s ({whole / bare - 1:+.1%})"


def gallery(folder, run):
  identifier, size = wipid_jax.load(run.folder), 10_000
  names = tuple(map(str, range(size)))
  many = untrained.random_gallery(identifier.hash, names, identifier.gallery.width)
  matcher, centroids = identifier.matcher(many), many.centroids
  seconds = median_seconds(lambda: matcher.answer(centroids[:1]), 200)
  return f"An answer from a gallery of {size:,}: {seconds * 1e3:.1f} ms"


def growth(folder):
  lines = []
  for scale in (1, 10):
    data = write_dataset(folder / f"x{scale}", 4250 * scale, 1150 * scale)
    run, _, peak = train(data, TINY | {"train.epochs": 3})
    lines.append(
      f"{5400 * scale:,} windows: {epoch_seconds(run):.1f} s an epoch, {peak:.2f} GB"
    )
  return "\n".join(lines)


def paper(folder):
  run, seconds, _ = train(write_dataset(folder / "paper", 4249, 1145), {})
  return f"The paper's run: {seconds:.0f} s, and {epoch_seconds(run):.2f} s an epoch"


def main(_):
  runtime.start()
  with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    run = None
    for part in PARTS.value:
      if part in ("growth", "paper"):
        print({"growth": growth, "paper": paper}[part](folder), flush=True)
        continue
      run = (
        run or train(write_dataset(folder / "small", 384, 96), {"train.epochs": 6})[0]
      )
      print(
        {"epoch": epoch, "gallery": gallery}[part](folder, run),
        flush=True,
      )


if __name__ == "__main__":
  app.run(main)
