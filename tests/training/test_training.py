"""What a training fits, keeps and refuses."""

import dataclasses

import jax
import numpy as np
import pytest
from scipy import special

import wipid_jax
from tests.runs import TINY, tiny_training, toy_dataset
from wipid_jax.data import Dataset, cut_windows, make_split
from wipid_jax.models import channels_last
from wipid_jax.runs.folder import Run
from wipid_jax.training import feed, loop, validating


def tiny(**settings):
  return wipid_jax.load_config(TINY, {f"train.{k}": v for k, v in settings.items()})


def validation_loss(folder, dataset):
  identifier = wipid_jax.load(folder)
  windows = dataset.windows(Run.open(folder).split.validation)
  out = identifier.outputs(dataset.cut(windows.start))
  return -special.log_softmax(out.logits, 1)[range(len(windows)), windows.person].mean()


def with_amplitude(dataset, spans, change):
  amplitude = dataset.amplitude.copy()
  for _, start, stop in spans:
    amplitude[start:stop] = change(amplitude[start:stop])
  return dataclasses.replace(dataset, amplitude=amplitude)


def test_the_network_learns_people_whom_its_first_weights_cannot_tell_apart(tmp_path):
  # Everyone has the same mean and deviation, and differs only in rhythm.
  random, person = np.random.default_rng(0), np.arange(240) % 3
  turns = np.array([1, 3, 6])[person, None, None, None] * np.arange(16) / 16
  windows = 3 + np.sin(2 * np.pi * (turns + random.random((240, 2, 4, 1))))
  dataset = Dataset.from_arrays(windows, person)
  scores = {}
  for rate, epochs in {0.0: 1, 0.01: 20}.items():
    # Redrawing or smoothing the packets would take the rhythm away.
    plain = {"augment.resample": False, "augment.offset": 0.0, "input.smoothing": 1}
    config = tiny(learning_rate=rate, epochs=epochs).updated(plain)
    identifier = wipid_jax.train(dataset, tmp_path / str(rate), config)
    scores[rate] = wipid_jax.evaluate(identifier, dataset).closed_set
  assert max(scores[0].accuracy, scores[0].baseline_accuracy) < 0.6
  assert scores[0.01].accuracy > 0.9


def test_the_test_part_plays_no_part_in_training(tiny_run, tmp_path):
  dataset = with_amplitude(toy_dataset(), Run.open(tiny_run).split.test, np.square)
  ours, theirs = wipid_jax.train(dataset, tmp_path, TINY), wipid_jax.load(tiny_run)
  assert ours.hash == theirs.hash
  np.testing.assert_equal(ours.gallery.centroids, theirs.gallery.centroids)
  np.testing.assert_equal(vars(ours.calibration), vars(theirs.calibration))


def test_another_seed_gives_other_weights_on_the_same_split(tiny_run, tmp_path):
  other = wipid_jax.train(toy_dataset(), tmp_path, TINY, seed=1)
  assert other.hash != wipid_jax.load(tiny_run).hash
  assert Run.open(tmp_path).split == Run.open(tiny_run).split


@pytest.mark.parametrize("keep", ["best", "last"])
def test_the_model_holds_the_weights_of_the_epoch_to_keep(keep, tmp_path):
  # Validation windows of the wrong people make learning look worse and worse.
  dataset = toy_dataset()
  spans = make_split(dataset).validation
  windows = [dataset.amplitude[start:stop] for _, start, stop in spans]
  shifted = iter(windows[2:] + windows[:2])
  dataset = with_amplitude(dataset, spans, lambda _: next(shifted))
  wipid_jax.train(dataset, tmp_path, tiny(keep=keep))
  history = Run.open(tmp_path).history()
  best = min(history, key=lambda r: (-r["validation_accuracy"], r["validation_loss"]))
  assert best is not history[-1]
  expected = (best if keep == "best" else history[-1])["validation_loss"]
  assert validation_loss(tmp_path, dataset) == pytest.approx(expected, rel=1e-4)


def marked(dataset):
  parts = {"0": "train", "1": "test"}
  segments = (dataclasses.replace(s, part=parts[s.session]) for s in dataset.segments)
  return dataclasses.replace(dataset, segments=tuple(segments))


@pytest.mark.parametrize(
  ("kind", "windows"), [("session", 30), ("recording", 12), ("given", 30)]
)
def test_a_split_is_trained_and_scored_as_asked(kind, windows, tmp_path):
  dataset = marked(toy_dataset())
  wipid_jax.train(dataset, tmp_path, "lda", split=kind)
  figures = wipid_jax.evaluate(tmp_path, dataset).to_json()
  assert (figures["split"], figures["windows"], figures["f1"]) == (kind, windows, 1)


def test_one_recording_a_person_is_split_by_time(tmp_path):
  toy = toy_dataset()
  whole = [
    dataclasses.replace(s, stop=s.start + 320)
    for s in toy.segments
    if not s.start % 320
  ]
  dataset = dataclasses.replace(toy, segments=tuple(whole))
  wipid_jax.train(dataset, tmp_path, "lda")
  figures = wipid_jax.evaluate(tmp_path, dataset).to_json()
  assert (figures["split"], figures["windows"], figures["f1"]) == ("time", 12, 1)


