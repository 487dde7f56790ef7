"""A user's encoder and front end, from training to export."""

import functools
import json
import shutil

import jax
import numpy as np
import optax
import pytest
from flax import linen as nn

import wipid_jax
from tests import own
from tests.live.rig import Bench
from tests.runs import TINY, toy_dataset
from wipid_jax import Dataset, WipidError
from wipid_jax.cli import main
from wipid_jax.config.resolving import resolve
from wipid_jax.models.variables import FITTED
from wipid_jax.runs.folder import Run
from wipid_jax.training import feed
from wipid_jax.training.job import Job

CONFIG = f"--config={own.__file__}"


@pytest.fixture(scope="module")
def run(simulated_data, tmp_path_factory):
  folder = tmp_path_factory.mktemp("own")
  assert (
    main.run(["train", f"--data={simulated_data}", f"--workdir={folder}", CONFIG]) == 0
  )
  return folder


@pytest.fixture(scope="module")
def identifier(run):
  return wipid_jax.load(run, encoder=own.Mine(), frontend=own.timed)


def test_the_model_is_the_users_own_and_nothing_else(identifier, simulated_data):
  variables, batch = (
    identifier.variables,
    Dataset.open(simulated_data).batch().take(slice(4)),
  )
  assert set(variables) == {"params", "batch_stats", "counters", "scaling", "naming"}
  assert variables["counters"]["encoder"]["steps"] == 3 * 25
  x = (own.timed(batch) - variables["scaling"]["offset"]) @ variables["scaling"][
    "scale"
  ]
  weights = {n: tree["encoder"] for n, tree in variables.items() if n not in FITTED}
  expected = own.Mine().apply(weights, x, train=False)
  np.testing.assert_allclose(identifier.embed(batch)[:, :12], expected, atol=1e-4)
  assert wipid_jax.evaluate(identifier).closed_set.accuracy > 0.9


def test_dropout_repeats_with_the_seed_also_from_disk(
  identifier, simulated_data, tmp_path, monkeypatch
):
  monkeypatch.setattr(feed, "_fits", lambda packets: False)
  again = wipid_jax.train(Dataset.open(simulated_data), tmp_path, own.__file__)
  losses = [
    [r["loss"] for r in Run.open(each.workdir).history()]
    for each in (again, identifier)
  ]
  np.testing.assert_allclose(*losses, atol=1e-3)


def test_every_command_takes_the_config_file_again(
  wipid, run, identifier, new_log, tmp_path
):
  flags, gallery = (f"--workdir={run}", CONFIG), f"--gallery={tmp_path / 'gallery'}"
  assert "the encoder Mine(width=12)" in wipid("evaluate", flags[0]).refusal
  assert wipid("evaluate", *flags).status == 0
  for person in (0, 1):
    assert (
      wipid("enroll", *flags, gallery, f"--person={person}", new_log(person)).status
      == 0
    )
  log = new_log(1, 1)
  [answer] = wipid("predict", *flags, gallery, "--json", log).json
  assert answer["nearest"] == "1"

  bench = Bench(identifier, tmp_path / "gallery")
  bench.send(log.read_bytes())
  batch = identifier.windows(wipid_jax.read_capture(log))
  embeddings = identifier.embed(batch)
  matcher = identifier.matcher(identifier.open_gallery(tmp_path / "gallery"))
  expected = matcher.cosines(embeddings).max(axis=1)
  np.testing.assert_allclose(
    [d["score"] for d in bench.decisions[::4]], expected, atol=1e-4
  )

  assert (
    wipid("export", *flags, "--format=stablehlo", f"--out={tmp_path}/m").status == 0
  )
  assert json.loads((tmp_path / "m.json").read_text())["inputs"] == ["windows", "time"]
  exported = jax.export.deserialize(bytearray((tmp_path / "m").read_bytes()))
  found = exported.call(batch.amplitude, batch.time)["embedding"]
  np.testing.assert_allclose(found, embeddings, atol=1e-4)


@pytest.mark.parametrize(
  ("parts", "message"),
  [
    ({"encoder": own.Mine()}, "trained with the frontend timed and the encoder"),
    ({"encoder": own.Mine(8), "frontend": own.timed}, "are not those"),
    ({"encoder": own.Mine(), "frontend": lambda b: 2 * own.timed(b)}, "other values"),
  ],
)
def test_other_parts_than_those_trained_are_refused(run, parts, message):
  with pytest.raises(WipidError, match=message):
    wipid_jax.load(run, **parts)


