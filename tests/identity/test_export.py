"""Exported files, run as docs/export.md shows in processes without this package."""

import contextlib
import functools
import importlib.util
import json
import shutil
import stat
import sys

import jax
import numpy as np
import pytest

import wipid_jax
from tests import pages
from tests.runs import WINDOW
from tools.untrained import untrained
from wipid_jax import WipidError
from wipid_jax.identity import export
from wipid_jax.runs.model_folder import write_model

CUT, STABLEHLO, ONNX, NAMING = pages.snippets("export.md")
LOADING = {"stablehlo": STABLEHLO, "onnx": ONNX}
BARRED = {
  "stablehlo": ("wipid_jax", "flax"),
  "onnx": ("wipid_jax", "flax", "jax", "jaxlib", "jax2onnx"),
}
needs_onnx = pytest.mark.skipif(
  not importlib.util.find_spec("jax2onnx"), reason="Needs the onnx extra."
)
both_formats = pytest.mark.parametrize(
  "format", ["stablehlo", pytest.param("onnx", marks=needs_onnx)]
)

NARROW = {
  "model.autoencoder_widths": (8, 8),
  "model.width": 8,
  "model.stages": 1,
  "model.stage_widths": (8,),
}
# Together they hold every block of WiPID, every input step, and the peers' pools.
MODELS = {
  "wipid": ("default", NARROW | {"model.autoencoder": "replace", "input.smoothing": 5}),
  "widff": ("widff", {"input.components": 4}),
}


def random_windows(count, shape):
  random = np.random.default_rng(1)
  profile = random.uniform(5, 25, (count, *shape[:2], 1))
  return (profile + random.normal(size=(count, *shape))).astype(np.float32)


def random_model(recipe, settings, shape=(2, 4, 54)):
  dataset = wipid_jax.Dataset.from_arrays(random_windows(12, shape), np.arange(12) % 3)
  return untrained(wipid_jax.load_config(recipe, settings), dataset)


def run_alone(folder, format, *parts):
  """What a program printed that cannot import this package."""
  barring = f"import sys; sys.modules.update(dict.fromkeys({BARRED[format]}))"
  done = pages.run_program(folder, barring, LOADING[format], *parts)
  assert done.stderr == ""
  return [json.loads(line) for line in done.stdout.splitlines()]


@functools.cache
def network(name):
  """A model, windows, and its outputs for them."""
  identifier = random_model(*MODELS[name])
  windows = random_windows(5, identifier.input_shape)
  outputs = jax.jit(identifier.apply)(identifier.variables, windows)
  return identifier, windows, outputs._replace(embedding=identifier.embed(windows))


@pytest.mark.parametrize(
  ("name", "format"),
  [
    ("wipid", "stablehlo"),
    pytest.param("wipid", "onnx", marks=needs_onnx),
    pytest.param("widff", "onnx", marks=needs_onnx),
  ],
)
def test_a_network_gives_its_values_without_the_package(name, format, tmp_path):
  identifier, windows, expected = network(name)
  wipid_jax.export(identifier, tmp_path / f"model.{format}", format)
  np.save(tmp_path / "windows.npy", windows)
  show = "import json; print(json.dumps([logits.tolist(), embedding.tolist()]))"
  [outputs] = run_alone(tmp_path, format, show)
  for found, wanted in zip(outputs, expected[:2], strict=True):
    np.testing.assert_allclose(found, wanted, atol=1e-4 * np.abs(wanted).max())


@pytest.mark.parametrize(("recipe", "part"), [("motion", "motion"), ("wiwho", "dtw")])
def test_what_onnx_cannot_hold_is_refused_with_the_way_out(recipe, part, tmp_path):
  identifier = random_model(recipe, {})
  with pytest.raises(WipidError, match=f"uses {part}, which.*stablehlo"):
    wipid_jax.export(identifier, tmp_path / "model", "onnx")
  assert wipid_jax.export(identifier, tmp_path / "model", "stablehlo").error < 1e-4


def test_statistics_of_full_size_windows_do_not_depend_on_the_batch(tmp_path):
  identifier = random_model("default", {"model.statistics": 1.0}, (3, 30, 500))
  assert wipid_jax.export(identifier, tmp_path / "model").error < 1e-4


@needs_onnx
def test_a_bfloat16_run_exports_in_float32(wipid, tmp_path):
  settings = {"model.autoencoder": "none", "model.stages": 0, "model.dtype": "bfloat16"}
  identifier = random_model("paper", settings)
  (tmp_path / "model").mkdir()
  write_model(identifier, tmp_path / "model")
  out = f"--out={tmp_path / 'model.onnx'}"
  done = wipid("export", f"--workdir={tmp_path}", "--format=onnx", out)
  assert "computes in float32 and the run in bfloat16" in done.err
  windows = random_windows(2, identifier.input_shape)
  np.save(tmp_path / "windows.npy", windows)
  [found] = run_alone(tmp_path, "onnx", "print(embedding.tolist())")
  wanted = identifier.embed(windows)
  np.testing.assert_allclose(found, wanted, atol=0.02 * np.abs(wanted).max())


