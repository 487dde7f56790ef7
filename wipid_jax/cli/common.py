"""The flags that several commands share, and how commands speak."""

import contextlib
import functools
import os
import shlex
import signal
import subprocess
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from wipid_jax.base import storage
from wipid_jax.base.errors import WipidError
from wipid_jax.base.table import Findings
from wipid_jax.base.wording import as_flags, counted, printable
from wipid_jax.capture import CaptureFile, ReadOptions
from wipid_jax.capture.arrays.axes import LETTERS
from wipid_jax.capture.decoder import FIELD_CHOICES, TIME_UNITS
from wipid_jax.cli import runtime
from wipid_jax.cli.flags import Flags
from wipid_jax.config import DEFAULT_BAUD, DEFAULT_FALSE_ACCEPT_RATE, DEFAULT_WINDOW
from wipid_jax.identity.gallery.gallery import Gallery

if TYPE_CHECKING:
  from matplotlib.figure import Figure

  from wipid_jax.identity.identifier import Identifier


def note(text: str, names: Sequence[str] = ()) -> None:
  print(printable(f"Note: {as_flags(text, names)}"), file=sys.stderr)


def print_findings(findings: Findings) -> None:
  print(findings._replace(notes=list(map(as_flags, findings.notes))).as_text())


def as_typed(words: Sequence[str]) -> str:
  """Quoted for this system's shell. `cmd.exe` keeps single quotes."""
  return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def complain(error: Exception | str) -> None:
  print(f"wipid: {as_flags(str(error))}", file=sys.stderr)


def report(notes: list[str], refusals: list[str]) -> int:
  """Prints what became of some files, and gives the exit status."""
  for text in notes:
    note(text)
  for refusal in refusals:
    complain(refusal)
  return 1 if refusals else 0


def define_reading(values: Flags) -> None:
  """Adds the fields of `ReadOptions`."""
  about = "A Nexmon capture's chip, if it names none: 4339, 43455c0, 4358 or 4366c0."
  values.add_text("chip", about)
  values.add_text("key", "The variable to read from a .mat, .npz or HDF5 file.")
  about = f"The order of an array's axes, such as AST. The letters are {LETTERS}."
  about += " 3S,T is the subcarriers of three antennas, and then time."
  values.add_text("axes", about)
  about = "A table's columns that hold the CSI, from 1, as in 2-91 or 6-33,35-61."
  values.add_text("columns", about)
  about = "The training field to read of an ESP32's rows. By default it is that of the"
  about += " run or gallery, or else the HT field where most rows hold one."
  values.add_choice("field", about, FIELD_CHOICES)
  about = "Of several transmitters, the MAC address of the one to keep, or all."
  about += " By default the most common one is kept."
  values.add_text("sender", about)
  about = "Of several receivers, the name of the one to keep, or all."
  about += " By default the most common one is kept."
  values.add_text("link", about)
  about = "The unit of a table's or an array's times, if the file does not name it."
  values.add_choice("time_unit", about, [*TIME_UNITS])
  about = "How many transmit streams to keep as further antennas. By default it is 1."
  values.add_integer("streams", about)


def reading(values: Flags) -> ReadOptions:
  names = vars(ReadOptions()).keys() & set(values)
  return ReadOptions(**{name: getattr(values, name) for name in names})


def open_capture(path: str, options: ReadOptions) -> CaptureFile:
  """Its reader's notes are printed, each once."""
  return CaptureFile(path, options, functools.cache(note))


def define_run(values: Flags, *, required: bool = True) -> None:
  """Adds what `load_run` reads."""
  about = "The folder of a finished run."
  if not required:
    about += " Leave it out for a gallery that was made without a run."
  values.add_text("workdir", about, required=required)
  about = "The config file that defines the run's own encoder or front end, if any."
  values.add_text("config", about)


def load_run(values: Flags, *, on_cpu: bool = False) -> "Identifier":
  runtime.start(values, on_cpu=on_cpu, training=False)
  from wipid_jax.runs.trained import load

  return load(values.workdir, config=values.config)


def define_matching(values: Flags, *, needs_run: bool = True) -> None:
  """Adds a run, `--gallery` and `--false_accept_rate`."""
  define_run(values, required=needs_run)
  about = "The gallery's file. Without it, the run's own people are used."
  values.add_text("gallery", about)
  about = "The share of strangers that may wrongly get a name."
  about += " A lower value also names fewer enrolled people."
  values.add_number("false_accept_rate", about, DEFAULT_FALSE_ACCEPT_RATE)


def define_closed_set(values: Flags) -> None:
  values.add_switch("closed_set", "Always name the nearest person, never unknown.")


def define_checked_window(values: Flags) -> None:
  about = "Check that the capture is long enough for windows of so many packets."
  values.add_integer("window", about, DEFAULT_WINDOW, 1)


def define_source(values: Flags) -> None:
  about = "A log that is being written, a serial port, - for standard input,"
  about += " or tcp://HOST:PORT or udp://HOST:PORT to listen on."
  values.add_text("source", about, required=True)
  values.add_integer("baud", "The baud rate of a serial port.", DEFAULT_BAUD, 1)


@contextlib.contextmanager
def stopped_by_signals() -> Iterator[None]:
  """A service manager sends SIGTERM, and a script's background jobs ignore SIGINT."""
  with contextlib.ExitStack() as stack:
    for number in (signal.SIGINT, signal.SIGTERM):
      before = signal.signal(number, signal.default_int_handler)
      stack.callback(signal.signal, number, before)
    yield


def plot_format(path: str) -> str:
  """That of `--plot`."""
  format = Path(path).suffix.lower().removeprefix(".")
  if format not in ("png", "svg", "pdf"):
    raise WipidError(
      "--plot needs the name of a .png, .svg or .pdf file, as in --plot=a.png."
    )
  return format


def save_plot(figure: "Figure", path: str) -> None:
  # Matplotlib warns of each letter of a name that its font lacks.
  with storage.atomic_file(path) as file, warnings.catch_warnings(action="ignore"):
    figure.savefig(file, format=plot_format(path), dpi=120)
  print(f"Wrote {path}", file=sys.stderr)


def define_entry(values: Flags) -> None:
  """Adds the flags that name a gallery and one of its entries."""
  about = "The gallery's file."
  values.add_text("gallery", about, required=True)
  values.add_text("person", "The person's name, which may be any text.")
  values.add_switch("empty", "Give this in place of --person to mean the empty room.")


def entry(values: Flags) -> str | None:
  """The entry's name, which is None for the empty room."""
  if values.empty == (values.person is not None):
    raise WipidError("Give either --person=NAME or --empty.")
  return values.person


def holdings(path: str, gallery: Gallery) -> str:
  people = counted(len(gallery.people), "person", "people")
  return f"{printable(path)} holds {people}."