def test_a_run_names_no_file_to_run(run, tmp_path):
  stored = [
    path.read_bytes() for path in shutil.copytree(run, tmp_path / "r").rglob("*.json")
  ]
  assert not any(b"own.py" in content or b"tests.own" in content for content in stored)


class Unpooled(nn.Module):
  def __call__(self, x, *, train):
    return x


class Untrainable(nn.Module):
  def __call__(self, x):
    return x.mean(axis=1)


@pytest.mark.parametrize(
  ("parts", "message"),
  [
    ({"encoder": Unpooled()}, r"to \[batch, D\], but this one gives \[1, 16, 8\]"),
    ({"encoder": Untrainable()}, "unexpected keyword argument 'train'"),
    ({"encoder": own.Mine}, r"no instance of a Linen module"),
    ({"frontend": lambda batch: batch.amplitude}, r"gives float32 \[3, 2, 4, 16\]"),
    ({"frontend": lambda batch: batch.csi.real}, "`csi` is None unless"),
    ({"frontend": "phase"}, "needs complex values"),
    ({"config": "lda", "encoder": own.Mine()}, "no place for an encoder"),
  ],
)
def test_a_part_that_does_not_fit_is_explained_before_training(
  tmp_path, parts, message
):
  with pytest.raises(WipidError, match=message):
    wipid_jax.train(toy_dataset(), tmp_path / "run", **parts)
  assert not (tmp_path / "run").exists()


def test_statistics_are_blended_in_only_if_asked():
  config = wipid_jax.load_config(own.__file__)
  asked = config.updated({"model.blend_own": True})
  assert [resolve(each, 8).model.statistics for each in (config, asked)] == [0, 0.75]


FLAT = {"model.autoencoder": "none", "model.stages": 0, "train.epochs": 1}


def checksum(**parts):
  config = wipid_jax.load_config(TINY, FLAT).with_parts(**parts)
  return Job.plan(toy_dataset(), config, None, 0).checksum


def test_another_optimiser_is_another_run():
  def decaying(rate):
    return optax.adam(optax.cosine_decay_schedule(rate, 100))

  def labelled(first, second):
    halves = {"a": optax.sgd(0.1), "b": optax.set_to_zero()}
    return optax.multi_transform(halves, {"pwconv": first, "head": second})

  others = optax.adam(0.1), optax.sgd(0.1), optax.sgd(0.2), decaying(0.1), decaying(0.2)
  others += (lambda steps: optax.sgd(0.3)), labelled("a", "b"), labelled("b", "a")
  steps = ({10: 0.1}, {10: 0.5}, {20: 0.5})
  others += tuple(optax.sgd(optax.piecewise_constant_schedule(1, s)) for s in steps)
  assert len({checksum(optimiser=each) for each in others}) == len(others)
  assert checksum(optimiser=decaying(0.1)) == checksum(optimiser=decaying(0.1))
  with pytest.raises(wipid_jax.WipidError, match="with its rate"):
    checksum(optimiser=optax.adam)


def of_a_kind(outputs, labels, kind):
  return outputs.logits.mean() if kind == "a" else outputs.logits.max()


class Weighted:
  def __init__(self, weight):
    self.weight = weight

  def __call__(self, outputs, labels):
    return self.weight * outputs.logits.mean()


def test_another_loss_is_another_run(tmp_path):
  first, second = (functools.partial(of_a_kind, kind=kind) for kind in "ab")
  losses = second, Weighted(2.0), Weighted(3.0), Weighted(np.ones(300).sum())
  assert len({checksum(loss=each) for each in (first, *losses)}) == 5
  config = wipid_jax.load_config(TINY, FLAT)
  run = functools.partial(wipid_jax.train, toy_dataset(), tmp_path, config)
  assert run(loss=first).hash == run(loss=functools.partial(of_a_kind, kind="a")).hash
  with pytest.raises(WipidError, match=r"holds another run.*was edited.*resume_from"):
    run(loss=second)


def test_a_part_whose_helper_changed_trains_as_it_is_now():
  loss = Weighted(0.0)
  config = wipid_jax.load_config(TINY, FLAT).with_parts(loss=loss)
  assert wipid_jax.train(toy_dataset(), None, config).history[0]["loss"] == 0
  loss.weight = 1.0
  assert wipid_jax.train(toy_dataset(), None, config).history[0]["loss"] != 0
