"""The training step, pure and jitted. It needs no dataset, config or folder.

Axes: B batch, A antennas, S subcarriers, T packets, K people, D embedding.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import flax
import jax
import jax.numpy as jnp
import optax
from flax import linen as nn
from flax import struct

from wipid_jax.batch import Array, Input, Labels, Outputs
from wipid_jax.models.heads import CrossEntropy
from wipid_jax.models.variables import ERRORS, SOWN, Variables, drop_sown, make_rngs
from wipid_jax.training import freezing, mistakes

Loss = Callable[[Any, Any], Any]
"""From `(outputs, labels)` to a scalar, or to a scalar and a dict of metrics."""
Metrics = dict[str, Array]

# For what runs once: an optimised build takes four times as long to compile.
QUICK_TO_COMPILE = {"xla_backend_optimization_level": 0}


class TrainState(struct.PyTreeNode):
  """A pytree of all that a step reads and changes. `replace` gives a changed copy.

  Attributes:
    variables: What `module.apply` takes: `params`, and any other collections.
    step: How many steps were taken.
    key_data: With `step`, it decides dropout and augmentation.
    module: The Linen module that is trained.
    loss: The loss of a step that is given none.
    frozen: The layers that a step holds still.
    window_shape: That of the windows for which it was made.
  """

  variables: Variables
  optimiser_state: optax.OptState
  step: Array
  key_data: Array
  module: nn.Module = struct.field(pytree_node=False)
  optimiser: optax.GradientTransformation = struct.field(pytree_node=False)
  window_shape: tuple[int, ...] = struct.field(pytree_node=False)
  frozen: tuple[str, ...] = struct.field(pytree_node=False)
  loss: Loss = struct.field(pytree_node=False, default=CrossEntropy())

  def __repr__(self) -> str:
    return f"TrainState(step {self.step}, variables {', '.join(self.variables)})"


def create_train_state(
  model: Any,
  key: jax.Array,
  windows: Input,
  optimiser: optax.GradientTransformation,
  *,
  freeze: Iterable[str] | str = (),
) -> TrainState:
  """Makes the state that the first `train_step` takes.

  Args:
    model: `WiPID`, or any Linen module that takes `(windows, *, train)`. Or what
      `load` or `train` gave, which keeps its weights and takes raw windows.
    key: For the weights and all later randomness.
    windows: Example windows, of which only the shape matters, `[B, A, S, T]`.
    optimiser: Such as `optax.adam(1e-3)`.
    freeze: The layers to hold still, with their BatchNorm statistics, by their names
      or paths: "autoencoder", or "backbone/stage1".

  Returns:
    A state whose `variables` the model's `apply` takes.
  """
  if hasattr(model, "requirements"):
    model = model.module.clone(trains_alone=True)
  mistakes.check_module(model)
  frozen = (freeze,) if isinstance(freeze, str) else tuple(freeze)
  # Inside a caller's own `jit` or `eval_shape`, the compiler takes no options.
  is_traced = isinstance(jax.random.key_data(key), jax.core.Tracer)
  options = None if is_traced else QUICK_TO_COMPILE
  start = jax.jit(initial_state, static_argnums=(0, 1, 2), compiler_options=options)
  return start(model, optimiser, frozen, key, jax.tree.map(lambda a: a[:1], windows))


def initial_state(
  module: nn.Module,
  optimiser: optax.GradientTransformation,
  frozen: tuple[str, ...],
  key: jax.Array,
  windows: Input,
) -> TrainState:
  """As `create_train_state`, for a module, and not jitted."""
  variables = drop_sown(module.init(key, windows, train=False))
  mistakes.check_layers(variables, frozen)
  return TrainState(
    variables=variables,
    optimiser_state=optimiser.init(variables["params"]),
    step=jnp.zeros((), jnp.int32),
    key_data=jax.random.key_data(key)[-2:],  # Of any kind of key, as Threefry's.
    module=module,
    optimiser=optimiser,
    window_shape=jax.tree.leaves(windows)[0].shape[1:],
    frozen=frozen,
  )


def train_step(
  state: TrainState, windows: Input, labels: Any, loss: Loss | None = None
) -> tuple[TrainState, Metrics]:
  """Takes one step of the optimiser. It is jitted, and follows its input's sharding.

  Args:
    state: The state before the step. It is not changed.
    windows: `[B, A, S, T]`.
    labels: `Labels`, each `[B]`. A person outside 0 to K - 1 makes the loss and the
      weights NaN. With a loss of your own, any pytree of arrays.
    loss: From `(outputs, labels)` to a scalar, or to a scalar and a dict of metrics,
      in place of the cross-entropy. An autoencoder's error is still added. Each new
      function compiles again.

  Returns:
    The next state, and the batch's metrics before the step: its `loss`, those of your
    own loss, and with `Outputs` and `Labels` its `accuracy`.
  """
  mistakes.check_labels(labels)
  return _step(state, windows, labels, loss or state.loss)


@functools.partial(jax.jit, static_argnames="loss")
def _step(
  state: TrainState, windows: Input, labels: Any, loss: Loss
) -> tuple[TrainState, Metrics]:
  variables = flax.core.unfreeze(state.variables)
  mistakes.check_step(variables, state.window_shape, windows)
  key = jax.random.fold_in(key_of_step(state.key_data, state.step), 2)

  def measure(params: Variables) -> tuple[Array, tuple[Variables, Metrics]]:
    # No gradient need be computed for a frozen layer.
    params = freezing.keep(jax.lax.stop_gradient(params), params, state.frozen)
    outputs, changed = forward(state, variables | {"params": params}, windows, key)
    value, metrics = mistakes.call_loss(loss, outputs, labels)
    value += _reconstruction_error(outputs, changed, windows)
    # A NaN of a label out of range has no gradient, so the rest would go on learning.
    value *= jnp.where(jnp.isnan(value), jnp.nan, 1)
    return value, (drop_sown(changed), _accuracy(outputs, labels) | metrics)

  params = variables["params"]
  (value, (changed, metrics)), slope = jax.value_and_grad(measure, has_aux=True)(params)
  updates, optimiser_state = optax.with_extra_args_support(state.optimiser).update(
    slope, state.optimiser_state, params, value=value
  )
  changed = variables | changed | {"params": optax.apply_updates(params, updates)}
  following = state.replace(
    variables=freezing.keep_collections(variables, changed, state.frozen),
    optimiser_state=optimiser_state,
    step=state.step + 1,
  )
  return following, metrics | {"loss": value}


def key_of_step(key_data: Array, step: Array) -> jax.Array:
  key = jax.random.wrap_key_data(key_data, impl="threefry2x32")
  return jax.random.fold_in(key, step)


def forward(
  state: TrainState, variables: Variables, windows: Input, key: jax.Array
) -> Any:
  """The module's outputs in training mode, and the collections that it may change."""
  changing = [*variables.keys() - {"params"}, SOWN, ERRORS]
  with freezing.holding_batch_norms(state.frozen), mistakes.explaining_lacks():
    return state.module.apply(
      variables, windows, train=True, rngs=make_rngs(key), mutable=changing
    )


def _reconstruction_error(outputs: Any, changed: Variables, windows: Input) -> Array:
  """A module that scales its windows knows what was rebuilt, and sows the error."""
  errors = jax.tree.leaves(changed.get(ERRORS))
  if errors or getattr(outputs, "reconstruction", None) is None:
    return sum(errors)
  return jnp.mean((outputs.reconstruction - windows) ** 2)


def _accuracy(outputs: Any, labels: Any) -> Metrics:
  is_usual = isinstance(outputs, Outputs) and isinstance(labels, Labels)
  if not (is_usual and jnp.size(outputs.logits)):
    return {}
  return {"accuracy": jnp.mean(outputs.logits.argmax(axis=-1) == labels.person)}


@jax.jit
def eval_step(state: TrainState, windows: Input) -> Any:
  """Runs the model with its running statistics, and without dropout.

  Args:
    state: From `create_train_state`, `start_training` or `train_step`.
    windows: `[B, A, S, T]`.

  Returns:
    What the module gives, such as `Outputs` with logits `[B, K]`.
  """
  mistakes.check_windows(state.window_shape, windows)
  with mistakes.explaining_lacks():
    return state.module.apply(state.variables, windows, train=False, mutable=SOWN)[0]
