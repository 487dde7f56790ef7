"""Each form of each convolution is the stock Flax layer, gradients included."""

import jax
import numpy as np
import pytest
from flax import linen as nn
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec

from wipid_jax import WiPID
from wipid_jax.models import layers, products


def stock_conv(features, size, **options):
  return nn.Conv(features, (size,), padding=size // 2, use_bias=False, **options)


def stock_transposed(features, size):
  padding = ((size // 2, size // 2 + 1),)
  return nn.ConvTranspose(features, (size,), (2,), padding, use_bias=False)


class Depthwise(nn.Module):
  @nn.compact
  def __call__(self, x):
    return products.depthwise(x, self.get_variable("params", "kernel"))


CASES = {
  "strided": (layers.Conv(5, 7, 2), stock_conv(5, 7, strides=2), (2, 17, 6)),
  "wide": (layers.Conv(5, 3), stock_conv(5, 3), (5, 125, 128)),
  "wide, whole tiles": (layers.Conv(5, 3), stock_conv(5, 3), (4, 128, 128)),
  "depthwise": (Depthwise(), stock_conv(6, 9, feature_group_count=6), (2, 7, 6)),
  "transposed k5": (layers.ConvTranspose(4, 5), stock_transposed(4, 5), (2, 9, 6)),
  "transposed k7": (layers.ConvTranspose(4, 7), stock_transposed(4, 7), (2, 4, 6)),
}


def value_and_gradients(layer, variables, x):
  y, pull_back = jax.vjp(layer.apply, variables, x)
  return y, pull_back(jax.numpy.sin(np.arange(y.size).reshape(y.shape)))


@pytest.mark.parametrize("choice", ["platform", "stock", "cpu"])
@pytest.mark.parametrize("case", CASES)
def test_form_equals_the_stock_layer(case, choice):
  ours, stock, shape = CASES[case]
  random = np.random.default_rng(0)
  x = random.normal(size=shape).astype(np.float32)
  variables = jax.tree.map(
    lambda leaf: random.normal(size=leaf.shape).astype(np.float32),
    jax.eval_shape(stock.init, jax.random.key(0), x),
  )
  run = jax.jit(value_and_gradients, static_argnums=0)
  with products.choice(choice), jax.default_matmul_precision("highest"):
    found, expected = run(ours, variables, x), run(stock, variables, x)
  for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
    np.testing.assert_allclose(a, b, atol=2e-5 * np.abs(b).max())


@pytest.mark.parametrize(("platform", "convolutions"), [("cpu", 0), ("tpu", 1)])
def test_only_a_cpu_gets_winograd(platform, convolutions):
  x, kernel = np.zeros((8, 125, 256), "f"), np.zeros((3, 256, 256), "f")
  lowered = (
    jax.jit(products.conv).trace(x, kernel).lower(lowering_platforms=(platform,))
  )
  assert lowered.as_text().count("stablehlo.convolution") == convolutions


def test_every_form_keeps_a_batch_that_is_sharded_explicitly():
  mesh = AbstractMesh((2,), ("data",), (AxisType.Explicit,))
  sharding = NamedSharding(mesh, PartitionSpec("data"))
  windows = jax.ShapeDtypeStruct((8, 3, 30, 500), np.float32, sharding=sharding)

  def run(windows):
    return WiPID(5).init_with_output(jax.random.key(0), windows, train=False)[0]

  with jax.sharding.use_abstract_mesh(mesh):
    assert jax.eval_shape(run, windows).logits.sharding.spec[0] == "data"
