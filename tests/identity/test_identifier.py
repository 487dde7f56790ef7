"""A finished run in Python: its pure `apply`, and its files."""

import json
import shutil

import jax
import numpy as np
import pytest

import wipid_jax
from tests.runs import toy_dataset
from wipid_jax import WipidError
from wipid_jax.data import cut_windows
from wipid_jax.runs.folder import Run

WINDOWS = np.random.default_rng(0).uniform(1, 3, (4, 2, 4, 16)).astype(np.float32)


@pytest.fixture(scope="module", params=["paper", "default"])
def identifier(request, tiny_run, tmp_path_factory):
  """Both recipes at a tiny size."""
  paper = wipid_jax.load(tiny_run)
  if request.param == "paper":
    return paper
  sizes = {k: v for k, v in paper.config.flat().items() if "width" in k}
  sizes |= {"model.stages": 1, "train.epochs": 1}
  config = wipid_jax.load_config("default", sizes)
  return wipid_jax.train(toy_dataset(), tmp_path_factory.mktemp("default"), config)


@pytest.fixture(scope="module")
def logits(identifier):
  return jax.jit(lambda x: identifier.apply(identifier.variables, x).logits)


def test_vmap_over_windows_equals_the_batch(logits):
  singly = jax.jit(jax.vmap(logits))(WINDOWS[:, None])
  np.testing.assert_allclose(singly[:, 0], logits(WINDOWS), atol=1e-3)


@pytest.fixture(scope="module")
def gradient(logits):
  return jax.jit(jax.grad(lambda x: logits(x)[:, 0].sum()))


def test_jvp_agrees_with_grad(logits, gradient):
  tangent = np.random.default_rng(1).normal(size=WINDOWS.shape).astype(np.float32)
  _, forward = jax.jit(lambda x, t: jax.jvp(logits, (x,), (t,)))(WINDOWS, tangent)
  backward = np.sum(gradient(WINDOWS) * tangent, axis=(1, 2, 3))
  assert np.all(backward != 0)
  np.testing.assert_allclose(forward[:, 0], backward, rtol=1e-2, atol=1e-4)


@pytest.mark.parametrize("level", [0, 2])
def test_gradients_are_finite_on_flat_input(gradient, level):
  assert np.isfinite(gradient(np.full_like(WINDOWS, level))).all()


def test_apply_survives_export(identifier, logits):
  exported = jax.export.export(jax.jit(identifier.apply))(identifier.variables, WINDOWS)
  restored = jax.export.deserialize(exported.serialize())
  out = restored.call(identifier.variables, WINDOWS)
  np.testing.assert_allclose(out.logits, logits(WINDOWS), atol=1e-3)


def test_a_centroid_is_the_mean_embedding_of_training_windows(tiny_run):
  identifier, dataset = wipid_jax.load(tiny_run), toy_dataset()
  train = dataset.windows(Run.open(tiny_run).split.train)
  # Seven at a time leaves the last batch short.
  found = identifier.embed(cut_windows(dataset.amplitude, train.start, 16), 7)
  means = [found[train.person == person].mean(axis=0) for person in range(3)]
  np.testing.assert_allclose(identifier.gallery.centroids, means, atol=2e-3)


def test_windows_of_another_shape_are_refused(tiny_run):
  identifier = wipid_jax.load(tiny_run)
  with pytest.raises(WipidError, match=r"windows of \(2, 4, 16\)"):
    identifier.apply(identifier.variables, WINDOWS[0])


@pytest.fixture
def copy(linear_run, tmp_path):
  return shutil.copytree(linear_run, tmp_path / "run")


@pytest.mark.parametrize(
  "name",
  [
    "model.json",
    "weights.npz",
    "people.npz",
    "baseline.npz",
    "history.json",
  ],
)
def test_a_cut_file_is_named(copy, simulated_data, wipid, name):
  path = copy / "model" / name
  path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
  refused = wipid("evaluate", f"--workdir={copy}", f"--data={simulated_data}")
  assert str(path) in refused.refusal


def test_another_runs_weights_are_refused(copy, tiny_run):
  shutil.copy(tiny_run / "model" / "weights.npz", copy / "model")
  with pytest.raises(WipidError, match="belongs to another run"):
    wipid_jax.load(copy)


def test_another_runs_people_are_refused(copy, tiny_run):
  shutil.copy(tiny_run / "model" / "people.npz", copy / "model")
  with pytest.raises(WipidError, match="belongs to another model"):
    wipid_jax.load(copy)


def test_a_later_format_asks_for_an_upgrade(copy):
  path = copy / "model" / "model.json"
  path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 99}))
  with pytest.raises(WipidError, match="Upgrade"):
    wipid_jax.load(copy)
