"""Captures that mix transmitters or receivers, and bursty ones. They are simulated."""

import dataclasses

import numpy as np
import pytest

import wipid_jax
from tests.capture.samples import esp32_row, esp32_values, random_csi
from tests.live.rig import Bench
from wipid_jax import Capture, Dataset, WipidError
from wipid_jax.data import CaptureProfile, Reading

ROUTER, PHONE = "0a:00:00:00:00:01", "0a:00:00:00:00:02"
ROOMS = {"ada": 1, "bob": 2, "elsewhere": 3}


def rows(room, count, seed):
  return random_csi(52, limit=90, seed=ROOMS[room]) + random_csi(
    count, 52, limit=4, seed=seed
  )


def log(person, order, seed):
  """The router's channel is the person's, and the phone's is the same for all."""
  own, other = (rows(room, 600, seed) for room in (person, "elsewhere"))
  lines = []
  for n, sender in enumerate(order * (600 // len(order))):
    values = esp32_values((own if sender == ROUTER else other)[n])
    lines.append(esp32_row("tool", values, 10_000 * n, sender))
  return b"".join(lines)


@pytest.fixture
def logs(tmp_path):
  """The phone is quieter than the router in the first file, and then busier."""
  usual, busy = [PHONE, ROUTER, ROUTER], [PHONE, PHONE, PHONE, ROUTER, ROUTER]
  for seed, name in enumerate(["ada/1", "ada/2", "bob/1", "bob/2"], 10):
    path = tmp_path / "logs" / f"{name}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(log(name[:3], usual if name == "ada/1" else busy, seed))
  return tmp_path / "logs"


def test_a_dataset_keeps_one_transmitter_in_all_its_files(wipid, logs, tmp_path):
  said = wipid("convert", logs, "--window=40", f"--out={tmp_path / 'data'}").out
  assert f"Only {ROUTER} was kept" in said and f"--sender={PHONE}" in said
  assert len(Dataset.open(tmp_path / "data").time) == 400 + 3 * 240
  for sender, packets in {PHONE.upper(): 200 + 3 * 360, "all": 2400}.items():
    out = tmp_path / sender[:2]
    said = wipid(
      "convert", logs, "--window=40", f"--out={out}", f"--sender={sender}"
    ).out
    assert len(Dataset.open(out).time) == packets and "was kept" not in said


def test_a_gallery_keeps_to_its_transmitter_until_it_is_forgotten(
  wipid, logs, tmp_path
):
  path = tmp_path / "gallery"
  for person in ("ada", "bob"):
    first = logs / person / "1.csv"
    said = wipid(
      "enroll", f"--gallery={path}", f"--person={person}", "--window=20", first
    ).err
    assert said.count(f"Only {ROUTER} was kept") == 1
  later = logs / "bob" / "2.csv"
  answer = wipid("predict", f"--gallery={path}", later, "--json")
  assert answer.json[0]["person"] == "bob" and f"Only {ROUTER}" in answer.err
  mixed = wipid_jax.read_capture(later)
  assert len(mixed) == 600
  assert wipid_jax.load_gallery(path).identify(mixed).person == "bob"

  bench = Bench(None, path)
  bench.send(*later.read_bytes().splitlines(keepends=True))
  assert bench.status["person"] == "bob"
  assert sum(f"`sender={PHONE}`" in notice for notice in bench.notices) == 1

  for person in ("ada", "bob"):
    wipid("forget", f"--gallery={path}", f"--person={person}")
  assert not path.exists() or ROUTER.encode() not in path.read_bytes()


def test_each_receiver_has_its_own_clock_and_the_same_one_is_kept(tmp_path):
  for first in (1, 2):
    lines = ["rx_id,time_us,csi"]
    for n, csi in enumerate(rows("ada", 41, 0), first):
      receiver = n % 2
      lines.append(f'{receiver},{10**8 * receiver + 10_000 * n},"{esp32_values(csi)}"')
    (tmp_path / "log.csv").write_text("\n".join(lines))
    capture = wipid_jax.read_capture(tmp_path / "log.csv")
    assert capture.link == ("0",) and np.allclose(np.diff(capture.time), 0.02)
  with pytest.raises(WipidError, match="Check `link=`"):
    wipid_jax.read_capture(tmp_path / "log.csv", link="7")


def test_an_enrolled_link_is_kept_if_it_comes_late_and_missed_if_it_does_not(
  wipid, tmp_path
):
  def save(name, nodes):
    values = abs(rows("ada", len(nodes), len(nodes)))
    lines = (
      f'{node},"{each.tolist()}"' for node, each in zip(nodes, values, strict=True)
    )
    (tmp_path / name).write_text("\n".join(["node,amplitude", *lines]))
    return tmp_path / name

  gallery = f"--gallery={tmp_path / 'gallery'}"
  wipid("enroll", gallery, "--person=ada", save("first", [1] * 200))
  late, other = save("late", [2] * 300 + [1] * 100), save("other", [2] * 100)
  assert "Only 1 was kept" in wipid("predict", gallery, late).err
  assert "Its link is 2, unlike that of earlier" in wipid("predict", gallery, other).err


def timed(*steps):
  time = np.cumsum(np.resize(steps, 600))
  return Capture.from_array(rows("ada", 600, 0)[:, None], time=time)


def test_a_rate_is_the_mean_between_gaps():
  assert timed(0.0004, 0.0004, 0.0742).rate_hz == pytest.approx(40, rel=0.01)
  assert timed(*[0.01] * 99, 60).rate_hz == pytest.approx(100)
  assert timed(5).rate_hz == pytest.approx(0.2)


def test_a_stored_median_rate_still_takes_its_own_captures_and_datasets():
  bursty = timed(0.0004, 0.0004, 0.0742)
  windows = np.moveaxis(bursty.amplitude.reshape(10, 60, 1, 52), 1, -1)
  dataset = Dataset.from_arrays(windows, time=bursty.time.reshape(10, 60))
  stored = {"radio": None, "bandwidths": [], "reading": {"step": 1}}
  released = CaptureProfile.from_json(
    stored | {"lowest_rate_hz": 2500, "highest_rate_hz": 2500}
  )
  released.check_capture(bursty, "It")
  dataset.check_fits(released)
  with pytest.raises(WipidError, match="at 100 packets/s"):
    released.check_capture(timed(0.01), "It")
  with pytest.raises(WipidError, match="at 40 packets/s"):
    dataclasses.replace(released, reading=Reading()).check_capture(bursty, "It")
