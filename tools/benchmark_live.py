"""Times `wipid live` from outside, and watches its memory.

Usage: python -m tools.benchmark_live [--rates=500,5000] [--seconds=60] [--config=paper]

It sends simulated packets over TCP to a network with random weights, and polls the
page as a browser does. A latency runs from sending a window's last packet to reading
its line of JSON.
"""

import contextlib
import itertools
import json
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from absl import app, flags

from tools.untrained import untrained
from wipid_jax import Dataset, load_config
from wipid_jax.capture.radios.intel.records import HEADER
from wipid_jax.data.simulate import simulate_log
from wipid_jax.live import replay
from wipid_jax.runs import files
from wipid_jax.runs.model_folder import write_model

RATES = flags.DEFINE_list("rates", "500,5000", "Packets a second, a row for each.")
SECONDS = flags.DEFINE_integer("seconds", 60, "How long to send at each rate.", 5)
CONFIG = flags.DEFINE_string("config", "paper", "A recipe's name or file.")
PEOPLE, WINDOW = 50, 500
POLL_S = 0.1


def write_run(folder: Path) -> None:
  """Its dataset names no radio and no rate, so that it refuses none."""
  csi = np.random.default_rng(0).uniform(1, 30, (2 * PEOPLE, 3, 30, WINDOW))
  dataset = Dataset.from_arrays(csi, np.arange(len(csi)) % PEOPLE)
  (folder / files.MODEL).mkdir()
  write_model(untrained(load_config(CONFIG.value), dataset), folder / files.MODEL)


def packets(rate: int) -> Iterator[tuple[float, bytes]]:
  """Without end, each with its time; at high rates, a millisecond's worth at once."""
  log = bytearray(simulate_log(0, packets=1000))
  size, batch = len(log) // 1000, max(rate // 1000, 1)
  headers = np.ndarray(1000, HEADER, log, strides=size)
  for first in itertools.count(0, 1000):
    headers["timestamp"] = (first + np.arange(1000)) * 10**6 // rate % 2**32
    for at in range(0, 1000, batch):
      yield (first + at) / rate, bytes(log[at * size : (at + batch) * size])


@contextlib.contextmanager
def listening(folder: Path) -> Iterator[tuple[subprocess.Popen, str, str]]:
  """The process, its page and its source."""
  options = [f"--workdir={folder}", "--source=tcp://127.0.0.1:0", "--port=0", "--json"]
  command = [sys.executable, "-m", "wipid_jax", "live", *options]
  pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
  with subprocess.Popen(command, text=True, **pipes) as live:
    try:
      said = ""
      while "Listening" not in said:
        line = live.stderr.readline()
        if not line:
          sys.exit(said)
        said += line
      yield live, *re.findall(r"\w+://\S+", said)
    finally:
      live.kill()


def send(source: str, rate: int) -> np.ndarray:
  """Returns when each packet was sent."""
  sent, record_size = [], len(simulate_log(0, packets=1))
  with replay.open_target(source, []) as target:

    def timed(piece: bytes) -> None:
      sent.extend([time.monotonic()] * (len(piece) // record_size))
      target(piece)

    due = itertools.takewhile(lambda piece: piece[0] < SECONDS.value, packets(rate))
    replay.play(due, timed)
    time.sleep(1)
  return np.array(sent)


def read_decisions(live: subprocess.Popen) -> list[dict]:
  lines = (json.loads(line) | {"read": time.monotonic()} for line in live.stdout)
  return [line for line in lines if line["score"] is not None]


def watch(live: subprocess.Popen, page: str, done: threading.Event) -> list[float]:
  """Polls the page, and returns the resident MB at each poll."""
  opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
  process, resident = psutil.Process(live.pid), []
  while not done.wait(POLL_S):
    opener.open(page.replace("/?", "/state?")).read()
    resident.append(process.memory_info().rss / 1e6)
  return resident


def measure(folder: Path, rate: int) -> str:
  done = threading.Event()
  with ThreadPoolExecutor() as threads, listening(folder) as (live, page, source):
    reading = threads.submit(read_decisions, live)
    watching = threads.submit(watch, live, page, done)
    sent = send(source, rate)
    done.set()
    resident = watching.result()
    live.send_signal(signal.SIGINT)
    decisions = reading.result()
  latency = [1000 * (d["read"] - sent[d["packet"] - 1]) for d in decisions]
  tenths = [np.median(part) for part in np.array_split(resident, 10)]
  cells = [
    f"{rate:,}",
    f"{len(decisions):,}",
    f"{sum(d['skipped'] for d in decisions):,}",
    *(f"{ms:.0f}" for ms in np.percentile(latency, [50, 99, 100])),
    ", ".join(f"{tenths[i]:.0f}" for i in (0, 1, 4, 9)),
  ]
  return f"| {' | '.join(cells)} |"


def main(argv: Sequence[str]) -> None:
  with tempfile.TemporaryDirectory() as folder:
    write_run(Path(folder))
    print(
      "| Packets/s | Decisions | Skipped | Median, ms | 99th percentile | Slowest "
      "| MB in tenths 1, 2, 5 and 10 of the run |\n|---|---|---|---|---|---|---|"
    )
    for rate in RATES.value:
      print(measure(Path(folder), int(rate)), flush=True)


if __name__ == "__main__":
  app.run(main)
