"""Labelled packets, in memory or mapped from disk.

Axes: P packets, N windows, A antennas, S subcarriers, T packets in a window.
"""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import natsort
import numpy as np
from numpy.typing import ArrayLike

from wipid_jax import storage
from wipid_jax.data import arrays
from wipid_jax.data.confounds import find_confounds
from wipid_jax.data.profile import CaptureProfile
from wipid_jax.data.segments import Segment, Span
from wipid_jax.errors import WipidError

VERSION = 1
MANIFEST, AMPLITUDE, TIME = "dataset.json", "amplitude.npy", "time.npy"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Dataset:
  """Packets, and a table of the segments that they form.

  Attributes:
    amplitude: float32 `[P, A, S]`; an absent antenna is a row of zeros.
    time: Seconds on each recording's own clock, `[P]`; zero where it has none.
    segments: They cover the packets in order, and each holds at least one window.
    window: T.
    fingerprint: A hash of the amplitudes, the segments and the window.
    radio: None where unknown.
    given_shows: What a score on the split that came with the data shows, if known.
    simulated: Whether the packets came from the simulator.
    path: Where the dataset is stored; None in memory.
  """

  amplitude: np.ndarray
  time: np.ndarray
  segments: tuple[Segment, ...]
  window: int
  fingerprint: str
  radio: str | None = None
  given_shows: str = ""
  simulated: bool = False
  path: Path | None = None

  def __repr__(self) -> str:
    sizes = f"{len(self.people)} people, {len(self.amplitude)} packets"
    return f"Dataset({sizes}, windows of {self.input_shape})"

  @functools.cached_property
  def people(self) -> tuple[str, ...]:
    """The names, in natural order."""
    return tuple(natsort.natsorted(sorted({s.person for s in self.segments})))

  @property
  def input_shape(self) -> tuple[int, int, int]:
    """`(A, S, T)`."""
    _, antennas, subcarriers = self.amplitude.shape
    return antennas, subcarriers, self.window

  @property
  def spans(self) -> tuple[Span, ...]:
    """Every packet, as one span a segment."""
    return tuple(Span(i, s.start, s.stop) for i, s in enumerate(self.segments))

  @property
  def profile(self) -> CaptureProfile:
    return CaptureProfile.of(self, self.spans)

  @functools.cached_property
  def has_absent_antennas(self) -> bool:
    """Whether `cut_windows` has anything to fill."""
    return any(0 < share < 1 for s in self.segments for share in s.antennas)

  @functools.cached_property
  def confounds(self) -> tuple[str, ...]:
    """A sentence for each trait of the set-up that gives people away."""
    return find_confounds(self.segments)

  @classmethod
  def from_arrays(
    cls,
    csi: ArrayLike,
    person: ArrayLike,
    session: ArrayLike | None = None,
    recording: ArrayLike | None = None,
  ) -> Dataset:
    """Builds a dataset from windows and their labels.

    Args:
      csi: Amplitudes, or complex CSI, `[N, A, S, T]`.
      person: Names or numbers, `[N]`.
      session: The day or room of each window, `[N]`.
      recording: The capture that each window was cut from, `[N]`. Without it each
        window counts as a recording, so a split may part neighbouring windows.
    """
    columns = {"person": person, "session": session, "recording": recording}
    return cls._from_windows(csi, columns)

  @classmethod
  def _from_windows(cls, csi: ArrayLike, columns: dict, **about: Any) -> Dataset:
    amplitude, segments = arrays.unpack_windows(csi, columns)
    window = segments[0].stop
    digest = fingerprint(hashlib.sha256(amplitude.data).digest(), segments, window)
    time = np.zeros(len(amplitude))
    return cls(amplitude, time, segments, window, digest, **about)

  @classmethod
  def open(cls, path: storage.PathLike) -> Dataset:
    """Maps a dataset folder, or loads a `.npz` of windows."""
    path = Path(path)
    if path.is_file():
      csi, columns, about = arrays.read_npz(path)
      try:
        return cls._from_windows(csi, columns, path=path, **about)
      except WipidError as error:
        raise WipidError(f"{path}: {error}") from None
    if not (path / MANIFEST).exists():
      raise WipidError(
        f"{path} is not a dataset: it has no {MANIFEST}. Check the path, "
        "or make one from captures with `wipid convert`."
      )
    document = storage.read_document(path / MANIFEST, "dataset", VERSION)
    try:
      return cls._map(path, document)
    except (OSError, EOFError, ValueError, LookupError, TypeError) as error:
      raise WipidError(
        f"The dataset {path} is damaged ({error}). Convert the captures again."
      ) from None

  @classmethod
  def _map(cls, path: Path, document: dict[str, Any]) -> Dataset:
    amplitude, time = (
      np.load(path / name, mmap_mode="r") for name in (AMPLITUDE, TIME)
    )
    segments = tuple(
      Segment(**{**row, "antennas": tuple(row["antennas"])})
      for row in document["segments"]
    )
    if amplitude.ndim != 3 or not len(amplitude) == len(time) == segments[-1].stop:
      raise ValueError(f"its arrays do not match {MANIFEST}")
    fields = ("window", "fingerprint", *arrays.ABOUT)
    return cls(amplitude, time, segments, path=path, **{f: document[f] for f in fields})

  def save(self, path: storage.PathLike) -> None:
    """Writes a new folder or, if the name ends in `.npz`, plain arrays of windows."""
    if is_npz(path):
      arrays.write_npz(self, Path(path))
      return
    with storage.atomic_folder(path) as folder:
      np.save(folder / AMPLITUDE, self.amplitude)
      np.save(folder / TIME, self.time)
      self.write_manifest(folder)

  def write_manifest(self, folder: Path) -> None:
    """Writes everything but the arrays."""
    content = {f: getattr(self, f) for f in ("window", "fingerprint", *arrays.ABOUT)}
    content["segments"] = [vars(segment) for segment in self.segments]
    storage.write_document(folder / MANIFEST, "dataset", VERSION, content)


def is_npz(path: storage.PathLike) -> bool:
  return Path(path).suffix.lower() == ".npz"


def fingerprint(amplitude_hash: bytes, segments: Sequence[Segment], window: int) -> str:
  """Joins the hash of the amplitudes with all else that a split or model sees."""
  table = json.dumps([window, [vars(segment) for segment in segments]])
  return hashlib.sha256(amplitude_hash + table.encode()).hexdigest()
