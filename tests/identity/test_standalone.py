"""A gallery that needs no run."""

import stat

import numpy as np
import pytest

import wipid_jax
from tests.capture import samples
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
    assert f"Enrolled 5 captures of {name}." in done.out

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


def test_forgetting_gives_the_model_of_a_gallery_that_never_held_them(
  capture, tmp_path
):
  for path, people in {"with": (0, 1, 2), "without": (0, 2)}.items():
    for person in people:
      captures = [capture(person, n) for n in range(3)]
      wipid_jax.enroll(tmp_path / path, f"person {person}", captures)
  before = wipid_jax.load_gallery(tmp_path / "with").hash
  wipid_jax.Gallery.update(tmp_path / "with", lambda g: g.without("person 1"))
  after, never = (wipid_jax.load_gallery(tmp_path / p) for p in ("with", "without"))
  assert before != after.hash == never.hash
  assert b"person 1" not in (tmp_path / "with").read_bytes()


def test_centroids_are_those_of_the_models_own_embeddings(capture, tmp_path):
  captures = [capture(person)[:200] for person in (0, 1)]
  for person, own in enumerate(captures):
    wipid_jax.enroll(tmp_path / "g", str(person), [own], window=200)
  model = wipid_jax.load_gallery(tmp_path / "g")
  embedded = np.concatenate([model.embed(model.windows(own)) for own in captures])
  np.testing.assert_allclose(embedded, model.gallery.centroids, atol=0.02)
  assert model.identify(captures[0]).person is None  # One window vouches for nobody.


def test_mistakes_leave_it_as_it_was(wipid, capture, tmp_path):
  path = tmp_path / "g"
  wipid_jax.enroll(path, "Ada", [capture(0)])
  stored = path.read_bytes()
  (tmp_path / "esp").write_bytes(b"".join(samples.streams(300)["esp32"][1]))
  for flags, cause in [
    ([tmp_path / "log"], "already enrolled as Ada"),
    ([tmp_path / "esp"], "has 1 x 52"),
    (["--window=64", tmp_path / "log"], "Leave out --window"),
  ]:
    assert cause in wipid("enroll", f"--gallery={path}", "--person=Bo", *flags).refusal
  assert path.read_bytes() == stored