def test_split_none_leaves_nothing_to_score(toy_data, tmp_path, wipid):
  trained = wipid(*tiny_training(toy_data, tmp_path), "--config=lda", "--split=none")
  assert "48 training, 12 validation and 0 test windows" in trained.err
  assert "wipid predict" in trained.out
  assert "no test part" in wipid("evaluate", f"--workdir={tmp_path}").refusal


def test_a_loss_that_is_not_finite_stops_training(toy_data, tmp_path, wipid):
  command = *tiny_training(toy_data, tmp_path), "--config.train.learning_rate=1e30"
  assert "The loss is not finite" in wipid(*command).refusal
  assert not (tmp_path / "model").exists()


def test_one_person_is_refused(tmp_path, wipid):
  toy_dataset(["a"]).save(tmp_path / "data")
  refused = wipid(*tiny_training(tmp_path / "data", tmp_path / "run"))
  assert "one person only" in refused.refusal
  assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
  ("flag", "message"),
  [
    ("--config.train.epoch=3", "config.train.epochs"),
    ("--config.train.epochs=many", "config.train.epochs"),
    ("--config.train.epochs=0", "a whole number of 1 or more"),
    ("--config.train.learning_rate=nan", "a number of 0 or more"),
    ("--config.model.fusion_pool=median", "one of std, mean, max"),
    ("--config.model.stage_widths=8,x", "stage_widths"),
    ("--config.model.width=2", "4 or more"),
    ("--config=papr", "There is no config papr"),
    ("--seed=-1", "--seed is -1"),
    ("--split=given", "came with no split"),
  ],
)
def test_a_bad_setting_leaves_no_folder(toy_data, tmp_path, wipid, flag, message):
  assert message in wipid(*tiny_training(toy_data, tmp_path / "run"), flag).refusal
  assert not (tmp_path / "run").exists()


def test_a_short_last_batch_needs_no_compilation(tiny_run, tmp_path, caplog):
  # 21 windows leave the last batch short, where the 24 of `tiny_run` filled it.
  with jax.log_compiles():
    wipid_jax.train(toy_dataset(), tmp_path, tiny(windows_per_person=7))
    jax.jit(lambda x: x + 1)(0)
  assert "Compiling jit(<lambda>)" in caplog.text
  for jitted in (loop.take_steps, feed.call_on_batch):
    assert f"Compiling jit({jitted.__name__})" not in caplog.text


@pytest.mark.parametrize("resident", [True, False])
def test_either_input_path_gives_the_windows_asked_for(resident):
  dataset = toy_dataset()
  amplitude = dataset.amplitude.copy()
  amplitude[::3, 1] = 0
  segments = [dataclasses.replace(s, antennas=(1, 0.7)) for s in dataset.segments]
  dataset = dataclasses.replace(dataset, amplitude=amplitude, segments=tuple(segments))
  start = np.random.default_rng(0).integers(0, len(amplitude) - 16, 150)
  feeder = feed.Feeder(dataset, resident=resident)
  found = feeder.map(lambda _, __, batch: batch.amplitude, start)
  np.testing.assert_array_equal(found, cut_windows(amplitude, start, 16))
  assert found.all()


def test_training_from_the_memory_map_gives_the_same_losses(
  toy_data, tiny_run, tmp_path, monkeypatch
):
  monkeypatch.setattr(feed, "_fits", lambda packets: False)
  wipid_jax.train(Dataset.open(toy_data), tmp_path, TINY)
  ours, theirs = (
    [row["loss"] for row in Run.open(run).history()] for run in (tmp_path, tiny_run)
  )
  np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_batchnorm_holds_the_statistics_of_the_weights_that_are_kept(tmp_path):
  # Three steps an epoch leave running statistics far behind.
  settings = {"model.autoencoder": "none", "train.epochs": 3, "train.keep": "last"}
  dataset, config = (
    toy_dataset(),
    wipid_jax.load_config(
      TINY, settings | {"augment.resample": False, "augment.offset": 0.0}
    ),
  )
  identifier = wipid_jax.train(dataset, tmp_path, config)
  variables = jax.device_get(identifier.variables)
  x = channels_last(
    identifier.preprocess(dataset.batch(Run.open(tmp_path).split.train))
  )
  before = np.asarray(x) @ variables["params"]["pwconv"]["dense"]["kernel"]
  held = variables["batch_stats"]["pwconv"]["norm"]
  np.testing.assert_allclose(held["mean"], before.mean(axis=(0, 1)), atol=1e-3)
  np.testing.assert_allclose(held["var"], before.var(axis=(0, 1)), rtol=0.25)


def test_the_average_weighs_an_epoch_by_the_cube_of_its_number():
  average = {"params": 99.0}
  for epoch in range(10):
    average = validating.update_average(average, {"params": float(epoch)}, epoch)
  weights = [(n + 1) * (n + 2) * (n + 3) for n in range(10)]
  assert average["params"] == pytest.approx(np.average(range(10), weights=weights))
