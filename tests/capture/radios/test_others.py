"""Atheros, Nexmon and ESP32, on generated records."""

import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.capture import samples
from tests.capture.samples import (
  atheros_record,
  esp32_row,
  esp32_values,
  nexmon_frame,
  pcap_header,
  pcap_record,
  random_csi,
)
from wipid_jax.base.errors import WipidError
from wipid_jax.capture import Skipped


@pytest.mark.parametrize(
  ("order", "marker"), [("<", b""), ("<", b"\0"), (">", b""), (">", b"\xff")]
)
@pytest.mark.parametrize("shape", [(56, 2, 3), (114, 1, 1), (114, 3, 2)])
def test_atheros_gives_the_first_stream_by_antenna(read, order, marker, shape):
  csi = random_csi(3, *shape, limit=512)
  capture = read(
    marker, *(atheros_record(c, 500 * i, order) for i, c in enumerate(csi))
  )
  tones, _, nrx = shape
  assert_array_equal(capture.csi[:, :nrx], csi[:, :, 0].swapaxes(1, 2))
  assert (capture.present == (np.arange(3) < nrx)).all()
  assert set(capture.bandwidth) == {20 if tones == 56 else 40}
  assert (capture.rate_hz, capture.skipped) == (2000, {})


def test_atheros_keeps_the_commonest_bandwidth_and_counts_the_rest(read):
  narrow, wide, none = (atheros_record(random_csi(n, 1, 1)) for n in (56, 114, 0))
  capture = read(none, narrow, wide, none, wide)
  assert capture.amplitude.shape == (2, 3, 114)
  assert capture.skipped == {
    "without CSI": Skipped(2, 0),
    "of another bandwidth": Skipped(1, len(narrow)),
  }


@pytest.mark.parametrize(("bins", "carriers"), [(64, 52), (128, 108), (256, 234)])
def test_nexmon_drops_null_and_pilot_carriers(read, bins, carriers):
  numbers = np.fft.fftfreq(bins, 1 / bins)
  capture = read(pcap_header(), pcap_record(nexmon_frame(numbers - 1j)), chip="43455c0")
  kept = capture.csi[0, 0].real.tolist()
  assert len(kept) == carriers and kept == sorted(kept)
  pilot, edge = {64: (21, 28), 128: (53, 58), 256: (103, 122)}[bins]
  assert not {0, pilot, -pilot} & set(kept)
  assert (kept[0], kept[-1]) == (-edge, edge)


@pytest.mark.parametrize(
  ("order", "nano", "link", "link_size"),
  [("<", False, 1, 14), (">", True, 113, 16), ("<", True, 276, 20)],
)
def test_nexmon_reads_each_kind_of_pcap_past_other_traffic(
  read, order, nano, link, link_size
):
  frame = nexmon_frame(random_csi(64), link_size=link_size)
  frames = [frame, b"other traffic", frame]
  records = [pcap_record(f, 5000 * i, order) for i, f in enumerate(frames)]
  capture = read(pcap_header(order, nano=nano, link=link), *records, chip="BCM4339")
  assert_allclose(capture.time, [0, 1e-5 if nano else 1e-2])
  assert capture.skipped == {"without CSI": Skipped(1, 0)}


def test_nexmon_groups_cores_and_streams_into_packets(read):
  def row(core, stream, sequence):
    real = 128 + 16 * core + 64 * stream  # The mantissa is at bit 14 of a 4358's word.
    words = np.full(64, real << 14, "<u4")
    return pcap_record(nexmon_frame(words, core=core, stream=stream, sequence=sequence))

  rows = [(0, 0, 1), (0, 1, 1), (1, 0, 1), (1, 1, 1), (0, 0, 1), (1, 0, 2), (1, 1, 3)]
  capture = read(pcap_header(), *(row(*r) for r in rows), chip="4358")
  levels = capture.amplitude[:, :, 0] / capture.amplitude[0, 0, 0]
  assert_allclose(levels, [[1, 144 / 128], [1, 0], [0, 144 / 128]])
  assert capture.streams.tolist() == [2, 1, 1]
  assert list(capture.skipped) == ["without the first stream"]


@pytest.mark.parametrize("chip", ["4360", "4358", "4366c0"])
def test_nexmon_asks_for_the_right_chip(read, chip):
  with pytest.raises(WipidError, match=r"capture\.bin.*Pass `chip=`"):
    read(pcap_header(), pcap_record(nexmon_frame(random_csi(64))), chip=chip)


def test_a_pcap_without_csi_gets_the_likely_causes(read):
  with pytest.raises(WipidError, match="port 5500"):
    read(pcap_header(), pcap_record(b"other traffic"))


@pytest.mark.parametrize("style", ["tool", "esp-csi", "c6", "timed", "bare"])
def test_esp32_rows_in_either_bin_order_give_the_same_carriers(read, style):
  csi = random_csi(4, 52)
  csi[:, 26] = csi[:, 27]  # The status word hides carrier 1 in FFT order.
  values = [esp32_values(c, centred=i % 2) for i, c in enumerate(csi)]
  capture = read(*(esp32_row(style, v, 20_000 * i) for i, v in enumerate(values)))
  assert_array_equal(capture.csi, csi[:, None])
  assert capture.rate_hz == (None if style == "bare" else pytest.approx(50))
  assert not capture.skipped


