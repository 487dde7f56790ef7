"""What each release stored opens whole, with its values, and answers safely."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import pytest

import wipid_jax
from tests import own, pages
from tests.released.write import RUNS, WINDOW, amplitude, capture
from wipid_jax import Dataset

STRANGERS = (*range(20, 30), None)
each_run = pytest.mark.parametrize("name", RUNS)


@pytest.fixture(scope="module", params=[1, 2, 3])
def version(request):
  return request.param


@pytest.fixture(scope="module")
def stored(tmp_path_factory, version):
  folder = tmp_path_factory.mktemp("released")
  archive = Path(__file__).with_name(f"{version}.tar.xz")
  shutil.unpack_archive(archive, folder, filter="data")
  return folder


first_release = pytest.mark.parametrize("version", [1], indirect=True)
later_releases = pytest.mark.parametrize("version", [2, 3], indirect=True)
third_release = pytest.mark.parametrize("version", [3], indirect=True)


@pytest.fixture(scope="module")
def values(stored):
  with np.load(stored / "values.npz") as arrays:
    return dict(arrays)


@pytest.fixture(scope="module")
def captures():
  people = (0, 1, 2, 10, 11, 12, *STRANGERS)
  return {person: [capture(person, n) for n in range(20, 25)] for person in people}


def named(identifier, gallery, captures):
  return [identifier.identify(each, gallery).person for each in captures]


@pytest.mark.parametrize(("name", "people"), [("three", 3), ("eight.npz", 8)])
def test_a_dataset_keeps_its_packets_and_people(stored, name, people):
  dataset = wipid_jax.Dataset.open(stored / name)
  assert dataset.people == tuple(f"p{person}" for person in range(people))
  np.testing.assert_equal(dataset.amplitude[: 3 * WINDOW], amplitude(0, 0))


@each_run
def test_a_run_and_its_gallery_keep_their_values(stored, values, version, name):
  identifier = wipid_jax.load(stored / name)
  gallery = identifier.open_gallery(stored / f"{name}.gallery")
  out = identifier.apply(identifier.variables, identifier.windows(capture(0, 20)))
  found = {
    "logits": out.logits,
    "embedding": out.embedding,
    "centroids": identifier.gallery.centroids,
    "accuracy": wipid_jax.evaluate(stored / name).to_json()["accuracy"],
  }
  for key, value in found.items():
    np.testing.assert_allclose(value, values[f"{name} {key}"], rtol=1e-3, atol=1e-3)
  # Later releases took Ada and ada for one person, with a centroid or two.
  assert gallery.people == (("Ada", "ada", "Bo") if version == 1 else ("Ada", "Bo"))
  means = [each.embeddings.mean(axis=0) for each in gallery.enrolments]
  kept = slice(None) if version == 1 else -1
  np.testing.assert_allclose(means[kept], values[f"{name} gallery"][kept], atol=1e-4)


@each_run
def test_strangers_and_the_empty_room_get_no_name(stored, captures, version, name):
  identifier = wipid_jax.load(stored / name)
  # Two of these ten pass for people of that `lda`, as they did in its own release.
  most = 0.2 if version > 1 and name == "lda" else 0.1
  for gallery in (None, identifier.open_gallery(stored / f"{name}.gallery")):
    answers = [named(identifier, gallery, captures[who]) for who in STRANGERS]
    assert np.mean(np.not_equal(answers, None)) <= most
    assert not any(answers[-1])


def test_the_default_recipe_still_names_its_people(stored, captures, version):
  identifier = wipid_jax.load(stored / "blend")
  gallery = identifier.open_gallery(stored / "blend.gallery")
  for chosen, people in {
    None: {0: "p0", 1: "p1", 2: "p2"},
    gallery: {10: "Ada", 11: "ada", 12: "Bo"} if version == 1 else {12: "Bo"},
  }.items():
    right = [
      np.equal(named(identifier, chosen, captures[p]), people[p]) for p in people
    ]
    assert np.mean(right) >= 0.4


@first_release
def test_one_person_whose_windows_were_not_kept_is_to_enrol_again(stored, captures):
  identifier = wipid_jax.load(stored / "blend")
  gallery = identifier.open_gallery(stored / "blend.gallery")
  answer = identifier.identify(captures[11][0], gallery.without("Ada").without("Bo"))
  assert answer.person is None
  assert "Too little is enrolled to name ada" in answer.caveat


@later_releases
def test_a_gallery_without_a_run_keeps_its_windows_and_takes_more(
  stored, captures, version, tmp_path
):
  path = shutil.copy(stored / "alone.gallery", tmp_path / "gallery")
  model = wipid_jax.load_gallery(path)
  assert model.gallery.entries == ("Ada", "Bo", None)
  assert list(model.gallery.counts) == [{2: 45, 3: 15}[version]] * 3
  embedded = model.embed(model.windows(capture(10, 0)))
  first_stored = model.gallery.enrolments[0].embeddings[0]
  np.testing.assert_allclose(first_stored, embedded[0], atol=1e-5)
  answers = {who: named(model, None, captures[who]) for who in (10, 12, *STRANGERS)}
  assert answers.pop(10).count("Ada") + answers.pop(12).count("Bo") >= 6
  assert np.mean(np.not_equal(list(answers.values()), None)) <= 0.1

  wipid_jax.enroll(path, "Cy", captures[11])
  changed = wipid_jax.load_gallery(path).gallery
  assert changed.people == ("Ada", "Bo", "Cy")
  np.testing.assert_equal(changed.centroids[:3], model.gallery.centroids)


@first_release
def test_a_change_keeps_everyone_else_in_a_gallery(stored, values, wipid, tmp_path):
  path = shutil.copy(stored / "blend.gallery", tmp_path / "gallery")
  assert (
    "'Ada' or 'ada'" in wipid("forget", f"--gallery={path}", "--person=ADA").refusal
  )
  assert wipid("forget", f"--gallery={path}", "--person=ada").status == 0
  gallery = wipid_jax.Gallery.open(path)
  assert (gallery.people, list(gallery.counts)) == (("Ada", "Bo"), [15, 15])
  np.testing.assert_equal(gallery.centroids, values["blend gallery"][[0, 2]])


def test_a_half_trained_run_ends_with_the_same_network(stored, tmp_path):
  whole = wipid_jax.load(stored / "blend")
  half = shutil.copytree(stored / "half", tmp_path / "half")
  resumed = wipid_jax.train(
    wipid_jax.Dataset.open(stored / "three"), half, whole.config
  )
  np.testing.assert_allclose(
    resumed.variables["params"]["head"]["people"],
    whole.variables["params"]["head"]["people"],
    atol=1e-3,
  )


@later_releases
@each_run
def test_the_call_that_made_a_run_still_returns_it(stored, name):
  data, recipe, settings = RUNS[name]
  dataset, config = (
    wipid_jax.Dataset.open(stored / data),
    wipid_jax.load_config(recipe, settings),
  )
  assert (
    wipid_jax.train(dataset, stored / name, config).hash
    == wipid_jax.load(stored / name).hash
  )
  with pytest.raises(wipid_jax.WipidError, match="holds another run"):
    wipid_jax.train(dataset, stored / name, config.updated({"train.epochs": 50}))


@each_run
def test_a_run_is_saved_again_with_its_answers_and_galleries(stored, name, tmp_path):
  old = wipid_jax.load(stored / name)
  old.save(tmp_path / "once")
  wipid_jax.load(tmp_path / "once").save(tmp_path / "twice")
  answers = [
    run.identify(capture(12, 20), run.open_gallery(stored / f"{name}.gallery"))
    for run in (old, wipid_jax.load(tmp_path / "twice"))
  ]
  assert answers[0] == answers[1]


@third_release
def test_own_parts_a_calibrated_network_and_a_pretraining_keep_their_values(stored):
  values, three = np.load(stored / "other_values.npz"), Dataset.open(stored / "three")
  runs = {"own": {"config": own.__file__}, "eight": {}}
  for name, options in runs.items():
    run = wipid_jax.load(stored / name, **options)
    found = run.embed(run.windows(capture(0, 20)))
    np.testing.assert_allclose(found, values[name], atol=1e-4)
  assert 0 < run.calibration.openness < 1
  pretrained = wipid_jax.pretrain(three, stored / "pretrained", run.config)
  found = pretrained.reconstruct(three.arrays()[0][:2])[1]
  np.testing.assert_allclose(found, values["pretrained"], atol=1e-4)
  values.close()
  stored_config = wipid_jax.load(stored / "own", config=own.__file__).config
  # Nothing can tell whether those parts are still the same in training.
  with pytest.raises(wipid_jax.WipidError, match="was upgraded"):
    wipid_jax.train(three, stored / "own", stored_config)


@pytest.mark.slow
@pytest.mark.parametrize(
  ("name", "printed"),
  [("api_2", "\nGuest {"), ("api_3", "\nGuest {"), ("own-training_3", "2 of 2 epochs")],
)
def test_a_released_page_of_python_still_runs(wipid, tmp_path, name, printed):
  page = Path(__file__).with_name(f"{name}.md")
  with contextlib.chdir(tmp_path):
    assert {wipid(*command).status for command in pages.commands(page)} == {0}
  assert printed in pages.run_program(tmp_path, *pages.snippets(page)).stdout
