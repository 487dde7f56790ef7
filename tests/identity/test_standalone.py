"""A gallery that needs no run."""

import json
import stat
import tracemalloc

import jax
import numpy as np
import pytest

import wipid_jax
from tests.capture import samples
from tests.data.builders import write_log
from tests.runs import finish, python
from wipid_jax import Capture
from wipid_jax.data import Reading
from wipid_jax.data.simulate import simulate_log


@pytest.fixture(scope="module")
def walks(real_data):
  return {
    folder.name: sorted(folder.glob("*.dat"))
    for folder in (*(real_data / "walk3/people").iterdir(), real_data / "walk3/empty")
  }


def test_a_household_is_named_and_a_stranger_and_the_room_are_not(
  wipid, walks, tmp_path
):
  gallery = f"--gallery={tmp_path / 'home'}"
  for name in ("p1", "p2"):
    done = wipid("enroll", gallery, f"--person={name}", *walks[name][::3])
    assert f"Enrolled 25 windows of {name}." in done.out

  def named(files):
    return [row["person"] for row in wipid("predict", gallery, "--json", *files).json]

  for name in ("p1", "p2"):
    answers = named(walks[name][1::3])
    assert set(answers) <= {name, None} and answers.count(name) >= 2
  assert set(named([*walks["p3"], *walks["empty"]])) == {None}
  assert stat.S_IMODE((tmp_path / "home").stat().st_mode) == 0o600
  assert [row["captures"] for row in wipid("people", gallery, "--json").json] == [5, 5]


@pytest.fixture
def capture(tmp_path):
  def read(person, recording=0):
    (tmp_path / "log").write_bytes(simulate_log(person, recording=recording))
    return wipid_jax.read_capture(tmp_path / "log")

  return read


def test_enrolling_and_predicting_import_no_jax(new_log, tmp_path):
  gallery = f"--gallery={tmp_path / 'home'}"
  commands = [
    ["enroll", gallery, f"--person={person}", str(new_log(person, packets=1000))]
    for person in (0, 1)
  ]
  commands += [
    ["predict", gallery, "--timeline", str(new_log(0, recording=1, packets=1000))],
    ["predict", gallery, "--closed_set", str(new_log(1, recording=1))],
  ]
  program = (
    "import sys; from wipid_jax.cli import main; "
    f"print([main.run(each) for each in {commands!r}], 'jax' in sys.modules)"
  )
  [(_, out, err)] = finish(python("-c", program))
  *_, answer, last = out.splitlines()
  assert last == "[0, 0, 0, 0] False", err
  assert ".dat: 1 (" in answer


def test_numpy_and_jax_give_the_same_embeddings(capture, tmp_path):
  for person in (0, 1):
    wipid_jax.enroll(tmp_path / "home", str(person), [capture(person)])
  identifier = wipid_jax.load_gallery(tmp_path / "home")
  windows = identifier.windows(capture(0, 1))
  np.testing.assert_allclose(
    identifier.embed(windows), identifier.outputs(windows).embedding, rtol=1e-5
  )


def test_forgetting_gives_the_model_of_a_gallery_that_never_held_them(
  capture, tmp_path
):
  for path, people in {"with": (0, 1, 2), "without": (0, 2)}.items():
    for person in people:
      captures = [capture(person, n) for n in range(3)]
      wipid_jax.enroll(tmp_path / path, f"person {person}", captures)

  def answer(path):
    return wipid_jax.load_gallery(tmp_path / path).identify(capture(0, 9))

  before = answer("with")
  wipid_jax.Gallery.update(tmp_path / "with", lambda g: g.without("person 1"))
  assert before != answer("with") == answer("without")
  assert b"person 1" not in (tmp_path / "with").read_bytes()


def test_centroids_are_those_of_the_models_own_embeddings(capture, tmp_path):
  captures = [capture(person)[:200] for person in (0, 1)]
  for person, own in enumerate(captures):
    wipid_jax.enroll(tmp_path / "g", str(person), [own], window=200)
  model = wipid_jax.load_gallery(tmp_path / "g")
  embedded = np.concatenate([model.embed(model.windows(own)) for own in captures])
  np.testing.assert_allclose(embedded, model.gallery.centroids, atol=1e-5)
  assert model.identify(captures[0]).person is None  # One window vouches for nobody.


def test_mistakes_leave_it_as_it_was(wipid, capture, tmp_path):
  path = tmp_path / "g"
  wipid_jax.enroll(path, "Ada", [capture(0)])
  stored = path.read_bytes()
  (tmp_path / "esp").write_bytes(b"".join(samples.streams(300)["esp32"][1]))
  for flags, cause in [
    ([tmp_path / "log"], "already enrolled as Ada"),
    ([tmp_path / "esp"], "with the esp32 radio"),
    (["--window=64", tmp_path / "log"], "Leave out --window"),
  ]:
    assert cause in wipid("enroll", f"--gallery={path}", "--person=Bo", *flags).refusal
  assert path.read_bytes() == stored


