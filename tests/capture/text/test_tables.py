"""Tables, and ESP32 rows as users write them."""

import base64
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import wipid_jax
from tests.capture.samples import MAC, esp32_row, esp32_values, random_csi
from wipid_jax.base.errors import WipidError

RNG = np.random.default_rng(0)
AMPLITUDE = (50 + np.cumsum(RNG.normal(size=(12, 3, 30)), 2) + [[0], [20], [40]]).round(
  3
)
FLAT = AMPLITUDE.reshape(12, 90)
TIME = np.arange(12) / 50
CSI = random_csi(12, 52, limit=20)
RAW = np.array([esp32_values(csi) for csi in CSI])


def table(*parts, header=None, delimiter=","):
  rows = [
    [c for part in row for c in np.ravel(part).tolist()]
    for row in zip(*parts, strict=True)
  ]
  rows = [header, *rows] if header else rows
  return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def names(stem, count=90):
  return [f"{stem}{i}" for i in range(count)]


PHASE, RSSI = RNG.uniform(-3, 3, (12, 90)), RNG.integers(-60, -50, 12)
DATES = [f"2024-01-01 12:00:0{t:.3f}" for t in TIME]
TIMED = {
  "seconds first": table(TIME, FLAT),
  "unix milliseconds last": table(FLAT, 1.7e12 + 1000 * TIME, delimiter="\t"),
  "microseconds": table((1e6 * TIME).astype(int), FLAT, delimiter=" "),
  "with phases": table(TIME, FLAT, PHASE),
  "dates": table(DATES, FLAT),
  "row numbers": table(range(12), TIME, FLAT),
  "pandas": table(range(12), FLAT, TIME, header=["", *range(90), "timestamp"]),
  "pandas, all numbered": table(TIME, FLAT, header=[*range(91)]),
  "named": table(
    RSSI,
    TIME,
    PHASE,
    FLAT,
    ["ada"] * 12,
    header=["rssi", "time", *names("phase_"), *names("amp_"), "label"],
  ),
  "decimal commas": table(TIME, FLAT, delimiter=";").replace(".", ","),
  "a title": "Monday\n\n" + table(TIME, FLAT, header=["t", *names("sc")]),
  "signal strength and channel": table(TIME, RSSI, [6] * 12, FLAT),
  "phases in degrees, interleaved": table(TIME, np.stack([FLAT, 57 * PHASE], 2)),
  "a list": table(
    TIME, RSSI, [f'"{row.tolist()}"' for row in FLAT], header=["t", "rssi", "amp"]
  ),
  "antennas by letter": table(
    TIME, FLAT, header=["t", *(f"{a}_{i}" for a in "ABC" for i in range(30))]
  ),
  "sorted as text": table(
    TIME, FLAT[:, np.argsort(names("s"))], header=["t", *sorted(names("s"))]
  ),
  "day first": table(
    [date.replace("2024-01-01", "03/07/2024") for date in DATES], FLAT
  ),
  "antennas interleaved": table(TIME, AMPLITUDE.swapaxes(1, 2)),
}


@pytest.mark.parametrize("form", TIMED)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_table_gives_its_amplitudes_and_times(read, form, encoding):
  capture = read(TIMED[form].encode(encoding))
  assert_allclose(capture.amplitude, AMPLITUDE, 1e-6)
  assert_allclose(capture.time, TIME, atol=1e-6)
  assert (capture.format, capture.radio, capture.skipped_bytes) == ("table", "", 0)


@pytest.mark.parametrize(
  "text",
  [
    table(CSI),
    table(CSI).replace("j", "i").replace("(", "").replace(")", ""),
    table(CSI.real, CSI.imag, header=names("real", 52) + names("imag", 52)),
  ],
  ids=["python", "matlab", "apart"],
)
def test_complex_values_keep_their_phase(read, text):
  assert_array_equal(read(text.encode()).csi[:, 0], CSI)


def test_an_unclear_table_names_the_flag_that_settles_it(read):
  text = table(RSSI + 99, RSSI + 99, FLAT).encode()
  with pytest.raises(WipidError, match=r"92 values.*`columns=3-92`"):
    read(text)
  assert_allclose(read(text, columns="3-92").amplitude, AMPLITUDE, 1e-6)
  assert read(text, columns="3-92", axes="T,2S").amplitude.shape == (12, 2, 45)
  with pytest.raises(WipidError, match=r"1-90.*91-180"):
    read(table(FLAT, FLAT, header=names("x") + names("y")).encode())


def test_broken_rows_of_a_table_are_counted(read):
  rows = table(TIME, FLAT).splitlines(keepends=True)
  rows[3], rows[5] = rows[3][:200] + "\n", rows[5].replace(",", ",x", 1)
  capture = read("".join(rows).encode())
  assert_allclose(capture.amplitude, np.delete(AMPLITUDE, [3, 5], 0), 1e-6)
  assert sum(amount.packets for amount in capture.skipped.values()) == 2


LISTS = [f'"{row.tolist()}"' for row in RAW]


