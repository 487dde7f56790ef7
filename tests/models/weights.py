"""Random variables without compiling an `init`, whose zeros and ones hide mistakes."""

import functools

import jax
import numpy as np
from flax import traverse_util


def shapes_of(module, *inputs, **options):
  init = functools.partial(module.init, **options)
  return jax.eval_shape(init, jax.random.key(0), *inputs)


def random_variables(module, *inputs, **options):
  random = np.random.default_rng(0)

  def draw(path, leaf):
    if path[-1].key in ("var", "scale"):
      return random.uniform(0.5, 1.5, leaf.shape).astype(leaf.dtype)
    spread = np.prod(leaf.shape[:-1]) ** -0.5 if leaf.ndim > 1 else 0.3
    return random.normal(0, spread, leaf.shape).astype(leaf.dtype)

  return jax.tree.map_with_path(draw, shapes_of(module, *inputs, **options))


def merged(variables):
  """Parameters and statistics in one float64 tree."""
  flat = traverse_util.flatten_dict(variables)
  return traverse_util.unflatten_dict(
    {path[1:]: np.asarray(value, np.float64) for path, value in flat.items()}
  )


def count(tree):
  return sum(leaf.size for leaf in jax.tree.leaves(tree))
