import csiread
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.capture.samples import decode, frame_record, intel_records, random_csi
from wipid_jax.base.errors import WipidError
from wipid_jax.capture import IntelDecoder, Skipped
from wipid_jax.capture.radios.intel import decoding as intel
from wipid_jax.capture.radios.intel.writer import encode

RECORDS = intel_records(40)
SIZE = len(RECORDS[0])


def patched(record, at, replacement):
  return record[:at] + replacement + record[at + len(replacement) :]


@pytest.mark.parametrize("nrx", [1, 2, 3])
@pytest.mark.parametrize("ntx", [1, 2, 3])
def test_written_logs_read_back_exactly(tmp_path, read, nrx, ntx):
  rng = np.random.default_rng(3 * nrx + ntx)
  csi, time = random_csi(20, nrx, ntx, 30), np.cumsum(rng.integers(1, 9999, 20)) / 1e6
  ports = np.array([rng.permutation(3)[:nrx] for _ in csi])
  bandwidth = rng.choice([20, 40], 20)
  fields = {
    "rssi": rng.integers(5, 60, (20, 3)),
    "noise": rng.choice([-127, -90, -61], 20),
    "agc": rng.integers(10, 60, 20),
  }
  capture = read(encode(csi, time, permutation=ports, bandwidth=bandwidth, **fields))

  reference = csiread.Intel(str(tmp_path / "capture.bin"), 3, 3, if_report=False)
  reference.read()
  by_port = np.zeros((20, 3, ntx, 30), complex)
  by_port[np.arange(20)[:, None], ports] = csi
  assert_array_equal(reference.csi[..., :ntx], by_port.transpose(0, 3, 1, 2))
  assert_allclose(capture.csi, reference.get_scaled_csi()[..., 0].swapaxes(1, 2), 1e-6)
  assert_allclose(capture.time, time - time[0], atol=1e-9)
  assert_array_equal(capture.present, by_port.any(axis=(2, 3)))
  assert_array_equal(capture.bandwidth, bandwidth)
  assert not capture.skipped


def test_the_writer_refuses_values_that_would_wrap():
  with pytest.raises(ValueError, match="127"):
    encode(np.full((1, 1, 1, 30), 128 + 0j), [0])


def test_antennas_and_streams_may_change_from_packet_to_packet(read):
  shapes = [(3, 3), (1, 1), (2, 2), (3, 1)]
  records = [intel_records(1, *shape, permutation=(2, 0, 1))[0] for shape in shapes]
  capture = read(*records)
  assert_array_equal(capture.csi, [read(record).csi[0] for record in records])
  assert capture.streams.tolist() == [3, 1, 2, 1]
  assert capture.present[1:3].tolist() == [[False, False, True], [True, False, True]]


@pytest.mark.parametrize(
  ("at", "replacement", "reason"),
  [
    (0, (SIZE - 1).to_bytes(2), "damaged"),
    (0, (4489).to_bytes(2), "damaged"),
    (11, b"\x07", "damaged"),
    (19, b"\x01", "damaged"),
    (18, bytes([0b10_01_11]), "with a bad antenna order"),
    (18, bytes([0b01_01_00]), "with a bad antenna order"),
    (13, bytes(3), "without signal strength"),
    (23, bytes(SIZE - 23), "with all-zero CSI"),
  ],
)
def test_one_bad_record_costs_only_itself(read, at, replacement, reason):
  capture = read(*RECORDS[:9], patched(RECORDS[9], at, replacement), *RECORDS[10:])
  assert_array_equal(capture.csi, read(*RECORDS[:9], *RECORDS[10:]).csi)
  assert list(capture.skipped) == [reason]
  assert capture.skipped_bytes == SIZE


def test_a_damaged_code_is_counted(read):
  capture = read(RECORDS[0], patched(RECORDS[1], 2, b"\xba"), RECORDS[2])
  assert (len(capture), capture.skipped) == (2, {"without CSI": Skipped(1, 0)})


@pytest.mark.parametrize("size", [0, 1, 1100, 1500, 60_000])
def test_frame_records_of_any_size_lose_nothing(read, size):
  frame = frame_record(size)
  capture = read(frame, RECORDS[0], frame, frame, RECORDS[1], frame, RECORDS[2], frame)
  assert_array_equal(capture.csi, read(*RECORDS[:3]).csi)
  assert capture.skipped == {"without CSI": Skipped(5, 0)}


def test_a_hole_of_zeros_takes_every_record_that_it_touches(read):
  log = patched(b"".join(RECORDS), 5 * SIZE + 100, bytes(4096))
  capture = read(log)
  assert_array_equal(capture.csi, read(*RECORDS[:5], *RECORDS[25:]).csi)
  assert capture.skipped_bytes == 20 * SIZE


def test_zeros_after_the_last_record_do_not_take_it(read):
  capture = read(*RECORDS, bytes(1000))
  assert (len(capture), capture.skipped_bytes) == (40, 1000)


@pytest.mark.parametrize("cut", [30, 100, SIZE - 1])
def test_a_record_completed_by_an_appended_frame_is_not_believed(read, cut):
  capture = read(RECORDS[0], RECORDS[1][:cut], frame_record(400), RECORDS[2])
  assert_array_equal(capture.csi, read(RECORDS[0], RECORDS[2]).csi)
  assert capture.skipped_bytes == cut


def test_a_log_of_frames_alone_gets_the_likely_causes(read):
  with pytest.raises(WipidError, match=r"3 records without CSI.*connector_log"):
    read(frame_record(100) * 3)


def test_time_runs_on_across_the_counters_wrap(read):
  time = 2**32 / 1e6 + np.array([-0.02, -0.01, 0, 0.01])
  capture = read(encode(random_csi(4, 1, 1, 30), time))
  assert_allclose(capture.time, [0, 0.01, 0.02, 0.03])
  assert capture.rate_hz == pytest.approx(100)


def test_a_step_back_is_a_short_break_and_jitter_is_none(read):
  capture = read(encode(random_csi(5, 1, 1, 30), [10, 10.01, 5, 5.01, 5.009]))
  assert_allclose(np.diff(capture.time), [0.01, 3, 0.01, 0])


@pytest.mark.parametrize("frame", ["little-endian", "datagram"])
def test_live_records_are_released_as_soon_as_they_are_complete(read, frame):
  expected, decoder = read(*RECORDS).csi, IntelDecoder(live=True)
  for record, csi in zip(RECORDS, expected, strict=True):
    swapped = record[1::-1] + record[2:]
    sent = intel.with_length(record[2:]) if frame == "datagram" else swapped
    assert not len(decoder.feed(sent[:-1]))
    assert_array_equal(decoder.feed(sent[-1:]).csi, [csi])
  assert not decoder.finish().skipped


def test_a_live_stream_recovers_from_a_cut_record(read):
  for cut in range(1, SIZE - 2, 3):
    data = RECORDS[0][:cut] + RECORDS[1]
    capture = decode(IntelDecoder(live=True), data[:SIZE], data[SIZE:])
    assert_array_equal(capture.csi, read(RECORDS[1]).csi)
    assert capture.skipped_bytes == cut


def test_a_log_splits_into_its_timed_records():
  log = frame_record(50).join(RECORDS[:3]) + RECORDS[3][:50]
  records = list(intel.split_records([log[:300], log[300:]]))
  assert records == list(zip([0, 0.01, 0.02], RECORDS[:3], strict=True))
