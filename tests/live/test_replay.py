"""What a replay sends, and when."""

import socket

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.capture import samples
from tests.live.rig import edited, records, unbroken, visit
from wipid_jax.live import replay


@pytest.fixture
def log(tmp_path):
  (tmp_path / "log.dat").write_bytes(unbroken(visit(0, 20)))
  return tmp_path / "log.dat"


@pytest.mark.parametrize("radio", samples.streams())
def test_a_file_gets_every_radios_own_bytes(wipid, tmp_path, radio):
  opening, packets = samples.streams()[radio]
  (tmp_path / "in").write_bytes(sent := opening + b"".join(packets))
  ended = wipid("replay", tmp_path / "in", f"--to={tmp_path / 'out'}", "--chip=4339")
  assert (ended.status, (tmp_path / "out").read_bytes()) == (0, sent)


@pytest.mark.parametrize(
  ("content", "due"),
  [
    (edited(visit(0, 3), timestamp=[7, 20_007, 500_007]), [0, 0.02, 0.5]),
    (edited(visit(0, 3), timestamp=4), [0, 0.1, 0.2]),
    (b"".join(samples.streams(3)["esp32"][1]), [0, 0.01, 0.02]),
  ],
  ids=["intel", "without a clock", "esp32"],
)
def test_packets_are_due_at_their_own_times(log, content, due):
  log.write_bytes(content)
  assert_allclose([seconds for seconds, _ in replay.Log.open(log).pieces(10)], due)


def test_speed_divides_the_pace_and_lateness_does_not_add_up(monkeypatch):
  now, sent = [0.0], []
  monkeypatch.setattr(replay, "time", clock := type("Clock", (), {})())
  clock.monotonic, clock.sleep = lambda: sum(now), now.append

  def send(piece):
    sent.append(sum(now))
    now.append(0.3)

  replay.play([(seconds, b"") for seconds in (0, 0.2, 4, 6)], send, speed=2)
  assert_allclose(sent, [0, 0.3, 2, 3])


def test_a_datagram_is_one_record_without_its_length(wipid, log):
  with socket.socket(type=socket.SOCK_DGRAM) as listener:
    listener.bind(("127.0.0.1", 0))
    listener.settimeout(10)
    wipid("replay", log, f"--to=udp://127.0.0.1:{listener.getsockname()[1]}")
    expected = [record[2:] for record in records(log.read_bytes())]
    assert [listener.recv(999) for _ in expected] == expected


def test_nothing_is_overwritten_unasked(wipid, log, tmp_path):
  (other := tmp_path / "other").write_text("mine")
  assert "--overwrite" in wipid("replay", log, f"--to={other}").refusal
  assert "the log to play" in wipid("replay", log, f"--to={log}", "--overwrite").refusal
  assert other.read_text() == "mine"
  wipid("replay", log, f"--to={other}", "--overwrite")
  assert other.read_bytes() == log.read_bytes() == unbroken(visit(0, 20))


def test_a_missing_listener_is_named(wipid, log):
  with socket.socket() as deaf:
    deaf.bind(("127.0.0.1", 0))
    to = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
    assert f"--source={to}" in wipid("replay", log, f"--to={to}", "--wait=0").refusal


def test_bad_input_gets_a_plain_message(wipid, log, tmp_path):
  np.save(array := tmp_path / "array.npy", np.ones((200, 3, 30)))
  assert "holds arrays" in wipid("replay", array, "--to=-", "--axes=TAS").refusal
  assert "Check the path" in wipid("replay", tmp_path / "absent", "--to=-").refusal
  assert "--speed=0: 0.0 is not" in wipid("replay", log, "--to=-", "--speed=0").refusal
  assert "one or more captures" in wipid("replay", "--to=-").refusal
