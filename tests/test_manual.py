"""The manual builds, is current, and its tutorials do as they say."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

import wipid_jax
from tests import pages
from tests.runs import ROOT, finish, python
from tools import manual

TUTORIALS = manual.DOCS / "tutorials"


@pytest.fixture
def installed(monkeypatch):
  """`wipid` is this environment's, and compiles quickly."""
  monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
  monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")


def test_the_generated_files_are_current():
  stale = [p.name for p, text in manual.generate().items() if p.read_text() != text]
  assert not stale, "Run `make manual`."


def test_the_site_builds_strictly_and_documents_every_public_name(tmp_path):
  [(status, _, err)] = finish(python("-m", "mkdocs", "build", f"--site-dir={tmp_path}"))
  assert status == 0, err
  page = (tmp_path / "reference.html").read_text()
  names = {*wipid_jax.__all__, *(f"models.{n}" for n in wipid_jax.models.__all__)}
  lacking = {name for name in names if f'id="wipid_jax.{name}"' not in page}
  assert lacking == {
    "__version__",
    "models",
    "models.Variables",
    "models.WiPID",
  }


@pytest.mark.slow
@pytest.mark.parametrize("name", ["logs-to-model.md", "your-room.md"])
def test_a_tutorial_prints_and_draws_what_its_page_shows(installed, tmp_path, name):
  page = TUTORIALS / name
  script = "".join(pages.blocks(page, ""))
  done = subprocess.run(
    ["bash", "-ec", script], cwd=tmp_path, capture_output=True, text=True
  )
  assert done.returncode == 0, done.stderr

  def without_last_digits(text):
    return re.sub(r"(\d\.\d)\d+", r"\1", text)

  for line in "".join(pages.blocks(page, "text")).splitlines():
    assert without_last_digits(line) in without_last_digits(done.stdout)
  pictures = set(re.findall(r"^!\[.*\]\(([\w.]+)\)", page.read_text(), re.MULTILINE))
  assert pictures and pictures <= {path.name for path in tmp_path.rglob("*")}


@pytest.mark.slow
def test_the_notebook_compares_four_recipes_and_draws_three_plots(installed, tmp_path):
  book = nbformat.read(TUTORIALS / "own-idea.ipynb", 4)
  nbclient.execute(book, cwd=str(tmp_path), timeout=300)
  shown = [
    out.get("data", {}) for cell in book.cells for out in cell.get("outputs", [])
  ]
  assert sum("image/png" in each for each in shown) == 3
  [table] = (each["text/html"] for each in shown if "text/html" in each)
  assert all(name in table for name in ("WiPID", "lda", "my encoder and loss"))
  assert (tmp_path / "out" / "table.tex").exists()


@pytest.mark.slow
def test_the_readmes_example_takes_a_step(installed, tmp_path):
  [example] = pages.snippets(ROOT / "README.md")
  check = "print(logits.shape, state.step, jax.numpy.isfinite(metrics['loss']))"
  assert pages.run_program(tmp_path, example, check).stdout == "(4, 50) 1 True\n"
