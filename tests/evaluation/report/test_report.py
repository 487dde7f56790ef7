"""The HTML report."""

import base64
import csv
import html.parser
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

import wipid_jax
from tests.runs import TINY, toy_dataset
from wipid_jax.base.table import Table
from wipid_jax.config import BASELINE
from wipid_jax.evaluation.open_set import Trials
from wipid_jax.evaluation.report import plots
from wipid_jax.evaluation.report.page import write_comparison, write_report

NAMES = ("<script>x</script>", "$\\oops{$ &amp;", "名\x01{{ 7*7 }}")


class Page(html.parser.HTMLParser):
  def __init__(self, source):
    super().__init__()
    self.tags, self.texts = [], []
    self.feed(source)

  def handle_starttag(self, tag, attributes):
    self.tags.append((tag, dict(attributes)))

  def handle_data(self, text):
    self.texts.append(text.strip())

  @property
  def drawings(self):
    sources = (own["src"].split(",") for tag, own in self.tags if tag == "img")
    return [ElementTree.fromstring(base64.b64decode(data)) for _, data in sources]


@pytest.fixture(scope="module")
def evaluation(tmp_path_factory):
  folder, dataset = tmp_path_factory.mktemp("report") / "<i>run", toy_dataset(NAMES)
  wipid_jax.train(dataset, folder, TINY)
  return wipid_jax.evaluate(folder, dataset)


@pytest.fixture(scope="module")
def page(evaluation):
  path = evaluation.run.folder / "report.html"
  write_report(evaluation, path)
  return Page(path.read_text(encoding="utf-8"))


def test_it_leads_with_the_verdict_and_says_what_it_was_made_from(page, evaluation):
  texts = [text for text in page.texts if text]
  assert texts.index(evaluation.verdict.sentence) < texts.index("Dataset")
  assert not any(re.search("(?i)gallery|stranger|false.accept", t) for t in texts)
  assert {"Answer", "Most often mistaken for"} <= set(texts)
  assert f"{evaluation.closed_set.accuracy:.3f}" in texts
  labels = ("chance", "By person", "By session", "Named as", "chance 0.33")
  for label, drawing in zip(labels, page.drawings, strict=False):
    assert label in drawing.itertext()


def test_figures_and_tables_lie_beside_it(page, evaluation):
  files = evaluation.run.folder / "report_files"
  assert len(list(files.glob("*.svg"))) == len(page.drawings) >= 5
  with (files / "people.csv").open(encoding="utf-8-sig", newline="") as file:
    recalls = {row["Person"]: float(row["Recall"]) for row in csv.DictReader(file)}
  assert recalls == {row.person: row.recall for row in evaluation.closed_set.per_person}


def test_a_det_curve_has_only_rates_that_were_measured():
  scores, own = np.array([[9.0, 1], [2, 8], [3, 4], [7, 5]]), np.array([0, 1, 0, 0])
  trials = Trials(scores, None, own, None, None)
  assert plots.measured_rates(trials).T.tolist() == [[0.25, 0.25], [0.5, 0.25]]


def test_long_names_that_differ_anywhere_get_different_labels():
  names = [f"{'Maximiliane ' * 2}{middle}{' von Hohenzollern' * 2}" for middle in "AB"]
  assert len(set(plots.labels(names))) == 2


OVERFLOWS = """
const texts = [...document.querySelectorAll("text")];
const boxes = texts.map(text => text.getBoundingClientRect());
const page = document.documentElement.getBoundingClientRect(), slack = 3;
const apart = (a, b) => a.right < b.left + slack || b.right < a.left + slack
  || a.bottom < b.top + slack || b.bottom < a.top + slack;
return boxes.filter((a, i) => a.left < page.left - slack || a.right > page.right + slack
  || a.bottom > page.bottom + slack
  || !boxes.slice(0, i).every(b => apart(a, b))).length;
"""


@pytest.mark.parametrize("count", [2, 81, 200])
def test_it_reads_in_a_browser_with_any_number_of_people(browser, tmp_path, count):
  kinds = ("欧阳修远" * 5, "José Ñúñez-Łukasiewicz de la Fuente", "<b>x</b>&amp;")
  names = [f"{kinds[number % 3]} {number}" for number in range(count)]
  person = np.repeat(np.arange(count), 5)
  random = np.random.default_rng(0)
  windows = random.uniform(2, 3, (count, 1, 8, 1))[person] + random.random(
    (5 * count, 1, 8, 16)
  )
  dataset = wipid_jax.Dataset.from_arrays(windows, np.array(names)[person])
  evaluation = wipid_jax.evaluate(wipid_jax.train(dataset, tmp_path, BASELINE), dataset)
  write_report(evaluation, tmp_path / "report.html")

  browser.set_window_size(400, 800)
  browser.get((tmp_path / "report.html").as_uri())
  read = browser.execute_script
  assert read("return document.documentElement.scrollWidth <= innerWidth")
  listed = read("return [...people.tBodies[0].rows].map(row => row.cells[0].innerText)")
  recalls = {row.person: row.recall for row in evaluation.closed_set.per_person}
  assert sorted(listed) == sorted(names)
  assert [recalls[name] for name in listed] == sorted(recalls.values())
  for figure in (tmp_path / "report_files").glob("*.svg"):
    browser.get(figure.as_uri())
    assert read(OVERFLOWS) == 0, figure.name


