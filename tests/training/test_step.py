"""The public step, a loss of one's own, and weights in and out."""

import functools

import flax
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen as nn
from scipy import special

import wipid_jax
from tests.runs import TINY, toy_dataset
from wipid_jax import Labels, Outputs, WipidError, create_train_state, train_step
from wipid_jax.models import WiPIDEncoder, amplitude, channels_last

KEY = jax.random.key(0)
WINDOWS, PERSON = (each[::5] for each in toy_dataset().arrays())
# It compiles quickly, and still has a BatchNorm.
FLAT = {"model.autoencoder": "none", "model.stages": 0, "train.average": False}


class Linear(nn.Module):
  @nn.compact
  def __call__(self, windows, *, train):
    profile = windows.mean(axis=3).reshape(len(windows), -1)
    gain = self.param("gain", nn.initializers.constant(0.5), ())
    return Outputs(nn.Dense(3, name="head")(profile), profile, gain * windows)


@pytest.fixture
def state():
  return create_train_state(Linear(), KEY, WINDOWS, optax.sgd(0.1))


@pytest.fixture(scope="module")
def config():
  return wipid_jax.load_config(TINY, FLAT | {"train.keep": "last"})


@pytest.fixture(scope="module")
def identifier(config):
  return wipid_jax.train(toy_dataset(), None, config)


def test_a_step_descends_cross_entropy_plus_the_reconstructions_error(state):
  following, metrics = train_step(state, WINDOWS, Labels(PERSON))
  head = state.variables["params"]["head"]  # The old state can still be read.
  profile = WINDOWS.mean(axis=3).reshape(len(WINDOWS), -1)
  shares, truth = special.softmax(profile @ head["kernel"], 1), np.eye(3)[PERSON]
  power = np.mean(WINDOWS**2)
  expected = -np.log(shares[truth == 1]).mean() + 0.25 * power
  assert metrics["loss"] == pytest.approx(expected, rel=1e-5)
  params = following.variables["params"]
  gradient = profile.T @ (shares - truth) / len(profile)
  np.testing.assert_allclose(
    params["head"]["kernel"], head["kernel"] - 0.1 * gradient, atol=1e-5
  )
  assert params["gain"] == pytest.approx(0.5 + 0.1 * power, rel=1e-5)
  assert following.step == 1
  assert metrics["accuracy"] == pytest.approx(np.mean(shares.argmax(axis=1) == PERSON))
  np.testing.assert_allclose(
    wipid_jax.eval_step(state, WINDOWS).logits, profile @ head["kernel"], atol=1e-5
  )


def test_ones_own_loss_replaces_the_heads(state):
  labels = Labels(PERSON, session=2 * PERSON)
  following, metrics = train_step(
    state, WINDOWS, labels, loss=lambda _, labels: labels.session.mean()
  )
  expected = 2 * PERSON.mean() + 0.25 * np.mean(WINDOWS**2)
  assert metrics["loss"] == pytest.approx(expected, rel=1e-5)
  np.testing.assert_equal(
    *jax.device_get([each.variables["params"]["head"] for each in (state, following)])
  )


@pytest.mark.parametrize(
  ("labels", "loss", "message"),
  [
    (PERSON, None, "Labels"),
    (Labels(np.array(list("abc"))[PERSON]), None, "numbers, not names"),
    (Labels(list("abc") * 4), None, "numbers, not names"),
    (Labels(PERSON), lambda _, labels: labels.session.mean(), "have no session"),
    (Labels(PERSON[:2]), None, "each of the 12 windows"),
    (Labels(PERSON), lambda outputs, _: outputs.logits, r"gives float32\[12,3\]"),
  ],
)
def test_a_step_explains_what_it_cannot_take(state, labels, loss, message):
  with pytest.raises(WipidError, match=message):
    train_step(state, WINDOWS, labels, loss=loss)


def test_training_gives_a_loss_each_windows_session_and_recording(config, tmp_path):
  dataset = toy_dataset()
  split = wipid_jax.make_split(dataset, "recording")
  drawn = dataset.windows(split.train)
  known = jnp.zeros((3, 2, 30)).at[drawn.person, drawn.session, drawn.recording].set(1)

  def share_known(outputs, labels):
    return known[tuple(labels)].mean() + 1000 * labels.session.std().clip(max=1e-3)

  run = functools.partial(wipid_jax.train, dataset, tmp_path, config, split=split)
  assert run(loss=share_known).history[0]["loss"] == pytest.approx(2)
  with pytest.raises(WipidError, match=r"train\.loss"):
    run(loss=lambda outputs, labels: outputs.logits.mean())


