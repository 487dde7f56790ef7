"""`wipid predict`, `enroll`, `people` and `forget` on Intel logs."""

import datetime
import functools

import numpy as np
import pytest
from scipy.spatial.distance import cosine

import wipid_jax
from tests.data.builders import write_log
from tests.runs import WINDOW

STRANGER = 8


@pytest.fixture
def predict(wipid, linear_run):
  return lambda *rest: wipid("predict", f"--workdir={linear_run}", *rest)


@pytest.fixture
def gallery(tmp_path):
  return f"--gallery={tmp_path / 'home.gallery'}"


@pytest.fixture
def enroll(wipid, linear_run, gallery):
  return lambda *rest: wipid("enroll", f"--workdir={linear_run}", gallery, *rest)


def test_each_file_gets_a_line_with_its_person(predict, new_log):
  logs = [new_log(person) for person in range(3)]
  answers = predict("--json", "--false_accept_rate=0.3", *logs).json
  assert [(a["path"], a["person"], a["nearest"], a["windows"]) for a in answers] == [
    (str(log), f"sim0{n}", f"sim0{n}", 4) for n, log in enumerate(logs, 1)
  ]


def test_the_score_is_the_cosine_that_python_gives(predict, new_log, linear_run):
  identifier, capture = wipid_jax.load(linear_run), wipid_jax.read_capture(new_log(0))
  mean = identifier.embed(identifier.windows(capture)).mean(axis=0)
  [answer] = predict("--json", new_log(0)).json
  assert answer["score"] == identifier.identify(capture).score
  expected = 1 - cosine(mean, identifier.gallery.centroids[0])
  assert answer["score"] == pytest.approx(expected, abs=1e-5)


def test_a_stranger_is_unknown_unless_the_set_is_closed(predict, new_log):
  answered = predict(new_log(STRANGER))
  assert ": unknown (nearest sim" in answered.out
  assert "enrol that capture for them too" in answered.err
  [forced] = predict("--json", "--closed_set", new_log(STRANGER)).json
  assert forced["person"] == forced["nearest"] and forced["threshold"] is None


def test_a_claim_holds_for_the_right_person_only(predict, new_log):
  right, wrong = predict("--claim=sim01", new_log(0), new_log(1)).out.splitlines()
  assert ": sim01 (" in right
  assert ": not sim01 (score" in wrong and "; nearest sim02)" in wrong


