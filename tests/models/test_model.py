"""A run's one Linen module, and the paper's network inside it."""

import jax
import numpy as np
import pytest
from flax import linen as nn

import wipid_jax
from tests.runs import TINY, toy_dataset
from wipid_jax import WiPID, WipidError
from wipid_jax.models import StdPoolECA

WINDOWS = toy_dataset().arrays()[0][::10]
QUICK = {"train.epochs": 1, "train.epoch_windows": 0}


@pytest.fixture(scope="module", params=["paper", "small", "lda", "wiwho"])
def run(request, tiny_run):
  if request.param == "paper":
    return wipid_jax.load(tiny_run)
  return wipid_jax.train(
    toy_dataset(), None, wipid_jax.load_config(request.param, QUICK)
  )


def test_the_module_gives_the_runs_outputs(run):
  found = jax.jit(lambda v, x: run.module.apply(v, x, train=False))(
    run.variables, WINDOWS
  )
  expected = run.outputs(WINDOWS)
  np.testing.assert_allclose(found.logits, expected.logits, rtol=1e-4, atol=1e-4)
  np.testing.assert_allclose(found.embedding, expected.embedding, rtol=1e-3, atol=1e-3)


class Outer(nn.Module):
  backbone: nn.Module

  @nn.compact
  def __call__(self, windows, *, train):
    outputs = self.backbone(windows, train=train)
    return outputs.logits, nn.Dense(2)(outputs.embedding)


def test_inside_another_model_it_starts_with_the_runs_variables(run):
  outer = Outer(run.module)
  (logits, _), variables = jax.jit(
    lambda key: outer.init_with_output(key, WINDOWS, train=False)
  )(jax.random.key(0))
  inner = {
    name: tree["backbone"] for name, tree in variables.items() if "backbone" in tree
  }
  np.testing.assert_equal(*jax.device_get((inner, run.variables)))
  np.testing.assert_allclose(logits, run.outputs(WINDOWS).logits, rtol=1e-4, atol=1e-4)


def test_the_bare_network_gives_the_runs_answer_or_a_refusal(tiny_run):
  run = wipid_jax.load(tiny_run)
  network, expected = WiPID(3, run.config.model), run.outputs(WINDOWS)
  with pytest.raises(WipidError, match=r"run\.preprocess"):
    network.apply(run.variables, WINDOWS, train=False)
  weights = {name: run.variables[name] for name in ("params", "batch_stats")}
  found = network.apply(weights, run.preprocess(WINDOWS), train=False)
  np.testing.assert_allclose(found.logits, expected.logits, atol=1e-5)
  np.testing.assert_allclose(found.embedding, expected.embedding, atol=1e-5)
  own, added = np.split(run.embed(WINDOWS), [8], axis=1)
  np.testing.assert_allclose(found.embedding, own, atol=1e-5)
  np.testing.assert_allclose((added**2).sum(1), 99 * (own**2).sum(1), rtol=1e-4)


def test_the_network_runs_the_exported_attention(tiny_run):
  run = wipid_jax.load(tiny_run)
  _, found = run.module.apply(
    run.variables,
    WINDOWS,
    train=False,
    capture_intermediates=lambda layer, _: isinstance(layer, StdPoolECA),
  )
  [fused] = found["intermediates"]["stage1"]["fusion"]["__call__"]
  assert fused.shape == (6, 16, 8)


def test_an_edit_of_the_papers_class_changes_what_is_trained(monkeypatch):
  call = WiPID.__call__

  def edited(self, windows, *, train):
    outputs = call(self, windows, train=train)
    return outputs._replace(logits=0 * outputs.logits)

  monkeypatch.setattr(WiPID, "__call__", edited)
  # No other test has this width, so nothing compiled is shared.
  sizes = {"model.autoencoder": "none", "model.stages": 0, "model.width": 13}
  run = wipid_jax.train(toy_dataset(), None, wipid_jax.load_config(TINY, QUICK | sizes))
  assert run.history[0]["loss"] == pytest.approx(np.log(3))