@pytest.mark.parametrize(
  "text",
  [
    table(DATES, RSSI, LISTS),
    table(LISTS, 1000 * TIME, header=["csi", "time_ms"]),
    table(TIME, RSSI, RAW, header=["time", "rssi", *names("v", 128)]),
    table(1.7e9 + TIME, 1.0 * RAW, 1.0 * RAW, 1.0 * RAW),
    table(TIME, RSSI, RAW, header=["timestamp", "rssi", "csi_data"]),
    table(1000 * TIME, RSSI, RAW),
    table(TIME, RAW % 256),
    table(DATES, [f'"{(row % 256).tolist()}"' for row in RAW]),
    table(DATES, [" ".join(map(str, row)) for row in RAW]),
    table(
      DATES, [f'"{list(row)}"' for row in RAW], [f'"{row.tolist()}"' for row in FLAT]
    ),
    table(TIME, RAW, header=["t", *(f"{p}{i}" for i in range(64) for p in "QI")]),
    "".join(
      json.dumps({"ts": t, "csi": r.tolist()}) + "\n"
      for t, r in zip(TIME, RAW, strict=True)
    ),
  ],
  ids=range(12),
)
def test_home_made_esp32_rows_give_the_carriers(read, text):
  capture = read(text.encode())
  assert_array_equal(capture.csi[:, 0], CSI)
  assert_allclose(capture.time, TIME, atol=1e-6)
  assert capture.radio == "esp32"


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize(
  ("bins", "first", "last"),
  [(53, 1, 26), (57, 1, 28), (117, 2, 58), (128, 2, 58), (245, 2, 122), (256, 2, 122)],
)
def test_rows_of_one_training_field_lose_their_nulls(read, bins, first, last, centred):
  numbers = np.r_[-last : 1 - first, first : last + 1]
  field = np.zeros(bins, complex)
  field[numbers + bins // 2 * centred] = numbers - 200j
  values = np.c_[field.imag, field.real].astype(int).ravel().tolist()
  assert_array_equal(read(esp32_row("c6", values)).csi[0, 0], numbers - 200j)


def test_base64_holds_signed_bytes(read):
  values = np.c_[CSI[0].imag, CSI[0].real].astype(np.int8)
  row = esp32_row("esp-csi", [0]).replace(b'"[0]"', base64.b64encode(values.tobytes()))
  assert_array_equal(read(row).csi[0, 0], CSI[0])


def through_a_link(values):
  return [v for value in values for v in ([13, 10] if value == 10 else [value])][:128]


def test_rows_that_a_serial_link_shifted_are_mended_or_left_out(read):
  centred = [esp32_row("tool", through_a_link(row.tolist())) for row in RAW]
  assert_array_equal(read(*centred).csi[:, 0], CSI)

  rows = [esp32_values(csi, centred=False) for csi in [*CSI, CSI[0] + 40 + 40j]]
  capture = read(*(esp32_row("tool", through_a_link(row)) for row in rows))
  sound = read(*(esp32_row("tool", row) for row in rows if 10 not in row))
  assert_array_equal(capture.csi, sound.csi)
  assert "13,10" in str(capture.skipped)


def test_a_table_can_keep_one_transmitter(read):
  text = table(TIME, [MAC, "02:00:00:00:00:01"] * 6, FLAT).encode()
  assert_allclose(read(text, sender=MAC).amplitude, AMPLITUDE[::2], 1e-6)


@pytest.mark.parametrize("end", ["", ","])
def test_a_row_with_a_cell_more_or_less_is_damaged(tmp_path, end):
  values = np.random.default_rng(0).uniform(5, 25, (12, 90)).round(2)
  rows = [list(map(str, row)) for row in values]
  rows[3].insert(40, "7")
  del rows[8][40]
  (path := tmp_path / "a.csv").write_text(
    "".join(f"{','.join(r)}{end}\n" for r in rows)
  )
  found = wipid_jax.read_capture(path).amplitude.reshape(-1, 90)
  np.testing.assert_allclose(found, np.delete(values, [3, 8], axis=0), rtol=1e-6)


@pytest.mark.parametrize("marks", [",.", ".,", " ,"])
def test_a_unix_time_with_grouped_digits_is_the_clock(tmp_path, marks):
  values = np.random.default_rng(0).integers(5, 25, (12, 90))
  times = [
    f"{1.7e9 + n / 8:,}".translate(str.maketrans(",.", marks)) for n in range(12)
  ]
  rows = [";".join([*map(str, row), t]) for row, t in zip(values, times, strict=True)]
  (path := tmp_path / "a.csv").write_text("\n".join(rows))
  np.testing.assert_allclose(wipid_jax.read_capture(path).time, np.arange(12) / 8)


def test_a_header_that_starts_with_the_tag_still_names_the_clock(real_data, tmp_path):
  source = real_data / "captures" / "esp32" / "csikit_example_data.csv"
  rows = [",".join(line.split(",")[::-1]) for line in source.read_text().splitlines()]
  (path := tmp_path / "a.csv").write_text("\n".join(rows))
  expected = wipid_jax.read_capture(source).time
  np.testing.assert_array_equal(wipid_jax.read_capture(path).time, expected)