@pytest.mark.parametrize(
  ("fields", "message"),
  [
    ({"packets": 60}, "is too short: it holds 60 packets"),
    ({"packets": 200, "rate": 10}, "at 10 packets/s"),
    ({"time": np.arange(180) / 100 + np.arange(180) // 60 * 5}, "no stretch long"),
  ],
)
def test_a_log_that_the_model_cannot_judge_is_refused(
  predict, tmp_path, fields, message
):
  refusal = predict(write_log(tmp_path / "odd.dat", **fields)).refusal
  assert "odd.dat" in refusal
  assert message in refusal


def test_a_log_of_another_shape_is_refused(wipid, tiny_run, new_log):
  refusal = wipid("predict", f"--workdir={tiny_run}", new_log(0)).refusal
  assert (
    "has 3 x 30 (antennas x subcarriers), but the earlier captures have 2 x 4"
    in refusal
  )


def test_bad_files_do_not_stop_the_good_ones(predict, new_log, tmp_path):
  (tmp_path / "empty.dat").touch()
  answered = predict("--json", tmp_path / "no.dat", tmp_path / "empty.dat", new_log(0))
  assert "no.dat" in answered.refusal
  assert "empty.dat" in answered.refusal
  assert [answer["nearest"] for answer in answered.json] == ["sim01"]


@pytest.mark.parametrize(
  ("flags", "message"),
  [
    ("--claim=nobody", "does not hold 'nobody'"),
    ("--claim=sim01 --closed_set", "Use one"),
    ("--false_accept_rate=5", "Use a share"),
    ("--gallery=missing", "There is no gallery at missing"),
    ("--workdir=missing", "missing is not a wipid run"),
  ],
)
def test_flags_that_make_no_sense_are_refused(predict, new_log, flags, message):
  assert message in predict(*flags.split(), new_log(0)).refusal


def test_a_gallery_knows_only_who_was_enrolled_and_not_forgotten(
  enroll, predict, wipid, gallery, new_log
):
  def people():
    logs = new_log(STRANGER), new_log(0), new_log(1)
    return [answer["person"] for answer in predict(gallery, "--json", *logs).json]

  enroll("--person=first", new_log(0, 1), new_log(0, 2))
  enrolled = enroll("--person=new/one", *(new_log(STRANGER, n) for n in (1, 2, 3)))
  assert enrolled.out.startswith("Enrolled 12 windows of new/one.")
  assert people() == ["new/one", "first", None]
  assert "holds 1 person" in wipid("forget", gallery, "--person=new/one").out
  assert people() == [None, "first", None]


def test_an_enrolled_empty_room_is_an_answer(enroll, predict, wipid, gallery, new_log):
  enroll("--empty", new_log(None, 1), new_log(None, 2))
  assert "holds nobody" in predict(gallery, new_log(None)).refusal
  enroll("--person=first", new_log(0, 1))
  assert ": nobody there" in predict(gallery, new_log(None)).out
  wipid("forget", gallery, "--empty")
  assert ": unknown" in predict(gallery, new_log(None)).out


def test_another_model_can_neither_use_nor_change_a_gallery(
  enroll, predict, gallery, tiny_run, new_log, tmp_path
):
  wipid_jax.load(tiny_run).gallery.save(tmp_path / "home.gallery")
  before = (tmp_path / "home.gallery").read_bytes()
  for refused in (predict(gallery, new_log(0)), enroll("--person=x", new_log(0))):
    assert "home.gallery belongs to another model" in refused.refusal
  assert (tmp_path / "home.gallery").read_bytes() == before


@pytest.mark.parametrize("has_run", [True, False])
def test_every_bad_file_is_named_and_nothing_is_enrolled(
  enroll, wipid, gallery, new_log, tmp_path, has_run
):
  slow = write_log(tmp_path / "slow.dat", packets=400, rate=10)
  files = new_log(0), new_log(0, 1), new_log(0, packets=9), slow, tmp_path / "lost.dat"
  command = enroll if has_run else functools.partial(wipid, "enroll", gallery)
  lines = command("--person=x", *files).refusal.splitlines()
  causes = "is too short", "at 10 packets/s", "lost.dat", "Nothing was enrolled"
  assert [cause in line for cause, line in zip(causes, lines, strict=True)] == [
    True
  ] * 4
  assert "train" not in " ".join(lines).replace(str(tmp_path), "")
  assert not (tmp_path / "home.gallery").exists()


@pytest.mark.parametrize("flags", [(), ("--person=x", "--empty")])
def test_an_entry_is_a_person_or_the_room(enroll, new_log, flags):
  assert "either --person=NAME or --empty" in enroll(*flags, new_log(0)).refusal


def test_a_caveat_is_in_the_json_too(enroll, predict, gallery, new_log):
  enroll("--person=Ada", new_log(0, packets=WINDOW))
  [answer] = predict(gallery, "--json", new_log(0, 1)).json
  assert "Too little is enrolled to name Ada" in answer["caveat"]


def test_a_capture_enrols_once_and_under_one_name(enroll, new_log, tmp_path):
  enroll("--person=Ada", new_log(0))
  before = (tmp_path / "home.gallery").read_bytes()
  trimmed = tmp_path / "trimmed.dat"
  trimmed.write_bytes(new_log(0).read_bytes()[7 * 215 :])
  for flag in ("--person=Bo", "--empty"):
    refusal = enroll(flag, new_log(1), trimmed, "lost.dat").refusal
    assert "trimmed.dat is already enrolled as Ada" in refusal and "lost.dat" in refusal
  assert (tmp_path / "home.gallery").read_bytes() == before
  again = enroll("--person=ada ", trimmed, new_log(0, 1), new_log(0, 1))
  assert "Enrolled 4 windows of Ada." in again.out
  assert f"Passed over {trimmed}, which Ada has" in again.err


@pytest.mark.parametrize("noise", [0, 2])
def test_a_capture_without_signal_is_refused(enroll, new_log, tmp_path, noise):
  np.save(
    tmp_path / "flat.npy", np.random.default_rng(0).normal(20, noise, (200, 3, 30))
  )
  refused = enroll("--person=x", "--axes=T,A,S", new_log(0), tmp_path / "flat.npy")
  assert "flat.npy holds no signal" in refused.refusal
  assert not (tmp_path / "home.gallery").exists()


def test_one_wrong_enrolment_is_undone(enroll, wipid, gallery, new_log, tmp_path):
  enroll("--person=Ada", new_log(0), new_log(0, 1))
  before = (tmp_path / "home.gallery").read_bytes()
  for which in ("2", "last"):
    enroll("--person=Ada", new_log(1))
    assert (
      "The last is 2"
      in wipid("forget", gallery, "--person=Ada", "--enrolment=3").refusal
    )
    assert wipid("forget", gallery, "--person=Ada", f"--enrolment={which}").status == 0
    assert (tmp_path / "home.gallery").read_bytes() == before


def test_people_are_listed_with_their_captures_and_doubles(
  enroll, wipid, gallery, new_log
):
  for name, person, first in (("Ada", 0, 0), ("Bo\x1b", 1, 0), ("Twin", 0, 3)):
    done = enroll(f"--person={name}", *(new_log(person, first + n) for n in range(3)))
  assert "Hard to tell apart: Twin and Ada" in done.err
  rows = wipid("people", gallery, "--json").json
  assert [(r["person"], r["captures"], r["windows"], r["too_like"]) for r in rows] == [
    ("Ada", 3, 12, ["Twin"]),
    ("Bo\x1b", 3, 12, []),
    ("Twin", 3, 12, ["Ada"]),
  ]
  when = datetime.datetime.fromisoformat(rows[0]["enrolments"][0]["time"])
  assert abs(datetime.datetime.now(datetime.UTC) - when).total_seconds() < 600
  assert "Bo\\x1b: 12 windows of 3 captures" in wipid("people", gallery).out


def test_a_gallery_starts_from_the_runs_people(
  enroll, predict, gallery, new_log, simulated_data
):
  assert "holds 8 people" in enroll("--from_run").out
  assert (
    predict(gallery, "--json", new_log(0)).json == predict("--json", new_log(0)).json
  )
  assert "holds 9 people" in enroll("--from_run", "--person=x", new_log(STRANGER)).out
  trained_on = (simulated_data.parent / "logs" / "sim01").rglob("*.dat")
  assert "already enrolled as sim01" in enroll("--person=y", *trained_on).refusal


def test_the_empty_room_changes_nobodys_threshold(enroll, predict, gallery, new_log):
  enroll("--from_run")
  before = predict(gallery, "--json", new_log(0)).json
  enroll("--empty", new_log(None), new_log(None, 1))
  assert predict(gallery, "--json", new_log(0)).json == before


def test_likely_mix_ups_get_a_note(enroll, new_log):
  enroll("--person=José", new_log(0), new_log(0, 1))
  enroll("--person=Bo", *(new_log(3, n) for n in range(1, 6)))
  assert (
    "look like Bo. If they are not of José" in enroll("--person=José", new_log(3)).err
  )
  assert "Jose and José count as different" in enroll("--person=Jose", new_log(1)).err
