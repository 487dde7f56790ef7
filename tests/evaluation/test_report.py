"""The HTML report."""

import base64
import html.parser
from xml.etree import ElementTree

import pytest

import wipid_jax
from tests.runs import TINY, toy_dataset
from wipid_jax.evaluation.report import write_report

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


def test_it_shows_the_split_the_figures_and_four_drawings(page, evaluation):
  assert evaluation.shows in page.texts
  assert f"{evaluation.closed_set.accuracy:.3f}" in page.texts
  labels = ("Validation accuracy", "Named as", "Precision", "Wrong pairs accepted")
  for label, drawing in zip(labels, page.drawings, strict=True):
    assert label in drawing.itertext()


def test_it_loads_nothing_from_elsewhere(page):
  links = [own[key] for _, own in page.tags for key in ("src", "href") if key in own]
  assert links
  assert all(link.startswith("data:") for link in links)
  assert not any("url(" in text or "@import" in text for text in page.texts)


def test_hostile_names_stay_text(page):
  assert {*NAMES, "<i>run"} <= set(page.texts)
  assert not {"script", "i"} & {tag for tag, _ in page.tags}
  assert set(NAMES[:2]) <= set(page.drawings[1].itertext())


def test_a_file_of_the_users_is_not_overwritten(wipid, tiny_run, tmp_path):
  (tmp_path / "mine").write_text("mine")
  refused = wipid("evaluate", f"--workdir={tiny_run}", f"--report={tmp_path / 'mine'}")
  assert "already exists" in refused.refusal
  assert (tmp_path / "mine").read_text() == "mine"