@pytest.fixture
def home(capture, tmp_path):
  for person, name in enumerate(("Ada", "Bo")):
    wipid_jax.enroll(tmp_path / "home", name, [capture(person, n) for n in range(6)])
  return tmp_path / "home"


def test_its_identifier_saves_enrols_and_gives_logits_like_a_runs(home, capture):
  stored, model = home.read_bytes(), wipid_jax.load_gallery(home)
  model.gallery.save(home)
  assert home.read_bytes() == stored

  windows = model.windows(capture(1, 9))
  logits = jax.jit(model.apply)(model.variables, windows).logits
  cosines = model.matcher().cosines(model.embed(windows))
  np.testing.assert_allclose(logits, 16 * cosines, atol=1e-3)
  assert set(logits.argmax(axis=1).tolist()) == {1}

  gallery = model.enroll(home, "Cy", [model.windows(capture(2, n)) for n in range(6)])
  assert model.identify(capture(2, 9), gallery).person == "Cy"
  assert wipid_jax.load_gallery(home).people == ("Ada", "Bo", "Cy")


def test_its_export_gives_the_scores_of_predict(home, capture, tmp_path):
  model = wipid_jax.load_gallery(home)
  written = wipid_jax.export(model, tmp_path / "model")
  exported = jax.export.deserialize(bytearray(written.model.read_bytes()))
  embeddings = exported.call(model.windows(capture(1, 9)))["embedding"]
  centroids = np.array(json.loads(written.people.read_text())["centroids"])
  score = wipid_jax.score(embeddings, centroids).max()
  assert score == pytest.approx(model.identify(capture(1, 9)).score, abs=1e-4)


def noisy_profile(time, channels=(3, 30)):
  random = np.random.default_rng(len(time))
  amplitude = random.uniform(5, 25, channels) + random.random((len(time), *channels))
  return Capture.from_array(amplitude, time=time)


@pytest.mark.parametrize(
  ("time", "packets"),
  [
    (np.arange(22_000) / 2200, 4400),
    (np.arange(400) / 20, 40),
    (np.arange(4000) // 10 / 4 + np.arange(4000) % 10 / 2000, 80),
    (np.arange(800) / 500, 760),
  ],
  ids=["fast", "slow", "bursts", "short"],
)
def test_a_window_is_two_seconds_or_what_fits(tmp_path, time, packets):
  wipid_jax.enroll(tmp_path / "g", "Ada", [noisy_profile(time)])
  assert wipid_jax.load_gallery(tmp_path / "g").input_shape == (3, 30, packets)


def test_forgetting_removes_the_sender_that_was_picked_for_them(capture, tmp_path):
  senders = {"Ada": "aa:aa:aa:aa:aa:aa", "Bo": "bb:bb:bb:bb:bb:bb"}
  path = tmp_path / "g"
  for person, (name, sender) in enumerate(senders.items()):
    wipid_jax.enroll(path, name, [capture(person)], reading=Reading(sender=sender))
  assert wipid_jax.load_gallery(path).profile.reading.sender == senders["Ada"]
  wipid_jax.Gallery.update(path, lambda gallery: gallery.without("Ada"))
  assert wipid_jax.load_gallery(path).profile.reading.sender == senders["Bo"]
  assert senders["Ada"].encode() not in path.read_bytes()


def test_enrolling_holds_neither_a_whole_log_nor_a_square_of_channels(wipid, tmp_path):
  def peak(work, *arguments):
    tracemalloc.start()
    try:
      work(*arguments)
      return tracemalloc.get_traced_memory()[1]
    finally:
      tracemalloc.stop()

  def enroll(packets):
    flags = f"--gallery={tmp_path / str(packets)}", "--person=Ada"
    log = write_log(tmp_path / f"{packets}.dat", packets=packets)
    return peak(wipid, "enroll", *flags, log)

  assert enroll(120_000) < 1.5 * enroll(30_000)
  wipid_jax.enroll(
    tmp_path / "g", "Ada", [noisy_profile(np.arange(200) / 20, (2, 996))]
  )
  assert peak(wipid_jax.load_gallery, tmp_path / "g") < 4 * 1992**2 / 4


def test_a_walk_whose_gain_jumps_holds_a_signal(real_data, tmp_path):
  walk = wipid_jax.read_capture(real_data / "moves5/p3/bedroom/walking_03.dat")
  assert wipid_jax.enroll(tmp_path / "g", "Ada", walk).counts == [len(walk) // 40]


def test_a_path_in_place_of_a_capture_is_explained(tmp_path):
  with pytest.raises(wipid_jax.WipidError, match="as `read_capture` gives"):
    wipid_jax.enroll(tmp_path / "g", "Ada", ["walk.dat"])
