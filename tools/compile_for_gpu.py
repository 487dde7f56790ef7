"""Compiles every recipe for an NVIDIA H100, on a computer that has no GPU.

    make compile-for-gpu
    make compile-for-gpu ARGUMENTS='--recipes=paper --dtypes=float32'

It takes the training step, the evaluation and the export of each. Nothing runs, so this
shows that a program compiles, and never how fast it is or what it computes.
"""

import re
import tempfile
from pathlib import Path

import jax
import numpy as np
from absl import app, flags
from jax.experimental import topologies

import wipid_jax
from tools.untrained import plan_on_all, untrained
from wipid_jax.config.recipes import named_configs
from wipid_jax.models.model import compute_outputs

RECIPES = flags.DEFINE_list("recipes", list(named_configs()), "Their names.")
DTYPES = flags.DEFINE_list("dtypes", "float32,bfloat16", "For those with a network.")
BATCH, WINDOW = 32, (3, 30, 500)

# With a card, XLA tries Triton's tiles and cuBLAS for each product. Without one it can
# only guess a tile, and its guess fails for Flax's own attention on 125 tokens.
OPTIONS = {"xla_gpu_enable_triton_gemm": False}

# What XLA would otherwise ask of the card.
H100 = """
platform_name: "CUDA"
device_description_str: "H100"
dnn_version_info { major: 9 minor: 10 }
gpu_device_info {
  cuda_compute_capability { major: 9 }
  core_count: 132
  fpus_per_core: 128
  clock_rate_ghz: 1.98
  device_memory_size: 84978434048
  memory_bandwidth: 3352320000000
  l2_cache_size: 52428800
  threads_per_warp: 32
  threads_per_block_limit: 1024
  threads_per_core_limit: 2048
  registers_per_block_limit: 65536
  registers_per_core_limit: 65536
  shared_memory_per_block: 49152
  shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472
  block_dim_limit_x: 2147483647
  block_dim_limit_y: 65535
  block_dim_limit_z: 65535
}
"""


def describe_absent_gpu():
  jax.devices()  # This finds the CUDA plugin.
  topology = topologies.get_topology_desc(
    "h100", "cuda", target_config=H100, topology="1x1x1"
  )
  return jax.sharding.SingleDeviceSharding(topology.devices[0])


def list_programs(identifier, dataset):
  """By name, each jitted function with its static and its other arguments."""
  model, variables = identifier.model, identifier.variables
  batch = identifier.requirements.example(BATCH)
  if model.network:
    state = plan_on_all(identifier.config, dataset).start()
    labels = wipid_jax.Labels(*np.zeros((3, BATCH), np.int32))
    yield "training", jax.jit(wipid_jax.train_step), (), (state, batch, labels)
  yield "evaluation", compute_outputs, (model,), (variables, batch)
  if identifier.config.model.dtype == "float32":  # So is every export.
    with tempfile.TemporaryDirectory() as folder:
      wipid_jax.export(identifier, path := Path(folder, "model"))
      exported = jax.export.deserialize(bytearray(path.read_bytes()))
    inputs = [array for array in batch if array is not None]
    yield "export", jax.jit(exported.call), (), inputs


def compile_on(gpu, jitted, static, arguments):
  """The compiled program's entry, as text."""
  shapes = jax.tree.map(
    lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=gpu),
    arguments,
  )
  compiled = jitted.lower(*static, *shapes).compile(OPTIONS)
  return compiled.as_text().rpartition("\nENTRY")[2]


def main(_):
  gpu, failures = describe_absent_gpu(), 0
  windows = np.random.default_rng(0).uniform(5, 25, (12, *WINDOW))
  dataset = wipid_jax.Dataset.from_arrays(windows, np.arange(12) % 3)
  print("| Recipe | Type | Program | Kernels | Of them cuDNN's |\n" + "|---" * 5 + "|")
  for recipe in RECIPES.value:
    for dtype in DTYPES.value:
      identifier = untrained(
        wipid_jax.load_config(recipe, {"model.dtype": dtype}), dataset
      )
      for name, *program in list_programs(identifier, dataset):
        try:
          text = compile_on(gpu, *program)
          kernels = len(re.findall(r" (?:fusion|custom-call)\(", text))
          result = f"{kernels} | {text.count('__cudnn')}"
          if dtype == "bfloat16" and "bf16[" not in text:
            raise TypeError("It holds no bfloat16.")
        except Exception as error:
          failures += 1
          result = f"Failed: {str(error).splitlines()[0]} |"
        print(f"| {recipe} | {dtype} | {name} | {result} |", flush=True)
      if not identifier.model.network:
        break
  return failures


if __name__ == "__main__":
  app.run(main)
