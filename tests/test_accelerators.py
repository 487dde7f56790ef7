"""What a CPU can show of being ready for a GPU, a TPU and several hosts."""

import ctypes
import os
import shutil
import sys
from unittest import mock

import jax
import numpy as np
import pytest

import wipid_jax
from tests.runs import finish, python, tiny_training
from tools import accelerator
from wipid_jax.cli import runtime


@pytest.mark.slow
def test_a_callers_mesh_of_two_devices_changes_no_value(tmp_path):
  settings = {"JAX_NUM_CPU_DEVICES": "2"}
  [(status, _, err)] = finish(
    python("-m", "tests.own_mesh", tmp_path, env=os.environ | settings)
  )
  assert status == 0, err
  with np.load(tmp_path / "found.npz") as found:
    expected = wipid_jax.load(tmp_path / "run").outputs(found["windows"]).embedding
    for name in ("evaluate", "outputs", "apply"):
      np.testing.assert_allclose(found[name], expected, atol=1e-4 * expected.max())


@pytest.mark.skipif(sys.platform != "linux", reason="It concerns glibc.")
@pytest.mark.parametrize(
  ("platforms", "plugin", "one_arena"),
  [
    ("", False, True),
    ("", True, False),
    ("cpu", True, True),
    ("cuda,cpu", False, False),
  ],
)
def test_only_a_cpu_gets_one_arena_and_no_gpu_is_filled(
  platforms, plugin, one_arena, monkeypatch
):
  monkeypatch.setattr(os, "environ", {"JAX_PLATFORMS": platforms})
  monkeypatch.setattr("importlib.util.find_spec", lambda name: plugin)
  monkeypatch.setattr(ctypes, "CDLL", library := mock.Mock())
  monkeypatch.setattr("jax.config.update", update := mock.Mock())
  wipid_jax.tune_memory(training=False)
  assert not update.called
  wipid_jax.tune_memory()
  assert library().mallopt.called == one_arena
  inline = [mock.call("jax_cpu_enable_async_dispatch", False)]
  assert update.mock_calls == (inline if one_arena else [])
  assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"


@pytest.mark.parametrize(
  ("host", "resolved", "bound"),
  [
    ("host0", "127.0.1.1", "[::]"),
    ("host0", "192.0.2.7", "host0"),
    ("localhost", "127.0.0.1", "localhost"),
    ("127.0.0.1", "127.0.0.1", "127.0.0.1"),
  ],
)
def test_the_coordinator_listens_where_the_others_can_reach_it(
  host, resolved, bound, monkeypatch
):
  monkeypatch.setattr("socket.gethostbyname", {host: resolved}.get)
  assert runtime.bind_address(f"{host}:1234") == f"{bound}:1234"


def setting_after_start(name, options="", **environment):
  program = (
    f"from wipid_jax.cli import runtime; runtime.start({options}); "
    f"import jax; print(jax.config.values[{name!r}])"
  )
  [(status, out, err)] = finish(python("-c", program, env=environment))
  assert status == 0, err
  return out.strip()


@pytest.mark.skipif(sys.platform != "linux", reason="The cache is placed by XDG.")
def test_a_cache_that_cannot_be_written_is_left_off(tmp_path):
  (tmp_path / "file").touch()
  found = setting_after_start(
    "jax_compilation_cache_dir", XDG_CACHE_HOME=str(tmp_path / "file")
  )
  assert found == "None"


def test_a_cache_folder_that_was_set_to_nothing_stays_so(tmp_path):
  environment = {"JAX_COMPILATION_CACHE_DIR": "", "XDG_CACHE_HOME": str(tmp_path)}
  assert setting_after_start("jax_compilation_cache_dir", **environment) == ""


@pytest.mark.parametrize(
  ("options", "platforms"), [("", "cuda"), ("on_cpu=True", "cpu")]
)
def test_a_command_can_leave_the_accelerator_alone(options, platforms, tmp_path):
  environment = {"JAX_PLATFORMS": "cuda", "XDG_CACHE_HOME": str(tmp_path)}
  assert setting_after_start("jax_platforms", options, **environment) == platforms


def test_a_part_that_fails_or_hangs_costs_no_result(tmp_path):
  codes = {
    "Fails": ("print('before'); raise SystemExit(3)", 100),
    "Hangs": ("import time; print('so far'); time.sleep(600)", 1),
    "Works": ("print('after')", 50),
  }
  parts = [(n, [sys.executable, "-c", code], w) for n, (code, w) in codes.items()]
  assert not accelerator.run(parts, 102, tmp_path / "out.md")
  assert list(filter(None, (tmp_path / "out.md").read_text().splitlines())) == [
    *("## Fails", "before", "Not finished: failed with status 3."),
    *("## Hangs", "so far", mock.ANY),
    *("## Works", "after"),
  ]


def test_an_unused_nvidia_card_is_pointed_out(tiny_run, tmp_path):
  (tmp_path / "nvidia-smi").touch(0o700)
  command = "-m", "wipid_jax", "embed", f"--workdir={tiny_run}", "--out=o.txt", "."
  environment = os.environ | {"PATH": str(tmp_path), "JAX_PLATFORMS": ""}
  [(_, _, err)] = finish(python(*command, env=environment))
  assert "Devices: 1 x cpu\nWarning: JAX does not see the NVIDIA card" in err


@pytest.mark.parametrize("step", ["jax.device_put", "wipid_jax.base.devices.place"])
def test_a_full_device_is_not_blamed_on_a_file(
  wipid, toy_data, tiny_run, tmp_path, monkeypatch, step
):
  def exhausted(*_):
    raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")

  shutil.copytree(tiny_run, tmp_path / "run")
  if step.endswith("place"):  # It resumes, where the other case loads.
    shutil.rmtree(tmp_path / "run" / "model")
  monkeypatch.setattr(step, exhausted)
  refusal = wipid(*tiny_training(toy_data, tmp_path / "run")).refusal
  assert "a smaller batch" in refusal and "damaged" not in refusal


@pytest.mark.parametrize("flag", ["--workdir=gs://bucket/run", "--data=s3://bucket/d"])
def test_an_address_is_refused_and_makes_no_folder(
  wipid, toy_data, tmp_path, monkeypatch, flag
):
  monkeypatch.chdir(tmp_path)
  assert "is an address" in wipid(*tiny_training(toy_data, "run"), flag).refusal
  assert not list(tmp_path.iterdir())
