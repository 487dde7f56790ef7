"""Times `embed` on a million simulated windows, against the bare jitted function.

    python -m tools.benchmark_embed [--windows=1000000] [--recipe=default] [--logs]

It writes a stack of 2 GB to the temporary folder, and names it as often as needed. With
--logs it embeds a folder of Intel logs, each of one window of 3 x 30 x 500.
"""

import resource
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
from absl import app, flags

import wipid_jax
from tools.untrained import untrained
from wipid_jax.cli import runtime
from wipid_jax.data.simulate import simulate_log

WINDOWS = flags.DEFINE_integer("windows", 1_000_000, "How many to embed.")
RECIPE = flags.DEFINE_string("recipe", "default", "The model, with random weights.")
LOGS = flags.DEFINE_bool("logs", False, "Read Intel logs in place of stacks.")
SHAPE, PEOPLE, IN_A_STACK = (1, 52, 100), 81, 100_000


def bare_rate(identifier, windows, seconds=1):
  """Windows a second at the best batch size, on a batch that is on the device."""
  function = jax.jit(lambda v, x: identifier.apply(v, x)[:2])
  rates = {}
  for size in (8, 16, 32, 128) if LOGS.value else (16, 32, 64, 128, 256, 512):
    batch = jax.device_put(windows[:size])
    jax.block_until_ready(function(identifier.variables, batch))
    began, calls = time.perf_counter(), 0
    while time.perf_counter() - began < seconds:
      jax.block_until_ready([function(identifier.variables, batch) for _ in range(8)])
      calls += 8
    rates[size] = calls * size / (time.perf_counter() - began)
  print({size: round(rate) for size, rate in rates.items()})
  return max(rates.values())


def write_stacks(folder, windows):
  names = [Path(folder, f"{n}.npy") for n in range(-(-WINDOWS.value // IN_A_STACK))]
  with names[0].open("wb") as file:
    header = np.lib.format.header_data_from_array_1_0(windows)
    np.lib.format.write_array_header_1_0(file, header | {"shape": (IN_A_STACK, *SHAPE)})
    file.writelines([windows.tobytes()] * (IN_A_STACK // len(windows)))
  return names


def write_log(folder):
  names = [Path(folder, f"{n}.dat") for n in range(WINDOWS.value)]
  names[0].write_bytes(simulate_log(0, packets=500))
  return names


def main(_):
  runtime.start(training=False)
  shape = (162, 3, 30, 500) if LOGS.value else (1000, *SHAPE)
  windows = np.random.default_rng(0).uniform(5, 25, shape).astype(np.float32)
  dataset = wipid_jax.Dataset.from_arrays(windows, np.arange(len(windows)) % PEOPLE)
  identifier = untrained(wipid_jax.load_config(RECIPE.value), dataset)
  identifier.outputs(windows)  # The bare function is compiled before it is timed, too.
  with tempfile.TemporaryDirectory() as folder:
    names = write_log(folder) if LOGS.value else write_stacks(folder, windows)
    for name in names[1:]:
      name.hardlink_to(names[0])
    before = bare_rate(identifier, windows)
    written = wipid_jax.embed(identifier, names, Path(folder, "out.npz"))
    bare = (before + bare_rate(identifier, windows)) / 2
  rate = written.windows / written.seconds
  peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3  # Linux counts kB.
  print(
    f"{written.windows:,} windows: {rate:,.0f} a second, {rate / bare:.0%} of the bare "
    f"function's {bare:,.0f}. Peak memory {peak:,.0f} MB."
  )


if __name__ == "__main__":
  app.run(main)
