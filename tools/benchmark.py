"""Times the paper's network against its PyTorch twin, on the CPU or a GPU.

    python -m tools.benchmark [--dtype=bfloat16] [--nocompile] [--own_loop] [--notune]

The contenders take turns in one run, warm, on 3 x 30 x 500 random windows of 50
people. Ours is the code that `wipid train` and `wipid evaluate` run, so it also
cuts, smooths and scales its windows; PyTorch is handed them ready, as is `WiPID` in a
plain Optax loop. In bfloat16 PyTorch runs under autocast.
"""

import dataclasses
import itertools
import tempfile
from pathlib import Path

import jax
import numpy as np
import optax
import torch
from absl import app, flags, logging

from tools import timing, torch_twin, untrained
from wipid_jax import (
  Dataset,
  WiPID,
  create_train_state,
  load_config,
  train_step,
  tune_memory,
)
from wipid_jax.base import devices
from wipid_jax.batch import Labels
from wipid_jax.config import ModelConfig
from wipid_jax.models.model import compute_outputs
from wipid_jax.training import drawing, loop

DTYPE = flags.DEFINE_enum("dtype", "float32", ["float32", "bfloat16"], "For both.")
COMPILE = flags.DEFINE_bool("compile", True, "Also time torch.compile.")
TUNE = flags.DEFINE_bool("tune", True, "Call tune_memory, which helps PyTorch too.")
OWN_LOOP = flags.DEFINE_bool("own_loop", False, "Also time WiPID in a plain loop.")
ROUNDS = flags.DEFINE_integer("rounds", 5, "Turns that each contender takes.")

PEOPLE, BATCH, SHAPE = 50, 32, (3, 30, 500)
WINDOW_GFLOP = 1.11


class Ours:
  """The library's own steps on resident data."""

  def __init__(self, windows, person, steps):
    settings = {"model.dtype": DTYPE.value, "train.epoch_windows": steps * BATCH}
    dataset = Dataset.from_arrays(windows, person)
    self.job = untrained.plan_on_all(load_config("paper", settings), dataset)
    self.job = dataclasses.replace(self.job, people=PEOPLE)
    self.state, self.steps = self.job.start(), steps
    assert self.job.steps_per_epoch == steps, "An epoch must be just these steps."
    self.variables = self.state.variables
    self.initial = jax.device_get(
      {n: self.variables[n] for n in ("params", "batch_stats")}
    )
    self.window = jax.device_put(windows[:1])
    self.network = jax.jit(lambda v, x: WiPID(PEOPLE).apply(v, x, train=False).logits)
    self.weights = jax.device_put(self.initial)

  def train(self):
    calls = self.steps if devices.on_cpu() else 1
    for draws in drawing.divide_epoch(self.job, 0, calls):
      self.state, metrics = loop.take_steps(
        False, self.state, self.job.feeder.feed, draws
      )
    jax.block_until_ready(metrics)

  def evaluate(self):
    job = self.job
    job.feeder.map(compute_outputs, job.train.start, job.model, self.variables)

  def one_window(self):
    np.asarray(self.network(self.weights, self.window))


class OwnLoop:
  """`WiPID` under `train_step`, in a user's own loop."""

  def __init__(self, ours, windows, person, steps):
    model = WiPID(PEOPLE, ModelConfig(dtype=DTYPE.value))
    self.batch = jax.device_put((windows[:BATCH], Labels(person[:BATCH])))
    key, self.steps = jax.random.key(0), steps
    self.state = create_train_state(model, key, windows, optax.adam(1e-3))

  def train(self):
    for _ in range(self.steps):
      self.state, _ = train_step(self.state, *self.batch)
    jax.block_until_ready(self.state)


class Peer:
  """The twin, with fused Adam, on data that is already on the device."""

  def __init__(self, ours, windows, person, steps, mode):
    self.device = "cpu" if devices.on_cpu() else "cuda"
    self.twin = torch_twin.twin_of(ours.initial, 90).to(self.device)
    self.forward = self.twin if mode == "eager" else torch.compile(self.twin, mode=mode)
    self.adam = torch.optim.Adam(self.twin.parameters(), 1e-3, fused=True)
    self.windows, self.person = (
      torch.tensor(a).to(self.device) for a in (windows, person)
    )
    self.steps, self.weight = steps, ours.job.model.reconstruction_weight

  def _precision(self):
    return torch.autocast(self.device, torch.bfloat16, DTYPE.value == "bfloat16")

  def train(self):
    self.twin.train()
    batches = zip(self.windows.split(BATCH), self.person.split(BATCH), strict=True)
    for x, person in itertools.islice(itertools.cycle(batches), self.steps):
      self.adam.zero_grad()
      with self._precision():
        loss = torch_twin.loss(self.forward(x), x, person, self.weight)
      loss.backward()
      self.adam.step()
    loss.item()

  def evaluate(self):
    self.twin.eval()
    with torch.inference_mode(), self._precision():
      batches = self.windows.split(BATCH if self.device == "cpu" else 128)
      torch.cat([self.forward(x)[0].clone() for x in batches]).cpu()


