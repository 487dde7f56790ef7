"""Results and plots as a real Jupyter kernel shows them."""

import base64

import nbclient
import nbformat
import pytest

SETUP = """
import numpy as np, wipid_jax
from wipid_jax.training.history import History

person = np.arange(400) % 40
windows = np.random.default_rng(0).normal(9, 0.1, (400, 1, 4, 16))
windows += np.random.default_rng(1).normal(0, 1, (40, 1, 4, 1))[person]
names = np.array([f"<b>{n}" for n in range(40)])[person]
dataset = wipid_jax.Dataset.from_arrays(windows, names)
identifier = wipid_jax.train(dataset, None, "lda")
evaluation = wipid_jax.evaluate(identifier, dataset)
comparison = wipid_jax.compare(dataset, "out", ["lda"], split="recording")
history = History({"epoch": n, "loss": n, "validation_loss": 1} for n in range(80))
a, b = (wipid_jax.Capture.from_array(windows[n].transpose(2, 0, 1)) for n in (0, 1))
"""
WITH_TABLES = "identifier.gallery", "evaluation", "comparison", "history"
PLAIN = "identifier", "comparison.best", "wipid_jax.make_split(dataset)"
PLOTS = (
  "wipid_jax.plot_captures(a)",
  "wipid_jax.plot_captures({'$a': a, 'b': b})",
  "wipid_jax.plot_history(history)",
  "wipid_jax.plot_confusion(evaluation)",
)


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
  """What each cell shows, by its source and then by the kind of content."""
  sources = SETUP, *WITH_TABLES, *PLAIN, *PLOTS
  notebook = nbformat.v4.new_notebook(
    cells=list(map(nbformat.v4.new_code_cell, sources))
  )
  folder = tmp_path_factory.mktemp("notebook")
  nbclient.execute(notebook, cwd=str(folder), timeout=200)
  return {cell.source: cell.outputs[-1].data for cell in notebook.cells[1:]}


@pytest.mark.parametrize("source", WITH_TABLES + PLAIN)
def test_a_result_is_a_screen_of_text_at_most(shown, source):
  text = shown[source]["text/plain"]
  assert text.count("\n") < 45 and len(text) < 3000


@pytest.mark.parametrize("source", WITH_TABLES)
def test_a_table_is_html_in_which_names_stay_text(shown, source):
  html = shown[source]["text/html"]
  assert "<table>" in html and "<b>" not in html
  assert "&lt;b&gt;0" in shown["identifier.gallery"]["text/html"]


@pytest.mark.parametrize("source", PLOTS)
def test_a_plot_shows_without_pyplot(shown, source):
  assert base64.b64decode(shown[source]["image/png"]).startswith(b"\x89PNG")
