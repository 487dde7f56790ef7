"""Says what a file is that gives no packet, and what went wrong in recording it."""

import re

from wipid_jax.base.errors import WipidError
from wipid_jax.capture.decoder import NotACapture, OtherField
from wipid_jax.capture.links import OTHER_LINKS, OTHER_SENDERS
from wipid_jax.capture.packets import DAMAGED, NO_CSI, Capture, Tally
from wipid_jax.capture.radios import esp32_fields
from wipid_jax.capture.text import cells, tokens

_ESP32_CAUSES = (
  "Check that CSI is enabled in menuconfig, that the baud rate is the firmware's, and "
  "that a sender transmits on the board's channel."
)
_CAUSES = {
  "intel5300": "The Intel 5300 measures only unencrypted 802.11n (HT) packets. Check "
  "that the link is open, that the sender transmits at an HT rate, and that the driver "
  "was loaded with connector_log=0x1.",
  "nexmon": "Check that nexutil set the extractor to the sender's channel and address, "
  "that monitor mode is on, and that tcpdump listened on UDP port 5500.",
  "atheros": "Every record has csi_len 0. The card measures only 802.11n packets with "
  "the sounding flag, so the sender needs the Atheros CSI Tool's driver too, and an HT "
  "rate.",
  "esp32": _ESP32_CAUSES,
}
# An archive of logs would otherwise read as one damaged log.
_ARCHIVE_MARKS = {
  b"PK\x03\x04": 0,
  b"\x1f\x8b\x08": 0,
  b"7z\xbc\xaf": 0,
  b"Rar!": 0,
  b"ustar": 257,
}
_TCPDUMP = re.compile(r"\bIP6? \S+ > \S+: UDP|^tcpdump: |^listening on \w+, link-type")
_ESP32_HEADER = re.compile(rf"{cells.TAG}|\brssi\b.*\b(first_word\w*|csi_data|data)\b")


def refuse_at_sight(head: bytes) -> None:
  """Raises for a file that no decoder should try."""
  if not head:
    raise WipidError(
      "It is empty: the logger received no CSI. Check that a sender transmitted on the "
      "receiver's channel. An ESP32 also needs the right serial port and baud rate, "
      "Nexmon needs nexutil's filter, and an Intel 5300 or Atheros card needs "
      "802.11n packets, the former unencrypted."
    )
  if head.startswith(b"path,start,person,recording,predicted,"):
    raise NotACapture("It is what `wipid embed` wrote, and no capture.")
  if any(head.startswith(mark, at) for mark, at in _ARCHIVE_MARKS.items()):
    raise NotACapture("It is an archive or a workbook. Unpack it, or save it as CSV.")


def unrecognised(head: bytes) -> WipidError:
  """For a file that no decoder takes."""
  lines, _ = tokens.Lines().split(head[: 1 << 14], final=True)
  if any(map(_TCPDUMP.search, lines)):
    return WipidError(
      "It is the text that tcpdump prints, which holds no CSI: it was saved without "
      "-w. Capture with `tcpdump -i wlan0 dst port 5500 -w FILE`."
    )
  if lines and _ESP32_HEADER.search(lines[0]) and lines[0].count(",") > 2:
    if len(lines) == 1 and not re.search(r"\d\d", lines[0]):
      return WipidError(
        f"It is an ESP32 log with a header and no rows. {_ESP32_CAUSES}"
      )
    return WipidError(
      "It looks like an ESP32 log, but no row ends in a whole list of raw values. A "
      "program that saved it may have shortened them, as NumPy does with `...`."
    )
  if any(re.match(r"rst:0x\w+ \(|.*\bI \(\d+\) (boot|wifi)", line) for line in lines):
    return WipidError(f"It holds an ESP32's messages and no CSI rows. {_ESP32_CAUSES}")
  return NotACapture(
    "It is not a CSI capture: no log of an Intel 5300, Atheros, FeitCSI or PicoScenes, "
    "no Nexmon pcap, ESP32 rows or table of numbers, and no .mat, .npy, .npz or HDF5."
  )


def why_empty(capture: Capture) -> WipidError:
  """For a file whose decoder gave no packet."""
  if {OTHER_SENDERS, OTHER_LINKS} & capture.skipped.keys():
    option = "sender" if OTHER_SENDERS in capture.skipped else "link"
    advice = f"Check `{option}=`; `wipid inspect` without it lists the choices."
  elif esp32_fields.OTHER_FIELD in capture.skipped:
    advice = "No row holds the training field that is read. See `field=`."
  elif esp32_fields.SHIFTED in capture.skipped:
    advice = "Print the values as text, or stop the link from translating newlines."
  elif capture.format == esp32_fields.NAME and DAMAGED in capture.skipped:
    sizes = ", ".join(map(str, sorted(esp32_fields.SIZES)))
    advice = f"A row needs one of these numbers of raw values: {sizes}."
  elif capture.skipped.keys() <= {NO_CSI}:
    advice = _CAUSES.get(capture.format, "The radio measured none.")
  else:
    advice = "It is damaged, or in a form that is not known here."
  left_out = f" (left out: {Tally(capture.skipped)})" if capture.skipped else ""
  kind = OtherField if esp32_fields.OTHER_FIELD in capture.skipped else WipidError
  return kind(f"This {capture.format} file holds no usable CSI{left_out}. {advice}")
