"""The branches that a GPU or TPU takes, forced on four virtual CPU devices."""

import collections
import json
import os
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import wipid_jax
from tests.runs import TINY, finish, python, toy_dataset
from tests.training.driver import drive_two_hosts
from wipid_jax.base import devices
from wipid_jax.inference import batched
from wipid_jax.training import feed, loop

pytestmark = pytest.mark.slow
STACKS, WINDOWS = 8, 200


def train_evaluate_and_embed(folder):
  """It counts each jitted function's calls and compilations."""
  calls = collections.Counter()
  jitted = {"take_steps": loop, "compute_outputs": batched}
  originals = {name: getattr(module, name) for name, module in jitted.items()}
  for name, module in jitted.items():

    def counting(*arguments, name=name):
      calls[name] += 1
      return originals[name](*arguments)

    setattr(module, name, counting)
  devices.on_cpu = lambda: False
  run = wipid_jax.train(toy_dataset(), folder / "run", TINY)
  trained = feed.call_on_batch._cache_size()
  logits = wipid_jax.evaluate(run, toy_dataset()).outputs.logits
  wipid_jax.embed(run, folder / "stacks", folder / "out.npz")
  compiled = {name: each._cache_size() for name, each in originals.items()}
  compiled["evaluate"] = feed.call_on_batch._cache_size() - trained
  print(json.dumps([calls, compiled, logits.tolist(), jax.device_count()]))


@pytest.fixture
def stacks(tmp_path):
  windows = np.random.default_rng(0).uniform(1, 3, (STACKS, WINDOWS, 2, 4, 16))
  (tmp_path / "stacks").mkdir()
  for number, stack in enumerate(windows):
    np.save(tmp_path / "stacks" / f"{number}.npy", stack)
  return windows


def test_they_give_the_cpus_results_in_few_calls(stacks, tmp_path, tiny_run):
  settings = {"JAX_NUM_CPU_DEVICES": "4"}
  module = "tests.test_forced_accelerator"
  [(status, out, err)] = finish(
    python("-m", module, tmp_path, env=os.environ | settings)
  )
  assert status == 0, err
  calls, compiled, logits, device_count = json.loads(out)
  # One call for each of six epochs, and one for each 4 x 128 of 1,600 windows.
  assert (device_count, calls) == (4, {"take_steps": 6, "compute_outputs": 4})
  # Evaluating reuses the model's program, and compiles only the baseline's.
  assert compiled == {"take_steps": 1, "compute_outputs": 1, "evaluate": 1}
  run = wipid_jax.load(tmp_path / "run")
  losses = [
    [row["loss"] for row in each.history] for each in (run, wipid_jax.load(tiny_run))
  ]
  np.testing.assert_allclose(*losses, rtol=0.02)
  expected = wipid_jax.evaluate(run, toy_dataset()).outputs.logits
  np.testing.assert_allclose(logits, expected, atol=1e-3)
  expected = run.outputs(np.concatenate(stacks)).logits
  np.testing.assert_allclose(
    np.load(tmp_path / "out.npz")["logits"], expected, atol=1e-3
  )


def test_two_hosts_each_embed_their_share(stacks, tmp_path, tiny_run):
  command = ["embed", f"--workdir={tiny_run}", f"--out={tmp_path / 'o.npz'}"]
  hosts = drive_two_hosts([[*command, str(tmp_path / "stacks")]])
  for number, (status, _, err) in enumerate(hosts):
    assert status == 0 and "Devices: 1 x cpu, on each of 2 hosts" in err, err
    expected = (
      wipid_jax.load(tiny_run).outputs(np.concatenate(stacks[number::2])).logits
    )
    found = np.load(tmp_path / f"o-{number}.npz")["logits"]
    np.testing.assert_allclose(found, expected, atol=1e-3)


if __name__ == "__main__":
  train_evaluate_and_embed(Path(sys.argv[1]))
