"""Checks that the default device computes what the CPU does. The status is 1 if not.

python -m tools.check_values
"""

import dataclasses

import numpy as np
from absl import app

import wipid_jax
from wipid_jax.cli import runtime

# How the device computes, and the error allowed, as a share of the largest value.
CASES = {
  "float32 in full": ("float32", "highest", 2e-3),
  "float32 as the commands use it": ("float32", None, 5e-2),
  "bfloat16": ("bfloat16", None, 1e-1),
}


def outputs(identifier, device, dtype, precision, *, gradients):
  """Logits, embeddings, and maybe a training step's gradient, for 8 random windows."""
  import jax

  from wipid_jax.models.heads import CrossEntropy

  config = identifier.config.updated({"model.dtype": dtype})
  model = dataclasses.replace(identifier, config=config).model

  def compute(variables, batch):
    out = model.apply(variables, batch, train=False)
    found = {"logits": out.logits, "embedding": out.embedding}
    if not gradients:
      return found

    def loss(params):
      trained, _ = model.clone(trains_alone=True).apply(
        variables | {"params": params}, batch, train=True, mutable="batch_stats"
      )
      return CrossEntropy(config.train.margin)(
        trained, wipid_jax.Labels(np.arange(8) % 2)
      )

    leaves = jax.tree.leaves(jax.grad(loss)(variables["params"]))
    return found | {"gradient": jax.numpy.concatenate([a.ravel() for a in leaves])}

  arguments = jax.device_put(
    (identifier.variables, identifier.requirements.example(8)), device
  )
  with jax.default_matmul_precision(precision):
    return jax.device_get(jax.jit(compute)(*arguments))


def main(_):
  runtime.start()
  import jax

  from tools.untrained import untrained

  device, cpu = jax.local_devices()[0], jax.devices("cpu")[0]
  print(
    f"{device.device_kind}, jax {jax.__version__}"
    f"{'. No accelerator was found' * (device == cpu)}\n\n"
    "| Recipe | In | Output | Error | Allowed | |\n|---|---|---|---|---|---|"
  )
  windows = np.random.default_rng(0).uniform(5, 25, (16, 3, 30, 100)).astype("f")
  dataset, wrong = wipid_jax.Dataset.from_arrays(windows, np.arange(16) % 2), False
  for recipe in ("default", "paper"):
    identifier = untrained(wipid_jax.load_config(recipe), dataset)
    has_gradient = recipe == "default"  # The CPU takes long to compile the other's.
    expected = outputs(identifier, cpu, "float32", "highest", gradients=has_gradient)
    for case, (dtype, precision, allowed) in CASES.items():
      gradients = has_gradient and precision == "highest"
      found = outputs(identifier, device, dtype, precision, gradients=gradients)
      for name, values in found.items():
        error = np.abs(values - expected[name]).max() / np.abs(expected[name]).max()
        verdict = "agrees" if error <= allowed else "WRONG"
        wrong |= verdict == "WRONG"
        print(f"| {recipe} | {case} | {name} | {error:.1e} | {allowed} | {verdict} |")
  return int(wrong)


if __name__ == "__main__":
  app.run(main)
