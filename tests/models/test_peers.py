"""The networks that the paper compares with, checked without compiling them."""

import functools

import jax
import numpy as np
import pytest

from tests.models.weights import count, shapes_of
from wipid_jax.config import ModelConfig
from wipid_jax.models import peers


@pytest.mark.parametrize(
  ("peer", "width"),
  [
    (peers.Transformer, 128),
    (peers.ResNet18, 512),
    (peers.FasterNet, 1280),
    (peers.DenseNet, 240),
    (peers.Cnn, 128),
  ],
)
def test_peer_trains_on_the_shortest_odd_window_in_bfloat16(peer, width):
  module = peer(ModelConfig(dtype="bfloat16"))
  x = jax.ShapeDtypeStruct((2, 17, 15), np.float32)
  init = functools.partial(module.init_with_output, train=True)
  out, variables = jax.eval_shape(init, jax.random.key(0), x)
  assert out.shape == (2, width)
  assert {leaf.dtype.name for leaf in jax.tree.leaves((out, variables))} == {"float32"}


def test_resnet_has_the_size_of_the_usual_resnet18_over_one_axis():
  x = jax.ShapeDtypeStruct((1, 224, 3), np.float32)
  params = shapes_of(peers.ResNet18(), x, train=False)["params"]
  # torchvision's 11,689,512, with one row of each 3 x 3 kernel and of the 7 x 7.
  square, stem, head = 10_985_472, 9_408, 513_000
  assert count(params) == 11_689_512 - square * 2 // 3 - stem * 6 // 7 - head
