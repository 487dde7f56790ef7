"""The networks that the paper compares with."""

import functools

import jax
import numpy as np
import optax
import pytest

from tests.models.weights import count, shapes_of
from wipid_jax.config import ModelConfig
from wipid_jax.models.baselines import networks


@pytest.mark.parametrize(
  ("peer", "width"),
  [
    (networks.Transformer, 128),
    (networks.ResNet18, 512),
    (networks.FasterNet, 1280),
    (networks.DenseNet, 240),
    (networks.Cnn, 128),
  ],
)
def test_peer_takes_the_shortest_odd_window_in_bfloat16(peer, width):
  module = peer(4, ModelConfig(dtype="bfloat16"))
  x = jax.ShapeDtypeStruct((2, 3, 5, 17), np.float32)
  init = functools.partial(module.init_with_output, train=True)
  out, variables = jax.eval_shape(init, jax.random.key(0), x)
  assert out.embedding.shape == (2, width)
  assert {leaf.dtype.name for leaf in jax.tree.leaves((out, variables))} == {"float32"}


@pytest.mark.parametrize(
  "peer",
  [
    networks.Transformer,
    networks.DenseNet,
    networks.Cnn,
    networks.ResNet18,
    networks.FasterNet,
  ],
)
def test_a_step_against_the_gradient_lowers_a_peers_loss(peer):
  module, x = (
    peer(4, ModelConfig()),
    np.random.default_rng(0).normal(size=(4, 1, 4, 16)),
  )

  @jax.jit
  def losses(key):
    variables = module.init(key, x, train=False)

    def loss(params):
      out, _ = module.apply(variables | {"params": params}, x, train=True, mutable=True)
      return optax.softmax_cross_entropy_with_integer_labels(
        out.logits, np.arange(4)
      ).mean()

    before, slope = jax.value_and_grad(loss)(variables["params"])
    rate = -0.01 / optax.tree.norm(slope)
    return before, loss(optax.tree.add_scale(variables["params"], rate, slope))

  before, after = losses(jax.random.key(0, impl="unsafe_rbg"))
  assert after < before


def test_resnet_has_the_size_of_the_usual_resnet18_over_one_axis():
  x = jax.ShapeDtypeStruct((1, 1, 3, 224), np.float32)
  params = shapes_of(networks.ResNet18(0, ModelConfig()), x, train=False)["params"]
  # torchvision's 11,689,512, with one row of each 3 x 3 kernel and of the 7 x 7.
  square, stem, head = 10_985_472, 9_408, 513_000
  assert count(params) == 11_689_512 - square * 2 // 3 - stem * 6 // 7 - head
