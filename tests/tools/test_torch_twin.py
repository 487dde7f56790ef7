"""The benchmark's PyTorch twin computes what the paper's network does."""

import jax
import numpy as np
import optax
import pytest
from scipy import ndimage

import wipid_jax
from wipid_jax import Labels, WiPID

torch = pytest.importorskip("torch")
from tools import torch_twin  # noqa: E402

PEOPLE = 50


def random_variables(network, x, random):
  def draw(path, leaf):
    values = random.normal(size=leaf.shape)
    if path[-1].key == "kernel":
      return (values / np.sqrt(np.prod(leaf.shape[:-1]))).astype(np.float32)
    return (0.1 * values + (path[-1].key in ("scale", "var"))).astype(np.float32)

  shapes = jax.eval_shape(lambda: network.init(jax.random.key(0), x, train=False))
  return jax.tree.map_with_path(draw, shapes)


def distance(found, expected):
  """Relative, over a whole tensor: one ReLU may round to the other side of zero."""
  return float((found - expected).norm() / (expected.norm() + 1e-4))


def test_logits_loss_gradients_and_statistics_agree():
  random = np.random.default_rng(0)
  # Large enough for every CPU form to run.
  x, person = random.random((5, 3, 30, 500), np.float32), np.arange(5)
  network, weight = WiPID(PEOPLE), 1.0
  variables = random_variables(network, x, random)

  @jax.jit
  def ours(variables):
    """At this rate, a step's change is its gradient."""
    state = wipid_jax.create_train_state(
      network, jax.random.key(0), x, optax.scale(1e3)
    )
    with jax.default_matmul_precision("highest"):
      after, metrics = wipid_jax.train_step(
        state.replace(variables=variables), x, Labels(person)
      )
      return (
        network.apply(variables, x, train=False).logits,
        metrics["loss"],
        after.variables,
      )

  logits, loss, statistics = jax.device_get(ours(variables))
  gradients = jax.tree.map(
    lambda a, b: (a - b) / 1e3, statistics["params"], variables["params"]
  )

  twin, windows = torch_twin.twin_of(variables, 90), torch.tensor(x)
  with torch.no_grad():
    assert distance(twin.eval()(windows)[0], torch.tensor(logits)) < 1e-4
  twin_loss = torch_twin.loss(
    twin.train()(windows), windows, torch.tensor(person), weight
  )
  twin_loss.backward()
  assert twin_loss.item() == pytest.approx(loss, rel=1e-5)

  gradients = torch_twin.from_flax(gradients, twin)
  for name, parameter in twin.named_parameters():
    assert distance(gradients[name], parameter.grad) < 1e-2, name
  for name, value in torch_twin.from_flax(statistics["batch_stats"], twin).items():
    # PyTorch's running variance divides by n - 1, with n at least 315 here.
    limit = 1e-3 if name.endswith("var") else 1e-5
    assert distance(value, twin.get_buffer(name)) < limit, name


def test_the_train_command_ends_where_pytorch_does(wipid, tmp_path):
  """Only the first weights and the order of the windows are handed over."""
  random, person = np.random.default_rng(0), np.arange(20) % 2
  raw = random.uniform(5, 25, (20, 1, 8, 32)) + 4 * person[:, None, None, None]
  dataset = wipid_jax.Dataset.from_arrays(raw, person)
  dataset.save(tmp_path / "data")
  settings = {"epochs": 2, "batch_size": 8, "average": False, "keep": "last"}
  flags = [f"--config.train.{key}={value}" for key, value in settings.items()]
  places = f"--data={tmp_path / 'data'}", f"--workdir={tmp_path / 'run'}"
  assert wipid("train", *places, "--config=paper", *flags).status == 0
  run = wipid_jax.load(tmp_path / "run")

  def smooth(windows):
    return ndimage.uniform_filter1d(np.asarray(windows), 5, axis=3, mode="nearest")

  known = smooth(dataset.arrays(wipid_jax.make_split(dataset).train)[0])
  low, high = known.min((0, 3), keepdims=True), known.max((0, 3), keepdims=True)
  first = jax.device_get(wipid_jax.start_training(dataset, run.config).variables)
  twin, losses = torch_twin.twin_of(first, 8).train(), []
  adam = torch.optim.Adam(twin.parameters(), 1e-3)
  for windows, labels in wipid_jax.batches(dataset, run.config):
    x = torch.tensor((smooth(windows) - low) / (high - low))
    adam.zero_grad()
    loss = torch_twin.loss(twin(x), x, torch.tensor(np.int64(labels.person)), 1.0)
    loss.backward()
    adam.step()
    losses.append(loss.item())
  expected = np.reshape(losses, (2, 2)).mean(axis=1)
  assert [row["loss"] for row in run.history] == pytest.approx(expected, rel=0.01)
  start, end = (torch_twin.from_flax(v["params"], twin) for v in (first, run.variables))
  for name in (
    "head.weight",
    "stage2.downsample.conv.weight",
    "autoencoder.encode1.weight",
  ):
    moved = twin.get_parameter(name).detach() - start[name]
    assert distance(end[name] - start[name], moved) < 0.1, name