def onnx_runtime(twin, window):
  """A call of the twin on one window, in ONNX Runtime."""
  import onnxruntime

  options = onnxruntime.SessionOptions()
  # Spinning threads would take the cores from whoever's turn comes next.
  options.add_session_config_entry("session.force_spinning_stop", "1")
  with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "twin.onnx"
    torch.onnx.export(twin.eval(), (torch.tensor(window),), path, verbose=False)
    session = onnxruntime.InferenceSession(path, options)
  inputs, logits = {session.get_inputs()[0].name: window}, session.get_outputs()[0].name
  return lambda: session.run([logits], inputs)


def matmul_rate():
  """GFLOP/s of one large product, the ceiling for everything else."""
  size = 2048 if devices.on_cpu() else 8192
  matrix = jax.random.normal(jax.random.key(0), (size, size), DTYPE.value)
  product = jax.jit(lambda m: m @ m)
  times = timing.in_turns({"product": lambda: product(matrix).block_until_ready()}, 9)
  return 2e-9 * size**3 / times["product"].median


def report(work, contenders, units, gflop, ceiling, rounds):
  """Prints a table row for each contender; a call of one does `units` of `work`."""
  times = timing.in_turns(contenders, rounds)
  for name, own in times.items():
    seconds, ratio = own.median / units, own.median / times["ours"].median
    print(
      f"| {work} | {name} | {seconds * 1e3:.2f} | {ratio:.2f}x "
      f"| {gflop / seconds / ceiling:.0%} | {max(own.first - own.median, 0):.1f} |",
      flush=True,
    )


def main(_):
  logging.set_verbosity(logging.WARNING)  # The ONNX exporter narrates its work.
  if TUNE.value:
    tune_memory()
  cpu = devices.on_cpu()
  # JAX multiplies float32 as TF32 on a GPU, so the peer may too.
  torch.set_float32_matmul_precision("highest" if cpu else "high")
  torch.backends.cudnn.benchmark = True
  count, steps = (128, 4) if cpu else (1024, 128)
  windows = np.random.default_rng(0).random((count, *SHAPE), np.float32)
  person = np.arange(count) % PEOPLE
  ceiling = matmul_rate()
  print(
    f"{jax.devices()[0].device_kind}, {DTYPE.value}, jax {jax.__version__}, "
    f"torch {torch.__version__}; matrix products reach {ceiling:,.0f} GFLOP/s\n\n"
    "| Work | Contender | ms | Ours is faster by | Of that rate | Compiling, s |\n"
    "|---|---|---|---|---|---|"
  )
  modes = {"PyTorch eager": "eager"}
  if COMPILE.value:
    modes["torch.compile"] = "default" if cpu else "reduce-overhead"
  if not (cpu or torch.cuda.is_available()):
    modes = {}
    print("| | PyTorch cannot use this device | | | | |")
  ours = Ours(windows, person, steps)
  peers = {
    name: Peer(ours, windows, person, steps, mode) for name, mode in modes.items()
  }
  everyone, rest = {"ours": ours} | peers, (ceiling, ROUNDS.value)
  trainers = {name: each.train for name, each in everyone.items()}
  if OWN_LOOP.value:
    trainers["Our network in your loop"] = OwnLoop(ours, windows, person, steps).train
  report("Training step, batch 32", trainers, steps, 3 * BATCH * WINDOW_GFLOP, *rest)
  evaluators = {name: each.evaluate for name, each in everyone.items()}
  report(
    "Evaluation, 32 windows", evaluators, count / BATCH, BATCH * WINDOW_GFLOP, *rest
  )
  if cpu and DTYPE.value == "float32":
    session = onnx_runtime(peers["PyTorch eager"].twin, windows[:1])
    single = {"ours": ours.one_window, "ONNX Runtime": session}
    report("One window", single, 1, WINDOW_GFLOP, ceiling, 40 * ROUNDS.value)


if __name__ == "__main__":
  app.run(main)