def test_esp32_passes_over_boot_messages_and_damaged_rows(read):
  csi = random_csi(52)
  row = esp32_row("esp-csi", esp32_values(csi) + [5] * 256)
  capture = read(
    row[200:],
    b"\xfe\x80ets Jun  8 2016 00:22:57\r\n\x1b[0;32mI (312) wifi: [mode 1]\x1b[0m\r\n",
    b"type,role,mac,rssi,len,CSI_DATA\n\n",
    row,
    row.replace(b",5,5", b"", 1),
    row.replace(b'"[18,', b'"[181818,'),
    row[:-9],
  )
  assert_array_equal(capture.csi, [[csi]])
  assert {why: n.packets for why, n in capture.skipped.items()} == {
    "without CSI": 3,
    "damaged": 4,
  }


@pytest.mark.parametrize(
  ("style", "resave"),
  [
    ("tool", lambda text: text.replace(b",", b";").replace(b".", b",")),
    ("tool", lambda text: b'"' + text.replace(b",", b'","').replace(b"\n", b'"\n"')),
    ("esp-csi", lambda text: text.replace(b"\n", b",1697788582.5\r\n")),
    ("timed", lambda text: b"\xef\xbb\xbf" + text.replace(b".", b",")),
    ("timed", lambda text: text.replace(b";", b",").replace(b"\n", b"\r")),
    ("bare", lambda text: text.replace(b",", b"\t").strip()),
    ("bare", lambda text: text.replace(b",", b".0,")),
    ("esp-csi", lambda text: text.replace(b",1500,", b',"1,500",')),
  ],
)
def test_esp32_rows_survive_a_spreadsheet(read, style, resave):
  values = map(esp32_values, random_csi(3, 52))
  text = b"".join(esp32_row(style, v, 1500 * i) for i, v in enumerate(values))
  assert_array_equal(read(resave(text)).csi, read(text).csi)
  assert_array_equal(read(resave(text)).time, read(text).time)


def test_one_transmitter_can_be_kept(read):
  csi, macs = random_csi(3, 52), [samples.MAC, "02:00:00:00:00:01", samples.MAC]
  rows = [
    esp32_row("tool", esp32_values(c), 0, m) for c, m in zip(csi, macs, strict=True)
  ]
  capture = read(*rows, sender=samples.MAC)
  assert_array_equal(capture.csi[:, 0], csi[::2])
  assert capture.skipped == {"from other transmitters": Skipped(1, 0)}
  with pytest.raises(WipidError, match="not a MAC address"):
    read(*rows, sender="router")


def test_an_odd_first_row_does_not_cost_the_others(read):
  values = esp32_values(random_csi(52))
  capture = read(esp32_row("bare", values), esp32_row("timed", values) * 3)
  assert (len(capture), list(capture.skipped)) == (3, ["damaged"])


def test_atheros_reads_a_length_in_the_other_byte_order(read):
  csi = random_csi(56, 1, 3, limit=512)
  record = atheros_record(csi, order=">")
  assert_array_equal(read(record[1::-1], record[2:]).csi[0], csi[:, 0].T)


@pytest.mark.parametrize(("bins", "at", "carrier"), [(64, 28, 28), (256, 0, 2)])
def test_nexmon_status_words_give_way_to_a_neighbour(read, bins, at, carrier):
  values = np.fft.fftfreq(bins, 1 / bins) - 1j
  values[at : at + 3] = 14373, -14848 - 32640j, 128
  kept = read(pcap_header(), pcap_record(nexmon_frame(values))).csi[0, 0]
  assert (kept.imag == -1).all() and carrier not in kept.real


def test_nexmon_needs_the_chip_only_where_its_header_names_none(read):
  frame = bytearray(nexmon_frame(random_csi(64)))
  frame[58] = 77
  with pytest.raises(WipidError, match=r"no known chip.*`chip=`"):
    read(pcap_header(), pcap_record(frame))
  assert len(read(pcap_header(), pcap_record(frame), chip="4339")) == 1


@pytest.mark.parametrize("order", "<>")
def test_pcapng_gives_its_packets_by_the_interfaces_clock(read, order):
  def block(kind, fields, *values, data=b""):
    body = struct.pack(order + fields, *values) + data + bytes(-len(data) % 4)
    size = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + size + body + size

  frame = nexmon_frame(random_csi(64))
  capture = read(
    block(0x0A0D0D0A, "IHHq", 0x1A2B3C4D, 1, 0, -1),
    block(1, "HHIHHB3x4x", 1, 0, 0, 9, 1, 9),
    *(block(6, "5I", 0, 1, t, len(frame), len(frame), data=frame) for t in (0, 10**7)),
    block(5, "3I", 0, 0, 0),
  )
  assert_array_equal(capture.csi[1], read(pcap_header(), pcap_record(frame)).csi[0])
  assert (capture.rate_hz, capture.skipped_bytes) == (100, 0)
