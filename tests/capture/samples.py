"""Small files of each format, built one field at a time from the format's layout."""

import struct

import numpy as np

from wipid_jax.capture import concatenate
from wipid_jax.capture.radios.intel.writer import encode

MAC = "3c:71:bf:6d:2a:78"
ESP32_CARRIERS = np.r_[-26:0, 1:27]


def random_csi(*shape, limit=128, seed=0):
  parts = np.random.default_rng(seed).integers(-limit, limit, (2, *shape))
  return parts[0] + 1j * parts[1]


def intel_records(count, nrx=3, ntx=1, *, seed=0, **fields):
  """A list of records, 10 ms apart."""
  log = encode(
    random_csi(count, nrx, ntx, 30, seed=seed), np.arange(count) / 100, **fields
  )
  size = len(log) // count
  return [log[at : at + size] for at in range(0, len(log), size)]


def frame_record(size):
  """An Intel 0xC1 record: a received frame, with no CSI."""
  return struct.pack(">HB", size + 1, 0xC1) + np.random.default_rng(size).bytes(size)


def atheros_record(csi, microseconds=0, order="<", payload=b"payload"):
  """`csi` is `[tones, Ntx, Nrx]`, which is the order of the card's bit stream."""
  tones, ntx, nrx = csi.shape
  parts = np.stack([csi.imag, csi.real], axis=-1).astype(int).ravel().tolist()
  bits = sum((part & 0x3FF) << 10 * i for i, part in enumerate(parts))
  matrix = bits.to_bytes(len(parts) * 10 // 8, "little")
  status = (0, 0, 0x8F, int(tones == 114), tones, nrx, ntx, 50, 40, 40, 40)
  header = struct.pack(
    order + "QHH11BH", microseconds, len(matrix), 2437, *status, len(payload)
  )
  body = header + matrix + payload
  return struct.pack(order + "H", len(body)) + body


def pcap_header(order="<", *, nano=False, link=1):
  magic = 0xA1B23C4D if nano else 0xA1B2C3D4
  return struct.pack(order + "IHH4I", magic, 2, 4, 0, 0, 1 << 18, link)


def pcap_record(frame, fraction=0, order="<"):
  return (
    struct.pack(order + "4I", 1_600_000_000, fraction, len(frame), len(frame)) + frame
  )


def nexmon_frame(bins, *, core=0, stream=0, sequence=0, link_size=14):
  """A UDP frame of complex `bins` as 16-bit integers, or of packed 32-bit words."""
  if np.iscomplexobj(bins):
    bins = np.stack([bins.real, bins.imag], axis=-1).astype("<i2")
  mac = bytes.fromhex(MAC.replace(":", ""))
  header = struct.pack(
    "<HbB6s4H", 0x1111, -50, 8, mac, sequence, core | stream << 3, 0, 1
  )
  payload = header + bins.tobytes()
  udp = struct.pack(">4H", 5500, 5500, 8 + len(payload), 0)
  return b"\xff" * link_size + b"\x45" * 20 + udp + payload


def esp32_values(csi, *, centred=True):
  """The 128 numbers for 52 carriers, with the status word over the first two bins."""
  bins = np.zeros(64, complex)
  bins[ESP32_CARRIERS + 32 * centred] = csi
  bins[:2] = 38 + 18j, 97j
  return np.stack([bins.imag, bins.real], axis=-1).astype(int).ravel().tolist()


def esp32_row(style, values, microseconds=0, mac=MAC):
  spaced, commas = " ".join(map(str, values)), ",".join(map(str, values))
  radio = f"-73,11,1,0,1,1,1,0,0,0,0,-93,0,1,1,{microseconds},0,101,0"
  return {
    "tool": f"CSI_DATA,AP,{mac.upper()},{radio},0,80.36,384,[{spaced} ]",
    "esp-csi": f'CSI_DATA,7,{mac},{radio},{len(values)},1,"[{commas}]"',
    "c6": f'CSI_DATA,7,{mac},-30,11,-97,2,4,1,{microseconds},47,2,128,0,"[{commas}]"',
    "timed": f"{commas.replace(',', ';')};{1697788582 + microseconds / 1e6:.6f};",
    "bare": commas,
  }[style].encode() + b"\n"


def streams(count=6):
  """For each radio, the bytes that open a stream and a list of its records."""
  times = [10_000 * i for i in range(count)]
  atheros = zip(random_csi(count, 56, 1, 2, limit=512), times, strict=True)
  nexmon = zip(random_csi(count, 64, limit=2000), times, strict=True)
  esp32 = zip(random_csi(count, 52), times, strict=True)
  return {
    "intel5300": (b"", intel_records(count)),
    "atheros": (b"", [atheros_record(csi, t) for csi, t in atheros]),
    "nexmon": (pcap_header(), [pcap_record(nexmon_frame(c), t) for c, t in nexmon]),
    "esp32": (b"", [esp32_row("tool", esp32_values(c), t) for c, t in esp32]),
  }


def decode(decoder, *chunks):
  return concatenate([*map(decoder.feed, chunks), decoder.finish()])
