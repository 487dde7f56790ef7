"""Windows from captures, stacks and datasets, a block at a time.

Axes: N windows, A antennas, S subcarriers, T packets in a window.
"""

import math
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wipid_jax.base import memory, storage
from wipid_jax.base.errors import WipidError
from wipid_jax.batch import Batch
from wipid_jax.capture.arrays import containers
from wipid_jax.capture.arrays.allowance import Allowance
from wipid_jax.data import CaptureProfile, Dataset, npz
from wipid_jax.inference.requirements import Requirements

_STACKED = (
  "csi",
  "packet_time",
  "person",
  "recording",
  "rate_hz",
  "bandwidth",
  *npz.ABOUT,
)


class Block(NamedTuple):
  """Some windows of one source. `start` is `[N]`, and so are any labels."""

  windows: Batch
  start: np.ndarray
  person: np.ndarray | str = ""
  recording: np.ndarray | str = ""


def read_dataset(path: Path, requirements: Requirements, count: int) -> Iterator[Block]:
  """In blocks of `count` windows."""
  dataset = Dataset.open(path)
  requirements.check_shape(dataset.input_shape, dataset.name)
  dataset.check_fits(requirements.profile)
  windows, people = dataset.windows(), np.array(dataset.people)
  recordings = np.array([segment.recording for segment in dataset.segments])
  for first in range(0, len(windows), count):
    own = windows[first : first + count]
    batch = requirements.as_batch(dataset.cut(own.start, requirements.needs))
    dataset.release_pages()
    yield Block(batch, own.start, people[own.person], recordings[own.segment])


def map_stack(path: Path, scratch: Path) -> dict[str, np.ndarray]:
  """The arrays of a `.npy` of four axes, or of a `.npz` with such a `csi`; else none.

  NumPy would load those of a `.npz` whole, so they are unpacked into `scratch`.
  """
  if not path.is_file():
    return {}
  with path.open("rb") as file:
    kind = containers.recognise(file.read(512))
  with storage.damage_reported(path):
    arrays = {"csi": np.load(path, "r")} if kind == "npy" else {}
    if kind == "npz":
      with zipfile.ZipFile(path) as archive:
        members = [m for m in archive.infolist() if m.filename[:-4] in _STACKED]
        Allowance(path, most=math.inf).spend(sum(m.file_size for m in members))
        for member in members:
          name = member.filename[:-4]
          Path(scratch, member.filename).unlink(missing_ok=True)  # It may be mapped.
          arrays[name] = np.load(archive.extract(member, scratch), "r")
  return arrays if np.ndim(arrays.get("csi", 0)) == 4 else {}


def read_stack(
  arrays: dict[str, np.ndarray], requirements: Requirements, count: int
) -> Iterator[Block]:
  """In blocks of `count` windows. It is checked first, so none of a bad one is used."""
  csi, time = arrays["csi"], arrays.get("packet_time")
  requirements.check_shape(csi.shape[1:], "A window")
  if not len(csi):
    raise WipidError("It holds no window.")
  person, recording = (
    np.array(npz.read_column(name, arrays.get(name, [""] * len(csi)), len(csi)))
    for name in ("person", "recording")
  )
  _check_stack(arrays, requirements.profile)
  for first in range(0, len(csi), count):
    rows = slice(first, first + count)
    memory.release_pages(csi)
    values = np.asarray(csi[rows], np.complex64 if np.iscomplexobj(csi) else np.float32)
    batch = Batch(np.abs(values), values) if np.iscomplexobj(csi) else Batch(values)
    if time is not None:
      batch = batch._replace(time=(time[rows] - time[rows, :1]).astype(np.float32))
    start = (first + np.arange(len(values))) * csi.shape[3]
    yield Block(requirements.as_batch(batch), start, person[rows], recording[rows])


def _check_stack(arrays: dict[str, np.ndarray], ours: CaptureProfile) -> None:
  """A `.npz` that `wipid convert` wrote also tells of its radio."""
  csi, time = arrays["csi"], arrays.get("packet_time", np.zeros((0, 0)))
  if csi.dtype.kind not in "iufc" or (time.size and time.shape != csi.shape[::3]):
    raise WipidError("Its csi must be numbers, and any packet_time [windows, packets].")
  kind, first = np.result_type(csi, np.float32), 0
  for block in memory.read_in_blocks(csi):
    bad = first + np.flatnonzero(~np.isfinite(np.einsum("nast->n", block, dtype=kind)))
    if len(bad):
      raise WipidError(f"Window {bad[0]} holds NaN or infinity. Remove it.")
    first += len(block)
  some = np.asarray(csi[:: len(csi) // 64 + 1])
  is_real = kind.kind == "f" and not ours.values
  if values := is_real and ours.with_values(some.astype(kind)).values:
    raise WipidError(f"It holds {values}, but the model takes raw amplitudes.")
  about = npz.about_from({n: arrays[n].item() for n in npz.ABOUT if n in arrays})
  rates, widths = (set(arrays.get(n, [])) - {0} for n in ("rate_hz", "bandwidth"))
  lowest, highest = min(rates, default=None), max(rates, default=None)
  radio = about.get("radio"), tuple(map(int, sorted(widths)))
  ours.check_clocks(
    CaptureProfile(*radio, lowest, highest, about["reading"]), time, "It"
  )
