"""Times the Intel 5300 reader against bare csiread, and ESP32 rows against NumPy.

Usage: python tools/benchmark_decode.py [--long_mb=1000] [LOG...]
"""

import collections
import functools
import itertools
import resource
import tempfile
import time
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path

import csiread
import numpy as np
from absl import app, flags

from wipid_jax.capture import read_capture, stream_capture
from wipid_jax.capture.radios.intel.writer import encode

LONG_MB = flags.DEFINE_integer("long_mb", 0, "Also stream a log of this size.")
REPEATS = flags.DEFINE_integer("repeats", 7, "Timings of each; the best counts.")


def random_csi(megabytes: float, streams: int) -> np.ndarray:
  """Enough packets, `[P, 3, streams, 30]`, for a log of that size."""
  packets = int(megabytes * 1e6) // (35 + 180 * streams) + 1
  parts = np.random.default_rng(0).integers(-60, 60, (2, packets, 3, streams, 30))
  return parts[0] + 1j * parts[1]


def as_log(csi: np.ndarray) -> bytes:
  return encode(csi, np.arange(len(csi)) / 1000)


def bare_csiread(path: Path) -> np.ndarray:
  reader = csiread.Intel(str(path), 3, 3, if_report=False)
  reader.read()
  return np.abs(reader.get_scaled_csi())


def best_seconds(*jobs: Callable[[], object]) -> np.ndarray:
  """The jobs take turns, so that a busy moment costs each the same."""
  rounds = [
    [timeit.timeit(job, number=1) for job in jobs] for _ in range(REPEATS.value)
  ]
  return np.min(rounds, axis=0)


def compare(name: str, path: Path) -> None:
  readers = [functools.partial(read, path) for read in (bare_csiread, read_capture)]
  expected, capture = (read() for read in readers)
  np.testing.assert_allclose(capture.amplitude, expected[..., 0].swapaxes(1, 2), 1e-5)
  theirs, ours = path.stat().st_size / 1e6 / best_seconds(*readers)
  print(f"| {name} | {theirs:.0f} | {ours:.0f} | {ours / theirs:.2f} |")


def compare_rows(folder: Path, count: int) -> None:
  """`np.loadtxt` gets the same values as a bare table, with nothing around them."""
  values = np.random.default_rng(0).integers(-25, 25, (count, 128))
  values[:, :12] = values[:, 118:] = 0
  bare, path = folder / "bare.txt", folder / "rows.csv"
  np.savetxt(bare, values, "%d")
  fields = "CSI_DATA,AP,3C:71:BF:6D:2A:78,-73,11,1,0,1,1,1,0,0,0,0,-93,0,1,1"
  forms = {
    "ESP32-CSI-Tool": lambda n, row: f"{fields},{n * 9999},0,101,0,0,8.3,128,[{row} ]",
    "Wi-PER81's table": lambda n, row: f"{row} {1.7e9 + n / 99} ".replace(" ", ";"),
  }
  for name, form in forms.items():
    lines = itertools.starmap(form, enumerate(bare.read_text().splitlines()))
    path.write_text("\n".join(lines))
    assert len(read_capture(path)) == count
    theirs, ours = count / best_seconds(
      lambda: np.loadtxt(bare), lambda: read_capture(path)
    )
    print(
      f"| {name}, {count:,} rows | {theirs:,.0f} | {ours:,.0f} | {ours / theirs:.2f} |"
    )


def stream_long_log(path: Path, megabytes: int) -> None:
  piece = as_log(random_csi(1, 1))
  with path.open("wb") as file:
    file.writelines([piece] * megabytes)
  start = time.perf_counter()
  collections.deque(stream_capture(path), maxlen=0)
  seconds = time.perf_counter() - start
  peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3  # Linux counts kB.
  print(
    f"Streaming {megabytes} MB: {seconds:.1f} s, peak resident memory {peak:.0f} MB\n"
  )


def main(argv: Sequence[str]) -> None:
  with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "log.dat")
    if LONG_MB.value:  # First, because the peak never comes down.
      stream_long_log(path, LONG_MB.value)
    print("| Log | csiread, MB/s | `read_capture`, MB/s | Ratio |\n|---|---|---|---|")
    for megabytes in (0.05, 1, 20):
      for streams in (1, 2, 3):
        path.write_bytes(as_log(random_csi(megabytes, streams)))
        compare(f"{megabytes} MB, 3 x {streams}", path)
    for log in map(Path, argv[1:]):
      compare(log.name, log)
    print(
      "\n| Rows a second | `np.loadtxt` | `read_capture` | Ratio |\n|---|---|---|---|"
    )
    for count in (1000, 30_000):
      compare_rows(Path(folder), count)
  (seconds,) = best_seconds(functools.partial(as_log, random_csi(5, 1)))
  print(f"\nWriting a 5 MB log, 3 x 1: {5 / seconds:.0f} MB/s")


if __name__ == "__main__":
  app.run(main)