def test_a_loss_that_cannot_work_is_refused_before_a_folder_is_made(config, tmp_path):
  for recipe, loss, message in (
    (config, lambda outputs, labels: labels.day, "raises AttributeError"),
    ("lda", lambda outputs, labels: outputs.logits.sum(), "no place for a loss"),
  ):
    with pytest.raises(WipidError, match=message):
      wipid_jax.train(toy_dataset(), tmp_path / "run", recipe, loss=loss)
  assert not (tmp_path / "run").exists()


def test_training_mode_moves_batchnorm_towards_the_batch(identifier):
  before = identifier.variables
  _, after = identifier.apply_training(before, WINDOWS, KEY)
  x = channels_last(identifier.preprocess(WINDOWS))
  mean = (x @ before["params"]["pwconv"]["dense"]["kernel"]).mean(axis=(0, 1))
  old, new = (each["batch_stats"]["pwconv"]["norm"]["mean"] for each in (before, after))
  np.testing.assert_allclose(new, 0.9 * old + 0.1 * mean, atol=1e-5)


def test_a_run_without_a_folder_equals_one_with_and_can_be_saved(
  identifier, config, tmp_path
):
  stored = wipid_jax.train(toy_dataset(), tmp_path / "stored", config)
  identifier.save(tmp_path / "saved")
  saved = wipid_jax.load(tmp_path / "saved")
  assert identifier.hash == stored.hash == saved.hash
  assert [row["epoch"] for row in saved.history] == [1, 2, 3, 4, 5, 6]
  first, *others = (
    wipid_jax.evaluate(each, toy_dataset()).to_json()
    for each in (identifier, stored, saved)
  )
  assert others == [first, first]
  with pytest.raises(WipidError, match="already exists"):
    identifier.save(tmp_path / "stored")


def test_changed_variables_get_their_own_centroids(identifier, config, tmp_path):
  dataset = toy_dataset()
  state = create_train_state(identifier, KEY, WINDOWS, optax.sgd(0.5))
  state, _ = train_step(state, WINDOWS, Labels(PERSON))
  identifier.with_variables(state.variables, dataset).save(tmp_path)
  changed = wipid_jax.load(tmp_path)
  windows, person = dataset.arrays(wipid_jax.make_split(dataset).train)
  embeddings = wipid_jax.eval_step(state, windows).embedding
  expected = [embeddings[person == own].mean(axis=0) for own in range(3)]
  np.testing.assert_allclose(changed.gallery.centroids[:, :8], expected, atol=1e-4)
  assert not np.allclose(identifier.gallery.centroids[:, :8], expected, atol=1e-2)
  child = wipid_jax.train(dataset, None, init_from=changed)
  said = [wipid_jax.evaluate(m, dataset).verdict for m in (identifier, changed, child)]
  assert ["outside any run" in each.sentence for each in said] == [False, True, True]
  with pytest.raises(WipidError, match="another model"):
    changed.matcher(identifier.gallery)
  with pytest.raises(WipidError, match="holds another run"):
    wipid_jax.train(dataset, tmp_path, config, init_from=identifier)


def test_variables_or_people_that_do_not_fit_are_refused(identifier):
  with pytest.raises(WipidError, match="batch_stats/pwconv"):
    identifier.with_variables({"params": identifier.variables["params"]}, toy_dataset())
  with pytest.raises(WipidError, match="differ in c, x"):
    identifier.with_variables(identifier.variables, toy_dataset("abx"))


def test_training_starts_from_some_variables_only(identifier, config):
  frozen = config.updated({"train.learning_rate": 0.0, "train.epochs": 1})
  layer = {"dense": {"kernel": np.full((8, 8), 0.25, np.float32)}}
  fresh, started = (
    jax.device_get(wipid_jax.train(toy_dataset(), None, frozen, **more).variables)
    for more in ({}, {"init_from": {"params": {"pwconv": layer}}})
  )
  np.testing.assert_equal(started["params"]["pwconv"]["dense"], layer["dense"])
  np.testing.assert_equal(started["params"]["head"], fresh["params"]["head"])
  for wrong, message in (
    ({"params": {"stem": layer}}, "params/stem/dense/kernel, for which"),
    ({"params": {"head": {"bias": np.zeros(5)}}}, r"is \[5\], but this network has"),
  ):
    with pytest.raises(WipidError, match=message):
      wipid_jax.train(toy_dataset(), None, config, init_from=wrong)


