"""The schedule, weight decay, margin and augmentation, against their formulas."""

import types

import jax
import numpy as np
import optax
import pytest
from flax import linen as nn
from scipy import special

import wipid_jax
from tests.models.weights import random_variables
from tests.runs import TINY, toy_dataset
from wipid_jax import Batch, Labels, Outputs
from wipid_jax.models import Autoencoder, Model, amplitude
from wipid_jax.training import drawing

KEY = jax.random.key(0)
FLAT = {"model.autoencoder": "none", "model.stages": 0}


def start(**settings):
  """With one step an epoch."""
  settings = {key.replace("__", "."): value for key, value in settings.items()}
  config = wipid_jax.load_config("paper", FLAT | settings)
  return wipid_jax.start_training(toy_dataset(), config)


def recipe_optimiser(steps, **settings):
  return start(train__epochs=steps, **settings).optimiser


def updates(optimiser, gradient, steps):
  """Of a parameter that stays at 2."""

  def step(state, _):
    update, state = optimiser.update(np.float32(gradient), state, np.float32(2))
    return state, update

  return jax.lax.scan(step, optimiser.init(np.float32(2)), length=steps)[1]


def test_the_rate_warms_up_over_a_tenth_and_falls_as_a_cosine():
  done = (np.arange(50) + 0.5) / 50
  expected = np.where(
    done < 0.1, done / 0.1, np.cos(np.pi / 2 * (done - 0.1) / 0.9) ** 2
  )
  cosine = recipe_optimiser(50, train__schedule="cosine", train__learning_rate=0.3)
  # Under a steady gradient, Adam's step is its rate.
  np.testing.assert_allclose(updates(cosine, 7, 50), -0.3 * expected, atol=1e-4)
  np.testing.assert_allclose(updates(recipe_optimiser(50), 7, 50), -1e-3, rtol=1e-3)


def test_weight_decay_shrinks_a_weight_that_has_no_gradient():
  decaying = recipe_optimiser(3, train__weight_decay=0.1, train__learning_rate=0.5)
  np.testing.assert_allclose(updates(decaying, 0, 3), -0.5 * 0.1 * 2, rtol=1e-5)


@pytest.mark.parametrize(("kind", "handicap"), [("cosine", 16 * 0.25), ("linear", 0)])
def test_the_margin_handicaps_a_cosine_head_only(kind, handicap):
  logits, person = np.random.default_rng(0).normal(size=(3, 3)), np.arange(3)
  expected = -np.diag(special.log_softmax(logits - handicap * np.eye(3), axis=1)).mean()
  loss = start(model__head=kind, train__margin=0.25).loss
  assert loss(Outputs(logits, None), Labels(person)) == pytest.approx(
    expected, rel=1e-5
  )


# Every value is its packet's number.
NUMBERED = Batch(np.arange(50, dtype=np.float32) * np.ones((200, 2, 3, 1), np.float32))


def test_resampling_draws_whole_packets_in_order_and_with_replacement():
  x = np.asarray(amplitude(drawing.resample_packets(KEY, NUMBERED)))
  assert (np.diff(x, axis=1) >= 0).all() and (x == x[..., :1]).all()
  kept = np.mean([len(np.unique(window)) for window in x]) / 50
  assert kept == pytest.approx(1 - (1 - 1 / 50) ** 50, abs=0.02)


class Echo(nn.Module):
  def __call__(self, windows, *, train):
    return Outputs(windows, windows)


def test_an_offset_is_constant_over_a_window_and_has_its_deviation():
  assert start(augment__offset=0.3).module.offset == 0.3
  plain = {"scaling": {"offset": np.zeros(6, "f"), "scale": np.ones(6, "f")}}
  model = Model(amplitude, Echo(), offset=0.3)
  seen = model.apply(plain, NUMBERED, train=True, rngs={"dropout": KEY}).embedding
  added = np.asarray(amplitude(Batch(seen - NUMBERED.amplitude)))
  np.testing.assert_allclose(added, added[:, :1] * np.ones((50, 1)), atol=1e-5)
  assert added[:, 0].std(axis=0).mean() == pytest.approx(0.3, abs=0.03)
  assert added[:, 0].std(axis=1, ddof=1).mean() == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize(
  ("crop", "starts"), [(True, range(49)), (False, range(0, 49, 16))]
)
def test_crops_reach_every_start_in_their_span_and_no_other(crop, starts):
  settings = {"augment.crop": crop, "train.epoch_windows": 2000}
  job = types.SimpleNamespace(
    seed=0, steps_per_epoch=63, config=wipid_jax.load_config("paper", settings)
  )
  job.train = toy_dataset().windows([(0, 0, 64)])
  start, _ = drawing.order_epoch(job, 0)
  assert set(start.flat) == set(starts)


def test_a_residual_autoencoders_reconstruction_is_its_own_output():
  config = wipid_jax.load_config(TINY, {"model.autoencoder": "residual"}).model
  x = np.random.default_rng(0).random((2, 1, 8, 16), np.float32)
  variables = random_variables(wipid_jax.WiPID(3, config), x, train=False)
  found = wipid_jax.WiPID(3, config).apply(variables, x, train=False).reconstruction
  own = {name: tree["autoencoder"] for name, tree in variables.items()}
  expected = Autoencoder((8, 8)).apply(own, x[:, 0].swapaxes(1, 2), train=False)
  np.testing.assert_allclose(found[:, 0].swapaxes(1, 2), expected, atol=1e-5)


def test_a_users_optimiser_gets_the_number_of_steps_and_takes_them(tmp_path):
  def only_the_last_step(steps):
    return optax.add_decayed_weights(lambda count: -0.5 * (count == steps - 1))

  def optimiser(steps):
    return optax.chain(optax.set_to_zero(), only_the_last_step(steps))

  settings = {"model.autoencoder": "none", "model.stages": 0, "train.keep": "last"}
  config = wipid_jax.load_config(TINY, settings | {"train.average": False})
  still, halved = (
    wipid_jax.train(toy_dataset(), tmp_path / name, config, optimiser=own).variables
    for name, own in {"still": optax.sgd(0.0), "halved": optimiser}.items()
  )
  kernels = [own["params"]["head"]["kernel"] for own in (still, halved)]
  np.testing.assert_allclose(kernels[1], kernels[0] / 2, rtol=1e-6)
