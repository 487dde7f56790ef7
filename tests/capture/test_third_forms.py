"""Forms that could be misread in silence, against the values stored with them."""

import re

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal

from tests.capture.samples import decode
from wipid_jax.capture import AutoDecoder, read_capture


@pytest.fixture
def forms(real_data):
  return real_data / "third-forms"


def test_a_row_of_cells_is_one_receiver(forms, tmp_path):
  path, turned = forms / "cells_two_receivers.mat", tmp_path / "turned.mat"
  cells = {k: v.T for k, v in scipy.io.loadmat(path).items() if k[0] != "_"}
  scipy.io.savemat(turned, cells)
  first = read_capture(forms / "cells_first_receiver.mat")
  assert_allclose(first.amplitude[0, 0, :3], [16.618, 18.090, 18.757], atol=1e-3)
  for each in path, turned:
    capture, second = read_capture(each), read_capture(each, link="2")
    assert_array_equal(capture.csi, first.csi)
    assert_array_equal(capture.time, first.time)
    assert "`link=2`" in capture.notes[0]
    assert len(second) == 60 and not np.array_equal(second.csi, first.csi)


def test_beacons_are_left_out_of_a_wider_capture(forms):
  path = forms / "nexmon_beacons.pcap"
  capture, data = read_capture(path), path.read_bytes()
  assert capture.amplitude.shape == (80, 1, 234)
  assert capture.skipped["of another bandwidth"].packets == 20
  chunks = (data[n : n + 999] for n in range(0, len(data), 999))
  assert_array_equal(decode(AutoDecoder(), *chunks).csi, capture.csi)


@pytest.mark.parametrize("name", ["esp_starts_late.log", "esp_twelve_bit.csv"])
def test_rows_whose_nulls_are_out_of_place_are_refused(wipid, forms, name):
  assert "null subcarriers are not where" in wipid("inspect", forms / name).refusal


def test_the_advice_on_null_bins_can_be_followed(wipid, forms):
  path = forms / "null_bins.csv"
  [warning] = wipid("inspect", "--json", path).json[0]["warnings"]
  assert "0, 1, 2, 3, 32, 60, 61, 62, 63 (from 0)" in warning
  columns = re.search(r"--columns=(\S+)\.", warning)[1]
  kept = np.delete(read_capture(path).csi, [0, 1, 2, 3, 32, 60, 61, 62, 63], axis=2)
  assert_array_equal(read_capture(path, columns=columns).csi, kept)


def test_convert_names_the_cause(wipid, forms, tmp_path):
  out = f"--out={tmp_path / 'data'}"
  flat = wipid("convert", forms / "flat_folder", out).refusal
  assert (
    "outside any person's folder (a_1.csv, b_1.csv)" in flat and "--pattern" in flat
  )
  gaps = wipid("convert", forms / "gaps_folder", out, "--window=100").refusal
  assert "30 packets in its longest stretch" in gaps