def test_a_parent_passes_on_its_config_but_cannot_store_an_optimiser(config, tmp_path):
  still, data = optax.sgd(0.0), toy_dataset("xy", seed=1)
  parent = wipid_jax.train(toy_dataset(), tmp_path, config, optimiser=still, seed=3)
  with pytest.raises(WipidError, match=r"the optimiser .* Give it again"):
    wipid_jax.train(data, None, init_from=tmp_path)
  child = wipid_jax.train(data, None, init_from=parent)
  np.testing.assert_equal(
    *jax.device_get([each.variables["params"]["pwconv"] for each in (parent, child)])
  )


def test_an_own_encoder_keeps_its_reconstruction_loss():
  sizes = wipid_jax.load_config(TINY, {"model.stages": 0}).model

  def first_loss(settings):
    config = wipid_jax.load_config(
      "default", settings | {"train.epochs": 1, "train.epoch_windows": 0}
    )
    trained = wipid_jax.train(
      toy_dataset(),
      None,
      config,
      encoder=WiPIDEncoder(sizes),
      loss=lambda outputs, labels: 0 * outputs.logits.sum(),
    )
    return trained.history[0]["loss"]

  assert first_loss({}) > 0.5
  assert first_loss({"train.reconstruction_weight": 0.0}) == 0


def test_a_jitted_front_end_needs_only_what_it_reads():
  complex_data = wipid_jax.Dataset.from_arrays(WINDOWS * (1 + 1j), PERSON)
  trained = wipid_jax.train(complex_data, None, "lda", frontend=jax.jit(amplitude))
  assert trained.needs == (False, False)


@pytest.mark.parametrize("shift", [-1, 1])
def test_a_person_whom_the_logits_lack_gives_no_plausible_weights(state, shift):
  following, metrics = train_step(state, WINDOWS, Labels(PERSON + shift))
  assert np.isnan(metrics["loss"])
  assert np.isnan(following.variables["params"]["head"]["kernel"]).all()


def test_a_state_can_be_created_inside_jit(state):
  def create(key):
    return create_train_state(Linear(), key, WINDOWS, optax.sgd(0.1)).variables

  jax.tree.map(np.testing.assert_allclose, jax.jit(create)(KEY), state.variables)


def test_outputs_labels_and_metrics_may_be_ones_own():
  class TwoHeads(nn.Module):
    @nn.compact
    def __call__(self, windows, *, train):
      profile = windows.mean(axis=(1, 3))
      return {task: nn.Dense(1, name=task)(profile)[:, 0] for task in ("a", "b")}

  def mine(outputs, labels):
    errors = {task: jnp.mean((outputs[task] - labels[task]) ** 2) for task in labels}
    return sum(errors.values()), errors

  state = create_train_state(TwoHeads(), KEY, WINDOWS, optax.sgd(0.01))
  labels = {"a": PERSON * 0.5, "b": -PERSON}
  _, metrics = train_step(state, WINDOWS, labels, loss=mine)
  outputs = wipid_jax.eval_step(state, WINDOWS)
  expected = {t: float(np.mean((outputs[t] - labels[t]) ** 2)) for t in labels}
  assert jax.tree.map(float, metrics) == pytest.approx(
    expected | {"loss": sum(expected.values())}, rel=1e-5
  )
  with pytest.raises(WipidError, match="give a loss of your own"):
    train_step(state, WINDOWS, Labels(PERSON))


def test_a_runs_step_neither_augments_nor_adds_a_margin():
  quick = {"model.stages": 0, "train.epochs": 1, "train.epoch_windows": 0}
  config = wipid_jax.load_config("default", quick | {"augment.offset": 0.5})
  run = wipid_jax.train(toy_dataset(), None, config)
  state = create_train_state(run, KEY, WINDOWS, optax.sgd(0.1))
  outputs, _ = run.module.apply(
    run.variables, WINDOWS, train=True, mutable="batch_stats", method="network_outputs"
  )
  expected = -special.log_softmax(outputs.logits, 1)[range(12), PERSON].mean()
  found = train_step(state, WINDOWS, Labels(PERSON))[1]["loss"]
  assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("way", ["pmap", "shard_map"])
