"""The steps that a real run dispatches lower for accelerators that are not here."""

import re

import jax
import pytest

import wipid_jax
from tests.runs import TINY, toy_dataset
from wipid_jax.base import devices
from wipid_jax.training import feed, loop


class Dispatched(Exception):
  """Carries the arguments of a jitted function's first call."""


def stop(*arguments):
  raise Dispatched(*arguments)


@pytest.fixture(scope="module")
def steps(tiny_run, tmp_path_factory):
  """Each jitted step with its arguments, as they would be on an accelerator."""
  jitted = {"training": loop.take_steps, "evaluation": feed.call_on_batch}
  with pytest.MonkeyPatch.context() as patch:
    patch.setattr(devices, "on_cpu", lambda: False)
    patch.setattr(loop, "take_steps", stop)
    with pytest.raises(Dispatched) as training:
      wipid_jax.train(toy_dataset(), tmp_path_factory.mktemp("lowered"), TINY)
    patch.setattr(feed, "call_on_batch", stop)
    with pytest.raises(Dispatched) as evaluation:
      wipid_jax.evaluate(tiny_run)
  arguments = {"training": training.value.args, "evaluation": evaluation.value.args}
  return {name: (jitted[name], arguments[name]) for name in jitted}


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize("name", ["training", "evaluation"])
def test_step_lowers_without_calls_to_the_host(steps, name, platform):
  jitted, arguments = steps[name]
  exported = jax.export.export(jitted, platforms=[platform])(*arguments)
  program = exported.mlir_module()
  assert "stablehlo.dot_general" in program and "callback" not in program
  # A CPU's depthwise convolution is shifted slices. An accelerator's has groups.
  assert re.search(r"feature_group_count = [2-9]", program)


def test_a_single_step_lowers_without_a_loop_over_steps(steps):
  jitted, (*fixed, epoch) = steps["training"]
  single = jax.tree.map(lambda array: array[:1], epoch)

  def loops(batches):
    return jitted.lower(*fixed, batches).as_text().count("stablehlo.while")

  assert loops(single) == loops(epoch) - 1
