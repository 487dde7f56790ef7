"""Faster ways to compute the stock layers: same parameters, same values.

Axes: B batch, T packets, C channels, K kernel taps.
"""


import jax
import jax.numpy as jnp
from jax import lax

_LAYOUT = ("NWC", "WIO", "NWC")

family = jax.make_user_context(default_value="auto")


def _choose(*arguments, plain, cpu):
  if family.value == "auto":
    return lax.platform_dependent(*arguments, cpu=cpu, default=plain)
  return {"plain": plain, "cpu": cpu}[family.value](*arguments)


def conv(x, kernel, stride=1):
  padding = [(len(kernel) // 2,) * 2]
  return lax.conv_general_dilated(
    x, kernel, (stride,), padding, dimension_numbers=_LAYOUT
  )


def depthwise(x, kernel):
  taps, length = len(kernel), x.shape[1]
  padded = jnp.pad(x, ((0, 0), (taps // 2, taps // 2), (0, 0)))
  return sum(padded[:, tap : tap + length] * kernel[tap, 0] for tap in range(taps))


def conv_transpose(x, kernel):
  taps, _, features = kernel.shape
  before = taps // 2
  phases = []
  for phase in range(2):
    first = (before - phase) % 2
    part = kernel[first::2]
    low = (before - phase - first) // 2
    phases.append(
      lax.conv_general_dilated(
        x, part, (1,), [(low, len(part) - 1 - low)], dimension_numbers=_LAYOUT
      )
    )
  return jnp.concatenate(phases, -1).reshape(x.shape[0], -1, features)
