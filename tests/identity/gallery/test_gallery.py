"""A gallery as a value and as a file."""

import dataclasses
import os
import signal
import stat

import numpy as np
import pytest

from tests.runs import finish, python
from tools.trials import noon_of
from wipid_jax import Gallery, WipidError

NOBODY = Gallery("model", 4)
EMBEDDINGS = np.random.default_rng(0).normal(3, 1, (6, 4)).astype(np.float32)

# Enrols names in turn; with KILL among them, it dies just before the file is replaced.
ENROLLING = """
import os, signal, sys
import numpy as np
from wipid_jax import Gallery

path, *names = sys.argv[1:]
if "KILL" in names:
  os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL)
for name in names:
  Gallery.update(path, lambda gallery: gallery.with_windows(name, np.ones((1, 4))))
"""


def enrol(path, name, embeddings=EMBEDDINGS):
  return Gallery.update(path, lambda g: g.with_windows(name, embeddings), NOBODY)


def every_byte(folder):
  return b"".join(os.fsencode(p.name) + p.read_bytes() for p in folder.iterdir())


def test_enrolling_in_parts_gives_the_mean_of_all_windows(tmp_path):
  enrol(tmp_path / "g", "a", EMBEDDINGS[:1])
  enrol(tmp_path / "g", "b")
  enrol(tmp_path / "g", "a", EMBEDDINGS[1:])
  gallery = Gallery.open(tmp_path / "g")
  np.testing.assert_allclose(gallery.centroids, [EMBEDDINGS.mean(0)] * 2, atol=1e-6)
  assert (sorted(gallery.people), list(gallery.counts)) == (["a", "b"], [6, 6])


def test_each_day_gets_its_own_centroid_and_leaves_with_the_person():
  monday, tuesday, other = np.eye(4)[:3, None] + [[0, 0, 0, n / 9] for n in (-1, 0, 1)]
  gallery = NOBODY.with_windows("a", monday, time=noon_of(0))
  gallery = gallery.with_windows("a", monday + other / 10, time=noon_of(0) + 3600)
  gallery = gallery.with_windows("a", tuesday, time=noon_of(1)).with_windows("b", other)
  assert (gallery.names, list(gallery.counts)) == (("a", "a", "b"), [6, 3, 3])
  np.testing.assert_allclose(
    gallery.centroids[:2], [[1, 0, 0.05, 0], [0, 1, 0, 0]], atol=1e-6
  )
  scores = np.array([[1.0, 2, 3], [6, 5, 4]])
  np.testing.assert_equal(gallery.best_by_entry(scores), [[2, 3], [6, 4]])
  assert gallery.without("a").names == ("b",)


def test_only_its_owner_can_read_it(tmp_path):
  enrol(tmp_path / "g", "a")
  (tmp_path / "g").chmod(0o644)
  enrol(tmp_path / "g", "b")
  assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {0o600}


@pytest.mark.parametrize(
  "name", ["../up", "a\nb\0", "名前", "None", "null", "\udcff", "x" * 5000], ids=len
)
def test_any_name_is_kept_and_never_becomes_a_path(tmp_path, name):
  enrol(tmp_path / "in" / "g", name)
  assert Gallery.open(tmp_path / "in" / "g").people == (name,)
  assert {path.name for path in tmp_path.rglob("*")} <= {"in", "g", ".g.lock"}


@pytest.mark.parametrize(
  "typed", ["Jose\u0301 Ng", "JOSÉ NG", " José  Ng\t", "\ufeffJosé\u00a0Ng"], ids=ascii
)
def test_a_name_is_one_person_however_it_was_typed(typed):
  gallery = NOBODY.with_windows("José Ng ", EMBEDDINGS).with_windows(typed, EMBEDDINGS)
  assert (gallery.people, list(gallery.counts)) == (("José Ng",), [12])
  assert gallery.without(typed).people == ()


@pytest.mark.parametrize(
  ("name", "embeddings"), [(" ", EMBEDDINGS), ("a", EMBEDDINGS * np.nan), ("a", [])]
)
def test_a_refused_enrolment_changes_nothing(tmp_path, name, embeddings):
  enrol(tmp_path / "g", "a")
  before = every_byte(tmp_path)
  with pytest.raises(WipidError):
    enrol(tmp_path / "g", name, embeddings)
  assert every_byte(tmp_path) == before


def test_enrolments_at_once_lose_nobody(tmp_path):
  NOBODY.save(tmp_path / "g")
  names = [[f"{side}{number}" for number in range(60)] for side in "ab"]
  ended = finish(*(python("-c", ENROLLING, tmp_path / "g", *own) for own in names))
  assert ended == [(0, "", "")] * 2
  assert set(Gallery.open(tmp_path / "g").people) == {*names[0], *names[1]}


def test_forgetting_leaves_no_trace_even_after_a_killed_enrolment(tmp_path, wipid):
  path = tmp_path / "g"
  enrol(path, "stays", EMBEDDINGS[:2])
  enrol(path, "leaves")
  centroid = EMBEDDINGS[-1].tobytes()
  [(status, _, _)] = finish(python("-c", ENROLLING, path, "KILL"))
  assert status == -signal.SIGKILL
  assert Gallery.open(path).people == ("stays", "leaves")
  assert every_byte(tmp_path).count(centroid) == 2  # The killed writer's draft too.

  assert wipid("forget", f"--gallery={path}", "--person=leaves").status == 0
  assert Gallery.open(path).people == ("stays",)
  assert centroid not in every_byte(tmp_path)
  assert b"leaves" not in every_byte(tmp_path)


def test_forgetting_whoever_was_never_stored_deletes_their_draft(tmp_path, wipid):
  enrol(tmp_path / "g", "stays")
  finish(python("-c", ENROLLING, tmp_path / "g", "KILL"))
  assert b"KILL" in every_byte(tmp_path)
  assert wipid("forget", f"--gallery={tmp_path / 'g'}", "--person=KILL").refusal
  assert b"KILL" not in every_byte(tmp_path)


def test_forgetting_someone_absent_lists_who_is_there(tmp_path, wipid):
  enrol(tmp_path / "g", "a\x1b[2J")
  refused = wipid("forget", f"--gallery={tmp_path / 'g'}", "--person=b")
  assert r"does not hold 'b'. It holds a\x1b[2J." in refused.refusal


def test_a_file_that_is_no_gallery_is_not_overwritten(tmp_path):
  (tmp_path / "notes").write_text("mine")
  np.savez(tmp_path / "arrays.npz", x=EMBEDDINGS)
  before = every_byte(tmp_path)
  for name in ("notes", "arrays.npz", ""):
    with pytest.raises(WipidError, match="a wipid gallery"):
      enrol(tmp_path / name, "a")
  assert every_byte(tmp_path) == before


def test_any_flipped_byte_is_reported_or_harmless(tmp_path):
  path = tmp_path / "g"
  expected, whole = enrol(path, "a"), path.read_bytes()
  for at in range(len(whole)):
    path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :])
    try:
      found = Gallery.open(path)
    except WipidError as error:
      assert str(path) in str(error)
    else:
      np.testing.assert_equal(dataclasses.asdict(found), dataclasses.asdict(expected))
