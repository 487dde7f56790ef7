"""Fixtures that every test may use."""

import atexit
import dataclasses
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from wipid_jax.cli import main

SHARED = Path(__file__).parents[2] / "shared" / "data"

pytest_plugins = ["tests.runs"]


def _use_own_caches():
  """Workers and subprocesses inherit them. JAX reads these when it is imported."""
  cache = Path(tempfile.mkdtemp(prefix="wipid-tests-"))
  atexit.register(shutil.rmtree, cache, ignore_errors=True)
  os.environ["JAX_COMPILATION_CACHE_DIR"] = str(cache / "jax")
  os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
  os.environ["MPLCONFIGDIR"] = str(cache / "matplotlib")
  # An accelerator rounds differently, and the tolerances here are a CPU's.
  os.environ.setdefault("JAX_PLATFORMS", "cpu")


if "PYTEST_XDIST_WORKER" not in os.environ:
  _use_own_caches()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
  """Compiling takes most tests far longer than running does, so they skip optimising.

  Those of the models' values, on real data, or of the demo get a user's programs.
  """
  import jax

  is_of_values = item.path.parent.name in ("models", "tools")
  is_quick = not (is_of_values or {"real_data", "demo"} & set(item.fixturenames))
  jax.config.update("jax_disable_most_optimizations", is_quick)
  os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(is_quick)  # For subprocesses.


@pytest.fixture(scope="session")
def real_data():
  """The folder of public captures and data sets."""
  folder = Path(os.environ.get("WIPID_DATA", SHARED))
  if not folder.is_dir():
    pytest.skip(f"No public data at {folder}; set WIPID_DATA.")
  return folder


@dataclasses.dataclass
class Finished:
  status: int
  out: str
  err: str

  @property
  def json(self):
    return [json.loads(line) for line in self.out.splitlines()]

  @property
  def refusal(self):
    """The message of a command that must have ended with status 1."""
    assert self.status == 1, self.out + self.err
    return self.err


@pytest.fixture
def wipid(capsys):
  """Runs the command line in this process."""

  def run(*arguments):
    capsys.readouterr()
    status = main.run([str(argument) for argument in arguments])
    return Finished(status, *capsys.readouterr())

  return run


@pytest.fixture(scope="module")
def browser():
  webdriver = pytest.importorskip("selenium.webdriver")
  chromium = shutil.which("chromium") or shutil.which("chromium-browser")
  if not (chromium and (driver := shutil.which("chromedriver"))):
    pytest.skip("Chromium and chromedriver are not installed.")
  options = webdriver.ChromeOptions()
  options.binary_location = chromium
  # Chromium's sandbox does not start as root, nor in most containers.
  for switch in ("headless=new", "no-sandbox", "disable-dev-shm-usage"):
    options.add_argument(f"--{switch}")
  with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
    yield browser
