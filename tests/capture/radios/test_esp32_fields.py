"""The HT field of an ESP32's rows, against Espressif's table and real files."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import wipid_jax
from tests.capture.samples import decode
from wipid_jax.capture import AutoDecoder, ReadOptions, read_capture
from wipid_jax.data import Reading
from wipid_jax.ingest.convert import convert


def span(first, last):
  return list(range(first, last + 1))


FFT, CENTRED = span(0, 31) + span(-32, -1), span(-32, 31)
# By the number of values: the carriers of the legacy field and of the first HT field.
TABLE = [
  (256, FFT, FFT),
  (384, FFT, FFT),
  (256, CENTRED, CENTRED),
  (256, CENTRED, span(-30, 33)),
  (376, CENTRED, span(-30, 31)),
  (380, CENTRED, span(-30, 32)),
  (384, CENTRED, span(0, 63) + span(-64, -1)),
  (612, CENTRED, span(0, 60) + span(-60, -1)),
]


def make_row(size, legacy, ht, packet=0):
  """An HT carrier's real part is its number, and a second field fills the rest."""
  first, last = (2, 58) if len(ht) > 64 else (1, 28)
  bins = [20 + 9j if 1 <= abs(n) <= 26 else 0 for n in legacy]
  bins += [n - (30 + packet % 7) * 1j if first <= abs(n) <= last else 0 for n in ht]
  bins = np.array(bins + [-25 + 3j] * (size // 2 - len(bins)))[: size // 2]
  return np.c_[bins.imag, bins.real].astype(int).ravel()


def write(path, rows):
  lines = (f'{n / 50},"{row.tolist()}"\n' for n, row in enumerate(rows))
  path.parent.mkdir(parents=True, exist_ok=True)
  path.write_text("time,data\n" + "".join(lines))
  return path


@pytest.mark.parametrize("layout", TABLE)
def test_each_layout_gives_its_carriers_lowest_first(tmp_path, layout):
  rows = [make_row(*layout, packet) for packet in range(20)]
  wide = len(layout[2]) > 64
  expected = span(-58, -2) + span(2, 58) if wide else span(-28, -1) + span(1, 28)
  np.save(tmp_path / "padded.npy", np.pad(rows, [(0, 0), (0, 612 - layout[0])]))
  log = write(tmp_path / "a.csv", rows)
  for capture in read_capture(log), read_capture(tmp_path / "padded.npy", axes="TS"):
    assert_array_equal(capture.csi.real[:, 0], [expected] * 20)
    assert (capture.field, capture.bandwidth[0]) == [("ht20", 20), ("ht40", 40)][wide]
  assert_array_equal(
    read_capture(log, field="legacy").csi, np.full((20, 1, 52), 20 + 9j)
  )


def test_most_rows_decide_and_the_others_are_counted(tmp_path):
  ht, legacy = make_row(*TABLE[-1]), make_row(128, CENTRED, [])
  capture = read_capture(write(tmp_path / "a.csv", [legacy] * 70 + [ht] * 130))
  assert capture.amplitude.shape == (130, 1, 114) and not capture.skipped_bytes
  assert capture.skipped["of another training field"].packets == 70
  log = write(tmp_path / "b.csv", [ht] * 70 + [legacy] * 130)
  assert read_capture(log).amplitude.shape == (200, 1, 52)
  assert read_capture(log, field="ht").amplitude.shape == (70, 1, 114)
  with pytest.raises(wipid_jax.WipidError, match="No row holds the training field"):
    read_capture(log, field="ht20")


@pytest.fixture
def still4(real_data):
  return real_data / "still4"


def test_real_rows_give_the_pairs_between_their_nulls(still4):
  path = still4 / "p2" / "01.csv"
  lines = [line.rstrip(",").split(",")[1:] for line in path.read_text().split()[1:]]
  rows = np.array([line for line in lines if len(line) == 612], float)
  pairs = rows[:, 1::2] + 1j * rows[:, ::2]
  assert np.abs(pairs[:, 123:127]).mean() < np.abs(pairs[:, 66:123]).mean() / 10
  capture = read_capture(path)
  expected = pairs[:, span(127, 183) + span(66, 122)].astype(np.complex64)
  assert {*map(bytes, expected)} <= {*map(bytes, capture.csi[:, 0])}
  assert len(capture) == len(rows) + 3  # Those of 384 values, without STBC.
  data = path.read_bytes()
  chunks = (data[n : n + 999] for n in range(0, len(data), 999))
  live = decode(AutoDecoder(ReadOptions(field="ht40")), *chunks)
  assert_array_equal(live.csi, capture.csi)


def test_inspect_names_the_field_and_explains_a_ripple(wipid, still4, real_data):
  files = sorted(still4.glob("*/0[1-4].csv"))
  for row in wipid("inspect", "--json", "--field=legacy", *files).json:
    assert row["verdict"].startswith("Unsteady") and "htltf_en" in row["verdict"]
  steady = sorted((real_data / "wiper81" / "data").glob("*A.csv"))[:8]
  found = wipid("inspect", "--json", "--window=50", files[0], *steady).json
  assert [row["field"] for row in found] == ["ht40", *["legacy"] * 8]
  assert all(row["verdict"].startswith(("Good", "Usable")) for row in found)


def test_a_folder_is_read_in_one_way_although_its_files_differ(still4, tmp_path):
  assert len({read_capture(f).field for f in still4.glob("p1/*.csv")}) > 1
  conversion = convert(still4, tmp_path / "data", window=16)
  assert {outcome.fate for outcome in conversion.outcomes} == {"converted"}
  assert conversion.dataset.reading.field == "ht40"


@pytest.mark.parametrize("flags", [[], ["--timeline"]])
def test_a_visit_with_few_rows_of_the_field_is_refused_for_that(
  wipid, still4, tmp_path, flags
):
  gallery = f"--gallery={tmp_path / 'g'}"
  wipid("enroll", gallery, "--person=p3", "--field=ht40", still4 / "p3" / "01.csv")
  rows = [make_row(128, CENTRED, [])] * 200 + [make_row(*TABLE[-1])] * 10
  refusal = wipid("predict", gallery, *flags, write(tmp_path / "a.csv", rows)).refusal
  assert "only 10 rows with the training field" in refusal


def test_a_gallery_keeps_to_its_field_also_if_it_stored_none(wipid, still4, tmp_path):
  gallery, visit = f"--gallery={tmp_path / 'g'}", still4 / "p3" / "09.csv"
  for person, flags in ("p3", ["--field=legacy"]), ("p4", []):
    files = sorted(still4.glob(f"{person}/0[1-3].csv"))
    assert not wipid("enroll", gallery, f"--person={person}", *flags, *files).status
  [answer] = wipid("predict", gallery, "--json", visit).json
  with np.load(tmp_path / "g") as stored:
    arrays, about = dict(stored), json.loads(stored["about"].tobytes())
  del about["setup"]["profile"]["reading"]["field"]
  arrays["about"] = np.frombuffer(json.dumps(about | {"version": 3}).encode(), np.uint8)
  with (tmp_path / "g").open("wb") as file:
    np.savez(file, **arrays)
  assert wipid("predict", gallery, "--json", visit).json == [answer]
  model = wipid_jax.load_gallery(tmp_path / "g")
  with pytest.raises(wipid_jax.WipidError, match="convert it with `field='legacy'`"):
    model.identify(read_capture(visit))
  assert model.identify(read_capture(visit, field="legacy")).score == answer["score"]


def test_a_stream_of_mixed_rows_gives_the_field_of_its_file(still4):
  data = (still4 / "p3" / "02.csv").read_bytes()
  live = decode(
    AutoDecoder(Reading()), *(data[n : n + 2000] for n in range(0, len(data), 2000))
  )
  assert_array_equal(live.csi, read_capture(still4 / "p3" / "02.csv").csi)


def test_half_a_minute_enrols_although_a_file_has_another_field(
  wipid, still4, tmp_path
):
  gallery, files = f"--gallery={tmp_path / 'g'}", sorted(still4.glob("p1/0[1-7].csv"))
  done = wipid("enroll", gallery, "--person=p1", *files)
  assert not done.status and "06.csv has only 19 rows" in done.err
  assert "06.csv has only" in wipid("enroll", gallery, "--person=p2", files[5]).refusal
  assert "--field=ht" in wipid("inspect", "--field=legacy", files[0]).out
