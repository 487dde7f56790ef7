"""From bytes to decisions, on a clock that the tests move."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import wipid_jax
from tests.capture import samples
from tests.live.rig import (
  RECORD,
  STEP,
  Bench,
  edited,
  file_scores,
  records,
  unbroken,
  visit,
)
from tests.runs import WINDOW
from wipid_jax.ingest.convert import convert
from wipid_jax.live.sources.readers import Chunk, Origin


@pytest.fixture
def capture_of(tmp_path):
  def read(log):
    (tmp_path / "log.dat").write_bytes(log)
    return wipid_jax.read_capture(tmp_path / "log.dat")

  return read


def scores(bench):
  """Of the windows that a file without gaps would have too."""
  return [d["score"] for d in bench.decisions if d["packet"] % WINDOW == 0]


def divided(data, pieces):
  cuts = np.unique(np.random.default_rng(0).integers(1, len(data), pieces))
  return [data[a:b] for a, b in itertools.pairwise([0, *cuts, len(data)])]


@pytest.mark.parametrize("order", ["big", "little"])
def test_split_reads_and_garbage_leave_the_files_scores(
  bench, identifier, capture_of, order
):
  log = unbroken(visit(0), visit(1))
  sent = [r[1::-1] + r[2:] if order == "little" else r for r in records(log)]
  for at in (0, 57, 250):
    sent[at] = np.random.default_rng(at).bytes(999) + sent[at]
  bench.send(*divided(b"".join(sent), 300))
  assert [d["packet"] for d in bench.decisions] == [*range(WINDOW, 401, STEP)]
  assert_allclose(scores(bench), file_scores(identifier, capture_of(log)), atol=1e-5)


def test_real_logs_with_absent_antennas_keep_the_files_scores(real_data, tmp_path):
  logs = sorted(real_data.glob("days5/*/2024-11-30/*.dat"))
  for log in logs[::5]:
    folder = tmp_path / "logs" / log.parts[-3]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / log.name).write_bytes(log.read_bytes())
  convert(tmp_path / "logs", tmp_path / "data", window=48)
  wipid_jax.train(wipid_jax.Dataset.open(tmp_path / "data"), tmp_path / "run", "lda")
  identifier, capture = (
    wipid_jax.load(tmp_path / "run"),
    wipid_jax.read_capture(logs[1]),
  )
  assert not capture.present.all()
  bench = Bench(identifier)
  bench.send(*divided(logs[1].read_bytes(), 40))
  own = [decision["score"] for decision in bench.decisions[::4]]
  assert_allclose(own, file_scores(identifier, capture), atol=1e-5)


@pytest.mark.parametrize("first_packets", [200, 201, 212, 224])
def test_a_new_person_shows_in_about_two_windows(bench, first_packets):
  bench.send(unbroken(visit(0, first_packets), visit(1, 3 * WINDOW)))
  names = [name for name, _ in itertools.groupby(d["person"] for d in bench.decisions)]
  assert (names[0], names[-1]) == ("sim01", "sim02")
  changed = next(d["packet"] for d in bench.decisions if d["person"] == "sim02")
  assert first_packets < changed <= first_packets + 2 * WINDOW + STEP


def test_a_window_of_someone_else_does_not_change_the_name(bench):
  bench.send(unbroken(visit(0), visit(1, WINDOW), visit(0)))
  assert "sim02" in {decision["window_person"] for decision in bench.decisions}
  assert {decision["person"] for decision in bench.decisions} == {"sim01"}


def test_the_enrolled_empty_room_is_nobody(identifier, capture_of, tmp_path):
  for name, person in (("someone", 0), (None, None)):
    windows = identifier.windows(capture_of(visit(person, recording=21)))
    more = identifier.windows(capture_of(visit(person, recording=22)))
    identifier.enroll(tmp_path / "gallery", name, [windows, more])
  bench = Bench(identifier, tmp_path / "gallery")
  bench.send(visit(None))
  assert (bench.status["state"], bench.status["person"]) == ("nobody there", None)


def test_the_name_ends_with_the_signal_and_old_packets_stay_behind(bench):
  log = unbroken(visit(0, 3 * WINDOW))
  bench.send(log[: WINDOW * RECORD])
  bench.wait(2.9)
  assert bench.status["person"] == "sim01"
  bench.send(b"bytes are no packets" * 50)
  bench.wait(0.2)
  assert (bench.status["state"], bench.status["person"]) == ("no signal", None)
  bench.send(log[WINDOW * RECORD : (2 * WINDOW - 1) * RECORD])
  assert (bench.status["state"], len(bench.decisions)) == ("collecting", 1)


@pytest.mark.parametrize("interval_s", [1.5, 2.5])
def test_the_name_does_not_outlive_a_trickle_or_a_gap(bench, interval_s):
  microseconds = np.cumsum([10_000] * WINDOW + [int(interval_s * 1e6)] * 2)
  log = edited(visit(0, WINDOW + 2), timestamp=microseconds)
  bench.send(log[: WINDOW * RECORD], log[WINDOW * RECORD :])
  assert [decision["person"] for decision in bench.decisions] == ["sim01"]
  assert bench.status["state"] == "collecting"


def test_a_second_sender_waits_until_the_first_has_gone(bench, identifier, capture_of):
  first, second = unbroken(visit(0)), unbroken(visit(1, 4 * WINDOW))
  half = len(second) // 2
  for own, other in zip(divided(first, 50), divided(second[:half], 50), strict=True):
    bench.send(own, sender="first")
    bench.send(other, sender="second")
  assert bench.notices == ["Ignoring second while another is sending."]
  bench.send(b"", sender="first")
  assert bench.status["state"] == "no signal"
  bench.send(second[half:], sender="second")
  expected = [file_scores(identifier, capture_of(log)) for log in (first, second)]
  assert_allclose(scores(bench), [*expected[0], *expected[1][2:]], atol=1e-5)


def test_a_sender_of_garbage_keeps_nobody_out(bench):
  bench.send(np.random.default_rng(0).bytes(50_000), sender="noise")
  bench.send(visit(0))
  assert bench.notices == ["noise sends bytes that hold no CSI."]
  assert bench.status["person"] == "sim01"


def test_a_returning_sender_starts_a_new_window(bench):
  log = unbroken(visit(0))
  bench.send(log[: 60 * RECORD + 7], b"")
  assert "gave 60 packets, and an answer needs 100" in bench.status["reason"]
  bench.send(log[60 * RECORD : 159 * RECORD])
  assert not bench.decisions


def opened(radio):
  opening, packets = samples.streams(12)[radio]
  return opening + b"".join(packets)


@pytest.mark.parametrize(
  ("log", "why"),
  [
    (
      unbroken(visit(0), rate=1000),
      "at 1000 packets/s, but the earlier captures were made at",
    ),
    (
      edited(visit(0), rate=0x900),
      "at 40 MHz, but the earlier captures were made at 20 MHz",
    ),
    (opened("esp32"), "esp32 radio, but the earlier captures were made with the intel"),
    (opened("atheros"), "with the atheros radio"),
    (opened("nexmon"), "with the nexmon radio"),
  ],
  ids=["rate", "bandwidth", "esp32", "atheros", "nexmon"],
)
def test_what_predict_refuses_is_not_named_and_is_told_once(bench, log, why):
  bench.send(*divided(log, 20))
  assert why in bench.status["reason"]
  assert (bench.decisions, bench.pauses.count("refused")) == ([], 1)


def test_a_change_of_rate_takes_the_name_away_until_it_is_undone(bench):
  intervals = np.repeat([10_000, 1000, 10_000], 2 * WINDOW)
  log = edited(visit(0, 6 * WINDOW), timestamp=intervals.cumsum())
  states = []
  for at in range(0, len(log), 2 * WINDOW * RECORD):
    bench.send(log[at : at + 2 * WINDOW * RECORD])
    states.append(bench.status["state"])
  assert states == ["named", "refused", "named"]


def test_late_windows_give_way_to_the_newest_and_it_says_so(bench):
  bench.send(visit(0, 3 * WINDOW), age=0.5)
  [decision] = bench.decisions
  assert (decision["packet"], decision["skipped"]) == (3 * WINDOW, 8)
  assert decision["latency_ms"] == pytest.approx(500)
  assert ["Skipping" in notice for notice in bench.notices] == [True]


def test_latency_runs_from_each_windows_own_last_packet(bench):
  packets = records(visit(0, WINDOW + 2 * STEP))
  ages = np.arange(len(packets))[::-1] / 1000
  bench.tracker.receive(
    [
      Chunk(Origin("radio"), packet, arrived=bench.now - age)
      for packet, age in zip(packets, ages, strict=True)
    ]
  )
  assert [decision["latency_ms"] for decision in bench.decisions] == [50, 25, 0]


def test_what_a_log_held_before_names_nobody_unless_asked(bench, identifier):
  bench.send(visit(0), old=True)
  assert not bench.decisions
  assert "--every_window" in bench.notices[0]
  thorough = Bench(identifier, every_window=True)
  thorough.send(visit(0), old=True, age=60)
  assert len(thorough.decisions) == 5


def test_the_rate_is_that_of_arrival(bench):
  for packet in records(visit(0, 50)):
    bench.now += 1 / 250
    bench.send(packet)
  assert bench.tracker.view.rate_hz == pytest.approx(250)


def test_enrolling_and_forgetting_need_no_restart(
  wipid, identifier, live_run, tmp_path
):
  # The same stance as in an enrolled log, since simulated stances differ widely.
  gallery, log = tmp_path / "gallery", unbroken(visit(2, 12 * WINDOW, recording=22))
  thirds = [log[at : at + len(log) // 3] for at in range(0, len(log), len(log) // 3)]

  def enroll(name, person):
    logs = [tmp_path / f"{name}{n}" for n in range(21, 26)]
    for recording, path in enumerate(logs, 21):
      path.write_bytes(visit(person, recording=recording))
    flags = f"--workdir={live_run}", f"--gallery={gallery}", f"--person={name}"
    assert wipid("enroll", *flags, *logs).status == 0

  enroll("first", 0)
  bench = Bench(identifier, gallery)
  bench.send(thirds[0])
  assert bench.status["state"] == "unknown"
  enroll("second", 2)
  bench.send(thirds[1])
  assert bench.status["person"] == "second"
  wipid("forget", f"--gallery={gallery}", "--person=second")
  bench.wait(0.1)
  assert "second" not in repr(bench.tracker.view)
  bench.send(thirds[2])
  assert bench.status["state"] == "unknown"


@pytest.mark.parametrize("content", [None, b"damaged"])
def test_a_lost_gallery_names_nobody_until_it_is_back(identifier, tmp_path, content):
  path = tmp_path / "gallery"
  identifier.gallery.save(path)
  bench = Bench(identifier, path)
  bench.send(visit(0, WINDOW))
  path.unlink() if content is None else path.write_bytes(content)
  bench.send(visit(0))
  assert (bench.status["state"], len(bench.decisions)) == ("refused", 1)
  assert str(path) in bench.status["reason"]
  identifier.gallery.save(path)
  bench.send(visit(0))
  assert bench.status["person"] == "sim01"


def test_a_refusal_keeps_its_rate_and_outlasts_its_sender(bench):
  opening, rows = samples.streams(60)["esp32"]
  bench.send(opening + b"".join(rows[:10]))
  bench.now += 1
  bench.send(b"".join(rows[10:]))
  assert bench.tracker.view.rate_hz == pytest.approx(50)
  bench.send(b"")
  assert "has ended. It was refused: radio was captured with" in bench.status["reason"]
