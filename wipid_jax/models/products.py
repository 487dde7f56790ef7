"""Every layer's product twice: as stock Flax computes it, and as a CPU does it faster.

Both forms take the same kernel and give the same values, so a checkpoint does not
depend on which one ran. docs/performance.md says what each gains.

Axes: B batch, T packets, C channels in, F channels out, K taps.
"""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Form = Callable[[jax.Array, jax.Array], jax.Array]

# `with choice("stock"):` or "cpu" fixes the form, for tools such as ONNX converters
# that cannot leave it to the platform. `jax.jit` keys its cache on it.
choice = jax.make_user_context(default_value="platform")


def _chosen(x: jax.Array, kernel: jax.Array, *, stock: Form, cpu: Form) -> jax.Array:
  if choice.value == "platform":
    return lax.platform_dependent(x, kernel, cpu=cpu, default=stock)
  return {"stock": stock, "cpu": cpu}[choice.value](x, kernel)


def conv(x: jax.Array, kernel: jax.Array, stride: int = 1) -> jax.Array:
  """`[B, T, C]` and `[K, C, F]` to `[B, ceil(T / stride), F]`, for an odd K."""
  (batch, length, channels), taps = x.shape, len(kernel)
  stock = functools.partial(_stock, before=taps // 2, stride=stride)
  # Winograd's transforms pay only around large products. An export's batch is symbolic.
  large = channels >= 128 and isinstance(batch, int) and batch * length >= 512
  if taps == 3 and stride == 1 and large and x.dtype == jnp.float32:
    return _chosen(x, kernel, stock=stock, cpu=_winograd)
  return stock(x, kernel)


def depthwise(x: jax.Array, kernel: jax.Array) -> jax.Array:
  """`[B, T, C]` and `[K, 1, C]` to `[B, T, C]`, for an odd K."""
  stock = functools.partial(_stock, before=len(kernel) // 2, groups=x.shape[-1])
  return _chosen(x, kernel, stock=stock, cpu=_shifted_slices)


def conv_transpose(x: jax.Array, kernel: jax.Array) -> jax.Array:
  """`[B, T, C]` and `[K, C, F]` to `[B, 2T, F]`, for an odd K of 3 or more."""
  return _chosen(x, kernel, stock=_stock_transposed, cpu=_interleaved)


_LAYOUT = ("NWC", "WIO", "NWC")


def _stock(
  x: jax.Array, kernel: jax.Array, before: int, stride: int = 1, groups: int = 1
) -> jax.Array:
  padding = [(before, len(kernel) - 1 - before)]
  return lax.conv_general_dilated(
    x, kernel, (stride,), padding, dimension_numbers=_LAYOUT, feature_group_count=groups
  )


def _stock_transposed(x: jax.Array, kernel: jax.Array) -> jax.Array:
  padding = [(len(kernel) // 2, len(kernel) // 2 + 1)]
  return lax.conv_transpose(x, kernel, (2,), padding, dimension_numbers=_LAYOUT)


def _total(terms: Iterable[jax.Array]) -> jax.Array:
  return functools.reduce(operator.add, terms)


@jax.custom_jvp
def _shifted_slices(x: jax.Array, kernel: jax.Array) -> jax.Array:
  """One fused loop, where XLA would run a convolution for each channel."""
  taps, length = len(kernel), x.shape[1]
  padded = jnp.pad(x, ((0, 0), (taps // 2, taps // 2), (0, 0)))
  return _total(padded[:, tap : tap + length] * kernel[tap] for tap in range(taps))


@_shifted_slices.defjvp
def _shifted_slices_jvp(primals: tuple, tangents: tuple) -> tuple[jax.Array, jax.Array]:
  """Its tangent pads and then adds, so that the gradient is shifted slices again."""
  (x, kernel), (dx, dkernel), taps = primals, tangents, len(primals[1])
  spread = _total(
    jnp.pad(dx * kernel[tap], ((0, 0), (taps - 1 - tap, tap), (0, 0)))
    for tap in range(taps)
  )
  of_x = spread[:, taps // 2 : taps // 2 + x.shape[1]]
  return _shifted_slices(x, kernel), of_x + _shifted_slices(x, dkernel)


def _interleaved(x: jax.Array, kernel: jax.Array) -> jax.Array:
  """Even and odd outputs each need half of the taps; the rest would meet zeros."""
  (batch, length, _), half = x.shape, len(kernel) // 2
  phases = [
    _stock(x, kernel[(half - phase) % 2 :: 2], before=(half - phase) // 2)
    for phase in range(2)
  ]
  return jnp.stack(phases, axis=2).reshape(batch, 2 * length, -1)


def _evaluation(terms: int) -> np.ndarray:
  """A polynomial's values at six points, the last being infinity: `[6, terms]`."""
  finite = np.vander([0, 1, -1, 2, -0.5], terms, increasing=True)
  return np.vstack([finite, np.eye(terms)[-1]])


def _blend(weights: np.ndarray, terms: Sequence[jax.Array]) -> jax.Array:
  pairs = zip(weights.round(12).tolist(), terms, strict=True)
  return _total(weight * term for weight, term in pairs if weight)


def _winograd(x: jax.Array, kernel: jax.Array) -> jax.Array:
  """F(4, 3): four outputs of a k3 convolution from six matrix products, not twelve."""
  batch, length, channels = x.shape
  tiles = -(-length // 4)
  x = jnp.pad(x, ((0, 0), (1, 4 * tiles + 3 - length), (0, 0)))
  x = x.reshape(batch, tiles + 1, 4, channels)
  inputs = [x[:, place // 4 : place // 4 + tiles, place % 4] for place in range(6)]
  x_weights, kernel_weights = np.linalg.inv(_evaluation(6)).T, _evaluation(3)
  products = [
    _blend(of_x, inputs).reshape(-1, channels) @ _blend(of_kernel, list(kernel))
    for of_x, of_kernel in zip(x_weights, kernel_weights, strict=True)
  ]
  outputs = jnp.stack([_blend(row, products) for row in _evaluation(4).T], axis=1)
  # In two steps, since a sharded batch cannot be split and merged in one.
  return outputs.reshape(batch, tiles, 4, -1).reshape(batch, 4 * tiles, -1)[:, :length]
