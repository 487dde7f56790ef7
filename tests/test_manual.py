"""The manual builds, is current, and its tutorials do as they say."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from selenium.webdriver import ActionChains

import wipid_jax
from tests import pages
from tests.live.rig import texts, until, visit
from tests.runs import ROOT
from tools import manual

TUTORIALS = manual.DOCS / "tutorials"


@pytest.fixture
def installed(monkeypatch):
  """`wipid` is this environment's."""
  monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def test_the_generated_files_are_current():
  stale = [p.name for p, text in manual.generate().items() if p.read_text() != text]
  assert not stale, "Run `make manual`."


@pytest.fixture(scope="module")
def site(tmp_path_factory):
  """Built from a copy, since the builder writes beside its settings."""
  folder = tmp_path_factory.mktemp("manual")
  for name in "docs", "tools", "wipid_jax":
    shutil.copytree(ROOT / name, folder / name)
  shutil.copy(ROOT / "mkdocs.yml", folder)
  command = sys.executable, "-m", "zensical", "build", "--strict"
  done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
  assert done.returncode == 0, done.stdout + done.stderr
  return folder / "site"


@pytest.mark.parametrize(
  ("query", "page"),
  [
    ("--axes", "captures.html"),
    (".mat", "captures.html"),
    ("train_step()", "reference.html"),
    ("cuda", "accelerators.html"),
  ],
)
def test_the_site_can_be_searched_from_disk(site, browser, query, page):
  browser.set_window_size(1280, 800)
  browser.get((site / "results.html").as_uri())
  box = browser.find_element("css selector", ".md-search__button")
  assert box.is_displayed() and 0 <= box.location["y"] < 100
  box.click()
  until(lambda: browser.execute_script("return document.activeElement.shadowRoot"))
  ActionChains(browser).send_keys(query).perform()
  results = "document.activeElement.shadowRoot.querySelectorAll('a')"
  links = f"return [...{results}].map(a => a.href)"
  until(lambda: any(page in link for link in browser.execute_script(links)))
  loaded = "return [...document.querySelectorAll('script[src], link[rel=stylesheet]')]"
  sources = browser.execute_script(f"{loaded}.map(e => e.src || e.href)")
  assert all(source.startswith("file:") for source in sources)


def test_the_reference_has_constructors_and_types(site, browser):
  browser.get((site / "reference.html").as_uri())
  signatures = ["".join(each.split()) for each in texts(browser, ".doc-signature")]
  assert "PWConv(features:int=128)" in signatures
  assert {"ModelConfig", "Input", "Loss"} <= set(texts(browser, ".doc-object-name"))
  assert "MATLAB" in texts(browser, ".md-nav--primary")[0]


def test_the_site_documents_every_public_name(site):
  page = (site / "reference.html").read_text()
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

  def without_last_digits(text):
    return re.sub(r"(\d\.\d)\d+", r"\1", text)

  for kind, code in pages.fenced(page):
    if not kind:
      done = subprocess.run(
        ["bash", "-ec", code], cwd=tmp_path, capture_output=True, text=True
      )
      assert done.returncode == 0, done.stderr
    else:  # What the commands just above it print.
      assert without_last_digits(code.strip()) in without_last_digits(done.stdout)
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
def test_the_readmes_example_trains_on(installed, tmp_path, simulated_data):
  config = wipid_jax.load_config("default", {"model.stages": 0, "train.epochs": 1})
  wipid_jax.train(wipid_jax.Dataset.open(simulated_data), tmp_path / "run", config)
  (tmp_path / "new.dat").write_bytes(visit(0, 400))
  (tmp_path / "data").symlink_to(simulated_data)
  [example] = pages.snippets(ROOT / "README.md")
  check = "print(logits.shape, state.step > 1, metrics['accuracy'] > 0.5)"
  assert pages.run_program(tmp_path, example, check).stdout == "(4, 8) True True\n"