def test_a_step_on_each_device_alone_is_refused(state, way):
  def step(windows, person):
    return train_step(
      state, windows[0] if way == "shard_map" else windows, Labels(PERSON)
    )[1]

  mesh, whole = jax.sharding.Mesh(jax.devices(), ("data",)), jax.P()
  mapped = jax.shard_map(step, mesh=mesh, in_specs=jax.P("data"), out_specs=whole)
  with pytest.raises(WipidError, match="device_put"):
    (jax.pmap(step) if way == "pmap" else mapped)(WINDOWS[None], PERSON[None])


def test_windows_with_their_axes_swapped_are_refused(state):
  with pytest.raises(
    WipidError, match=r"\[batch, 2, 4, 16\], but these are \[12, 4, 2"
  ):
    train_step(state, WINDOWS.swapaxes(1, 2), Labels(PERSON))
  with pytest.raises(WipidError, match="was made for"):
    wipid_jax.eval_step(state, WINDOWS.swapaxes(1, 2))


@pytest.mark.parametrize("key", [jax.random.key(0, impl="rbg"), jax.random.PRNGKey(0)])
def test_any_kind_of_key_takes_a_step(key):
  state = create_train_state(Linear(), key, WINDOWS, optax.sgd(0.1))
  gain = train_step(state, WINDOWS, Labels(PERSON))[0].variables["params"]["gain"]
  assert gain == pytest.approx(0.5 + 0.1 * np.mean(WINDOWS**2), rel=1e-5)


def test_frozen_dicts_are_taken_and_params_alone_are_refused(identifier):
  state = create_train_state(identifier, KEY, WINDOWS, optax.adam(0.1))
  frozen, params = flax.core.freeze(state.variables), state.variables["params"]
  plain, thawed = (
    train_step(each, WINDOWS, Labels(PERSON))[0].variables
    for each in (state, state.replace(variables=frozen))
  )
  np.testing.assert_equal(*jax.device_get((plain, thawed)))
  assert identifier.with_variables(frozen, toy_dataset()).hash == identifier.hash
  assert identifier.apply_training(frozen, WINDOWS, KEY)[1].keys() == frozen.keys()
  no_statistics = {"params": params, "scaling": state.variables["scaling"]}
  for lacking in (params, {"params": params}, no_statistics):
    with pytest.raises(WipidError, match="Give all of"):
      train_step(state.replace(variables=lacking), WINDOWS, Labels(PERSON))
  with pytest.raises(WipidError, match="Give all of"):
    identifier.apply(params, WINDOWS)


def test_an_nnx_module_is_refused_with_a_cure_that_works():
  from flax import nnx

  class Mine(nnx.Module):
    def __init__(self, people, *, rngs):
      self.head = nnx.Linear(4, people, rngs=rngs)

    def __call__(self, windows, *, train):
      return Outputs(self.head(windows.mean(axis=(1, 3))), windows.mean(axis=(1, 3)))

  with pytest.raises(WipidError, match="to_linen"):
    create_train_state(Mine(3, rngs=nnx.Rngs(0)), KEY, WINDOWS, optax.sgd(0.1))
  state = create_train_state(nnx.bridge.to_linen(Mine, 3), KEY, WINDOWS, optax.sgd(0.1))
  state, before = train_step(state, WINDOWS, Labels(PERSON))
  assert train_step(state, WINDOWS, Labels(PERSON))[1]["loss"] < before["loss"]


def test_bfloat16_variables_are_saved_and_loaded(identifier, tmp_path):
  rounded = jax.tree.map(lambda array: array.astype(jnp.bfloat16), identifier.variables)
  identifier.with_variables(rounded, toy_dataset()).save(tmp_path)
  found = wipid_jax.load(tmp_path).variables["params"]["head"]["kernel"]
  np.testing.assert_array_equal(found, rounded["params"]["head"]["kernel"].astype("f"))


def test_a_loss_of_ones_own_cannot_hide_a_wrong_label_or_rewrite_the_history():
  class Linear(nn.Module):
    @nn.compact
    def __call__(self, windows, *, train):
      return nn.Dense(2)(windows.reshape(len(windows), -1))

  windows, loss = np.ones((2, 1, 2, 4)), optax.softmax_cross_entropy_with_integer_labels
  state = wipid_jax.create_train_state(
    Linear(), jax.random.key(0), windows, optax.sgd(1)
  )
  after, _ = wipid_jax.train_step(
    state, windows, np.array([1, 2]), lambda *both: loss(*both).mean()
  )
  assert np.isnan(after.variables["params"]["Dense_0"]["bias"]).all()
  with pytest.raises(WipidError, match="its own 'epoch'"):
    wipid_jax.train_step(state, windows, 0, lambda o, _: (o.sum(), {"epoch": 7.0}))