@both_formats
def test_the_page_gives_the_answers_of_predict(
  wipid, linear_run, new_log, format, tmp_path
):
  shutil.copytree(linear_run, tmp_path / "run")
  shutil.copy(new_log(0), tmp_path / "walk.dat")
  # Enrolled people in one, three and many windows, a stranger, and the empty room.
  logs = [new_log(0), new_log(1, 1, 100), new_log(1, 1, 300), new_log(8), new_log(None)]
  run, gallery, rate = "--workdir=run", "--gallery=home", "--false_accept_rate=0.2"
  with contextlib.chdir(tmp_path):
    wipid("enroll", run, gallery, "--empty", new_log(None, 2))
    wipid("enroll", run, gallery, "--person=Zoë", *(new_log(0, n) for n in range(2, 7)))
    wipid("enroll", run, gallery, "--person=sim02", new_log(1, 2), new_log(1, 3))
    [command] = (c for c in pages.commands("export.md") if f"--format={format}" in c)
    assert wipid(*command, gallery, rate).status == 0
    expected = wipid("predict", run, gallery, rate, "--json", *logs).json
    exec(CUT, {})
  identifier = wipid_jax.load(linear_run)
  for index, log in enumerate(logs[1:]):
    np.save(tmp_path / f"{index}.npy", identifier.windows(wipid_jax.read_capture(log)))
  naming = NAMING.replace("model.onnx", f"model.{format}")
  show = "print(json.dumps([name, score]))"
  further = [
    "\n".join([LOADING[format].replace("windows.npy", f"{index}.npy"), naming, show])
    for index in range(len(logs) - 1)
  ]
  names, scores = zip(*run_alone(tmp_path, format, naming, show, *further), strict=True)
  assert list(names) == [answer["person"] for answer in expected]
  assert set(names) == {"Zoë", "sim02", None}
  assert expected[-1]["empty"]
  np.testing.assert_allclose(scores, [a["score"] for a in expected], atol=1e-4)


@pytest.fixture
def write(wipid, linear_run, tmp_path):
  out = f"--out={tmp_path / 'model'}"
  return lambda *rest: wipid(
    "export", f"--workdir={linear_run}", "--format=stablehlo", out, *rest
  )


def test_the_files_hold_what_the_page_says(write, tmp_path, linear_run):
  assert write().status == 0
  model = jax.export.deserialize(bytearray((tmp_path / "model").read_bytes()))
  assert model.platforms == ("cpu", "cuda", "tpu")
  path = tmp_path / "model.json"
  people, identifier = json.loads(path.read_text()), wipid_jax.load(linear_run)
  assert people["names"] == people["logit_names"] == list(identifier.people)
  assert people["threshold"] == pytest.approx(max(people["thresholds"]))
  assert stat.S_IMODE(path.stat().st_mode) == 0o600
  page = (pages.ROOT / "docs" / "export.md").read_text()
  assert [key for key in people if f"`{key}`" not in page] == []


def test_a_caveat_is_printed_and_stored(write, wipid, linear_run, new_log, tmp_path):
  gallery = f"--gallery={tmp_path / 'home'}"
  one_window = new_log(0, packets=WINDOW)
  wipid("enroll", f"--workdir={linear_run}", gallery, "--person=Ada", one_window)
  printed = write(gallery).err
  stored = json.loads((tmp_path / "model.json").read_text())["caveat"]
  assert "Too little is enrolled to name Ada" in stored and stored in printed


@pytest.mark.parametrize("name", ["model", "model.json"])
def test_neither_file_is_overwritten_unasked(write, tmp_path, name):
  (tmp_path / name).write_bytes(b"mine")
  assert f"{tmp_path / name} already exists" in write().refusal
  assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"mine"]
  assert write("--overwrite").status == 0
  assert (tmp_path / name).read_bytes() != b"mine"


def test_mistakes_get_a_plain_message(write, tmp_path, monkeypatch, linear_run):
  assert "Name a file" in write(f"--out={tmp_path}", "--overwrite").refusal
  assert "one of <stablehlo|onnx>" in write("--format=tflite").refusal
  assert "Use a share" in write("--false_accept_rate=5").refusal
  monkeypatch.setitem(sys.modules, "jax2onnx", None)
  assert "[onnx]" in write("--format=onnx").refusal
  with pytest.raises(WipidError, match="Use stablehlo or onnx"):
    wipid_jax.export(wipid_jax.load(linear_run), tmp_path / "model", "tflite")
  assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
  ("spoil", "message"),
  [
    (lambda x: x * 1.01, "differs from the run's by 1.0e-02"),
    (lambda x: x * np.nan, "differs from the run's by nan"),
    (lambda x: x.reshape(7, 7), "does not convert to stablehlo (TypeError: "),
  ],
)
def test_a_faulty_conversion_writes_nothing(
  write, tmp_path, monkeypatch, spoil, message
):
  serialise, restore = export._FORMATS["stablehlo"]

  def faulty(content):
    model = restore(content)
    return lambda windows: jax.tree.map(spoil, model(windows))

  monkeypatch.setitem(export._FORMATS, "stablehlo", (serialise, faulty))
  assert message in write().refusal
  assert not list(tmp_path.iterdir())


def test_export_needs_no_cpu_device(tmp_path, monkeypatch):
  def only_the_default(backend=None, real=jax.devices):
    if backend:
      raise RuntimeError(f"Unknown backend {backend}")
    return real()

  monkeypatch.setattr(jax, "devices", only_the_default)
  assert wipid_jax.export(random_model("lda", {}), tmp_path / "model").error < 1e-4


def test_a_front_end_that_onnx_cannot_hold_names_the_other_format(tmp_path):
  identifier = random_model("lda", {"input.frontend": "denoised"})
  with pytest.raises(WipidError, match="Use `format='stablehlo'`"):
    wipid_jax.export(identifier, tmp_path / "model", "onnx")