def test_it_loads_nothing_from_elsewhere(page):
  links = [own[key] for _, own in page.tags for key in ("src", "href") if key in own]
  assert links
  assert all(link.startswith(("data:", "#")) for link in links)
  assert not any("url(" in text or "@import" in text for text in page.texts)


def test_hostile_names_stay_text(page):
  assert {*NAMES, "<i>run"} <= set(page.texts)
  assert not {"script", "i"} & {tag for tag, _ in page.tags}
  assert set(NAMES[:2]) <= set(page.drawings[3].itertext())


def test_a_file_of_the_users_is_not_overwritten(wipid, tiny_run, tmp_path):
  (tmp_path / "mine").write_text("mine")
  refused = wipid("evaluate", f"--workdir={tiny_run}", f"--report={tmp_path / 'mine'}")
  assert "already exists" in refused.refusal
  assert (tmp_path / "mine").read_text() == "mine"


def test_the_map_has_a_place_for_each_of_a_few_hundred_windows():
  rows, places = plots.flatten(np.random.default_rng(0).normal(size=(200, 5)))
  assert (rows.tolist(), places.shape) == (list(range(200)), (200, 2))


def test_it_names_its_recipe_and_only_the_settings_that_count(tmp_path):
  dataset, path = toy_dataset(), tmp_path / "report.html"
  run = wipid_jax.train(
    dataset, None, wipid_jax.load_config("motion", {"input.lowpass": 0.5})
  )
  stale = tmp_path / "report_files" / "map_by_session.svg"
  stale.parent.mkdir()
  for each in (stale, stale.with_name("curves.svg"), stale.with_name("mine.svg")):
    each.write_text("earlier")
  write_report(wipid_jax.evaluate(run, dataset), path)
  page = Page(path.read_text(encoding="utf-8"))
  text = " ".join(page.texts)
  assert "motion:input.lowpass=0.5" in text and "lost to the linear baseline" in text
  assert "autoencoder" not in text and "`" not in text
  kept = [
    each.name for each in stale.parent.glob("*.svg") if each.read_text() == "earlier"
  ]
  assert kept == ["mine.svg"]
  links = {own["href"][1:] for tag, own in page.tags if tag == "a"}
  assert len(links) > 3 and links <= {own.get("id") for _, own in page.tags}
  confusion = (stale.parent / "confusion.csv").read_bytes()
  assert confusion.startswith(b"\xef\xbb\xbfTrue person,a,b,c")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed.")
def test_its_latex_compiles_with_accents_and_markup_in_names(tmp_path):
  dataset = toy_dataset(["Zoë Müller", "[a_b] & 5% $x^2$ #{~}", "*\\input{x} <|>"])
  evaluation = wipid_jax.evaluate(wipid_jax.train(dataset, None, "lda"), dataset)
  write_report(evaluation, tmp_path / "report.html")
  tables = "\n\n".join(path.read_text("utf-8") for path in tmp_path.rglob("*.tex"))
  assert "Zoë Müller" in tables and "shortstack" not in tables
  rows = [[f"person {n}", 0.5, (0.1, 0.9), "one (2), other (2)"] for n in range(81)]
  tables += Table("", "", ["Person", "Recall", "95%", "Mistaken for"], rows).as_latex()
  start = r"\documentclass{article}\usepackage{longtable}\begin{document}"
  document = rf"{start}{tables}\end{{document}}"
  (tmp_path / "paper.tex").write_text(document, "utf-8")
  command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
  done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60)
  assert done.returncode == 0, done.stdout.decode(errors="replace")[-800:]
  assert b"Overfull" not in done.stdout


def test_a_browser_shows_the_recipe_the_outcome_and_no_tags(browser, tmp_path):
  recipes = ["lda", "svm"]
  comparison = wipid_jax.compare(toy_dataset(), tmp_path, recipes, write=True)
  comparison.notes.append("Give `recording` and `seed=1`.")
  write_comparison(comparison, tmp_path)
  browser.get((tmp_path / "report.html").as_uri())
  verdict = browser.find_element("id", "verdict").text
  assert f"{comparison.best.recipe}: The" in verdict and comparison.outcome in verdict
  text = browser.find_element("tag name", "body").text
  assert "Give recording and --seed=1." in text and "<code>" not in text
  scale = "Share of the person's windows"
  assert scale in (tmp_path / "report_files" / "confusion.svg").read_text()
