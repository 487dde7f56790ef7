"""Labelled packets, in memory or mapped from disk.

Axes: P packets, N windows, A antennas, S subcarriers, T packets in a window.
"""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import natsort
import numpy as np
from numpy.typing import ArrayLike

from wipid_jax.base import memory, storage
from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import Json
from wipid_jax.base.wording import name_some
from wipid_jax.batch import Batch, Needs
from wipid_jax.data import npz
from wipid_jax.data.confounds import find_confounds
from wipid_jax.data.profile import CaptureProfile, Reading
from wipid_jax.data.segments import Segment, Span, Windows, list_windows
from wipid_jax.data.windows import Packets

MANIFEST = "dataset.json"
ARRAYS = ("amplitude", "time", "csi")  # Each is stored as NAME.npy.
_BLOCK_PACKETS = 1 << 14
# The fields of `Segment` in a fingerprint, in their order. Stored datasets rest on it.
_FINGERPRINTED = (
  "start",
  "stop",
  "person",
  "session",
  "recording",
  "rate_hz",
  "bandwidth",
  "antennas",
  "event",
  "part",
)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Dataset:
  """Packets, and a table of the segments that they form. Its arrays are read-only.

  Attributes:
    amplitude: float32 `[P, A, S]`; an absent antenna is a row of zeros.
    time: Seconds on each recording's own clock, `[P]`; zero where it has none.
    segments: They cover the packets in order, and each holds at least one window.
    window: The number of packets in a window, T.
    csi: complex64 `[P, A, S]`, if the phase was kept.
    radio: None where unknown.
    reading: What conversion did to each capture.
    given_shows: What a score on the split that came with the data shows, if known.
    simulated: Whether the packets came from the simulator.
    recordings_unknown: Whether each window only stands in for its recording.
    path: Where the dataset is stored; None in memory.
  """

  amplitude: np.ndarray
  time: np.ndarray
  segments: tuple[Segment, ...]
  window: int
  csi: np.ndarray | None = None
  radio: str | None = None
  reading: Reading = dataclasses.field(default_factory=Reading)
  given_shows: str = ""
  simulated: bool = False
  recordings_unknown: bool = False
  path: Path | None = None

  def __post_init__(self) -> None:
    for array in self._arrays().values():
      array.flags.writeable = False  # The fingerprint is computed once.

  def __repr__(self) -> str:
    sizes = f"{len(self.people)} people, {len(self.amplitude)} packets"
    return f"Dataset({sizes}, windows of {self.input_shape})"

  def _arrays(self) -> dict[str, np.ndarray]:
    return {n: getattr(self, n) for n in ARRAYS if getattr(self, n) is not None}

  @property
  def name(self) -> str:
    """What messages call it."""
    return str(self.path or "The dataset")

  @functools.cached_property
  def people(self) -> tuple[str, ...]:
    """The names, in natural order."""
    return _in_order(segment.person for segment in self.segments)

  @property
  def is_labelled(self) -> bool:
    """Without labels, its one person's name is empty."""
    return self.people != ("",)

  @functools.cached_property
  def sessions(self) -> tuple[str, ...]:
    """In natural order. The name is empty where the data gives none."""
    return _in_order(segment.session for segment in self.segments)

  @property
  def input_shape(self) -> tuple[int, int, int]:
    """`(A, S, T)`."""
    _, antennas, subcarriers = self.amplitude.shape
    return antennas, subcarriers, self.window

  @property
  def spans(self) -> tuple[Span, ...]:
    """Every packet, as one span a segment."""
    return tuple(Span(i, s.start, s.stop) for i, s in enumerate(self.segments))

  @functools.cached_property
  def has_absent_antennas(self) -> bool:
    """Whether `cut_windows` has anything to fill."""
    return any(0 < share < 1 for s in self.segments for share in s.antennas)

  @functools.cached_property
  def confounds(self) -> tuple[str, ...]:
    """A sentence for each trait of the set-up that gives people away."""
    return find_confounds(self.segments)

  @property
  def fingerprint(self) -> str:
    """A hash of the packets, the segments and the window."""
    return self.fingerprints[-1]

  @functools.cached_property
  def fingerprints(self) -> tuple[str, str]:
    """As format 1 computed it, without times and phase, and as it is now."""
    amplitude, *others = map(_digest, self._arrays().values())
    rows = [
      {name: getattr(segment, name) for name in _FINGERPRINTED}
      for segment in self.segments
    ]
    added = json.dumps([(each.streams, each.began) for each in self.segments]).encode()
    first = hashlib.sha256(amplitude + json.dumps([self.window, rows]).encode())
    whole = hashlib.sha256(b"".join([first.digest(), added, *others]))
    return first.hexdigest(), whole.hexdigest()

  def windows(self, spans: Iterable[Span] | None = None) -> Windows:
    """Lists the whole windows, without cutting them.

    Args:
      spans: Such as `split.train`; by default all packets.

    Returns:
      The first packet and the labels of each, `[N]`.
    """
    spans = self.spans if spans is None else spans
    return list_windows(self.segments, self.people, self.sessions, self.window, spans)

  def packets(self, needs: Needs) -> Packets:
    """The arrays from which windows are cut for a model."""
    if needs.csi and self.csi is None:
      raise WipidError(
        f"{self.name} holds amplitudes only, and the front end needs the phase. "
        "Convert the captures with `complex=True`."
      )
    return Packets.select(self.amplitude, self.csi, self.time, needs)

  def cut(self, start: np.ndarray, needs: Needs | None = None) -> Batch:
    """The windows that begin at `start` `[N]`; by default with all that there is."""
    packets = self.packets(needs or Needs(csi=self.csi is not None, time=True))
    return packets.cut(start, self.window, fill=self.has_absent_antennas)

  def batch(self, spans: Iterable[Span] | None = None) -> Batch:
    """Cuts windows, as a front end gets them.

    Args:
      spans: Such as `split.train`; by default all packets.

    Returns:
      Amplitudes and any complex values `[N, A, S, T]`, and times `[N, T]`.
    """
    return self.cut(self.windows(spans).start)

  def arrays(
    self, spans: Iterable[Span] | None = None
  ) -> tuple[np.ndarray, np.ndarray]:
    """Cuts windows, as plain arrays.

    Args:
      spans: Such as `split.train`; by default all packets.

    Returns:
      Amplitudes `[N, A, S, T]`, and each window's index into `people`, `[N]`.
    """
    windows = self.windows(spans)
    return self.cut(windows.start, Needs()).amplitude, windows.person

  def profile(self, spans: Iterable[Span] | None = None) -> CaptureProfile:
    """How these packets were captured, or all."""
    spans = self.spans if spans is None else tuple(spans)
    profile = CaptureProfile.from_segments(
      [self.segments[span.segment] for span in spans], self.radio, self.reading
    )
    if self.radio:
      return profile
    start = self.windows(spans).start
    return profile.with_values(
      self.cut(start[:: len(start) // 64 + 1], Needs()).amplitude
    )

  def check_fits(self, profile: CaptureProfile) -> None:
    """Refuses this dataset if a model cannot judge it.

    Args:
      profile: The model's.
    """
    clocks = (self.time[segment.start : segment.stop] for segment in self.segments)
    profile.check_clocks(self.profile(), clocks, self.name)

  def select(
    self, people: Iterable[Any] | None = None, sessions: Iterable[Any] | None = None
  ) -> Self:
    """The recordings of some people in some sessions.

    Args:
      people: Their names; by default everyone.
      sessions: Their names; by default all.

    Returns:
      A copy in memory.
    """
    people = self._known("person", people, self.people)
    sessions = self._known("session", sessions, self.sessions)
    kept = [s for s in self.segments if s.person in people and s.session in sessions]
    if not kept:
      raise WipidError(
        f"{self.name} has no recording of {name_some(people) or 'nobody'} in "
        f"{name_some(sessions) or 'no session'}. Select others."
      )
    stops = np.cumsum([s.stop - s.start for s in kept]).tolist()
    segments = tuple(
      dataclasses.replace(segment, start=start, stop=stop)
      for segment, start, stop in zip(kept, [0, *stops], stops, strict=False)
    )
    arrays: dict[str, Any] = {
      name: np.concatenate([array[s.start : s.stop] for s in kept])
      for name, array in self._arrays().items()
    }
    return dataclasses.replace(self, segments=segments, path=None, **arrays)

  def _known(
    self, kind: str, names: Iterable[Any] | None, known: tuple[str, ...]
  ) -> set[str]:
    if names is None:
      return set(known)
    chosen = {names} if isinstance(names, str) else set(map(str, names))
    if unknown := chosen - set(known):
      raise WipidError(
        f"{self.name} has no {kind} {name_some(unknown)}. It has "
        f"{name_some(filter(None, known)) or 'none'}."
      )
    return chosen

  @classmethod
  def from_arrays(
    cls,
    csi: ArrayLike,
    person: ArrayLike | None = None,
    session: ArrayLike | None = None,
    recording: ArrayLike | None = None,
    *,
    time: ArrayLike | None = None,
    axes: str | None = None,
  ) -> Self:
    """Builds a dataset from windows and their labels.

    Args:
      csi: Amplitudes, or complex CSI, `[N, A, S, T]`.
      person: Names or numbers, `[N]`. Without them, the data can only pretrain.
      session: The day or room of each window, `[N]`.
      recording: The capture that each window was cut from, `[N]`. Without it each
        window counts as a recording, so a split may part neighbouring windows.
      time: Each packet's, in seconds, `[N, T]`.
      axes: The order of the axes of `csi`, as for a capture, such as "NATS". It is
        needed for any other order, and where the shape looks like another.
    """
    columns = {"person": person, "session": session, "recording": recording}
    return cls(**npz.unpack_windows(npz.as_windows(csi, axes), time, columns))

  @classmethod
  def open(cls, path: storage.PathLike) -> Self:
    """Maps a dataset folder, or loads a `.npz` of windows.

    Args:
      path: What `wipid convert` or `save` wrote.
    """
    path = storage.as_path(path)
    if path.is_file():
      return cls(**npz.read(path), path=path)
    if not (path / MANIFEST).exists():
      raise WipidError(
        f"{path} is not a dataset: it has no {MANIFEST}. Check the path, "
        "or make one from captures with `wipid convert`."
      )
    document = storage.read_document(path / MANIFEST, "dataset", npz.VERSION)
    try:
      return cls._map(path, document)
    except (OSError, EOFError, ValueError, LookupError, TypeError) as error:
      raise WipidError(
        f"The dataset {path} is damaged ({error}). Convert the captures again."
      ) from None

  @classmethod
  def _map(cls, path: Path, document: Json) -> Self:
    names = ARRAYS if document.get("complex") else ARRAYS[:2]
    dataset = cls(
      **{name: np.load(path / f"{name}.npy", mmap_mode="r") for name in names},
      segments=tuple(
        Segment(**{**row, "antennas": tuple(row["antennas"])})
        for row in document["segments"]
      ),
      window=document["window"],
      path=path,
      **npz.about_from(document),
    )
    if document["fingerprint"] not in dataset.fingerprints:
      raise ValueError(f"its arrays do not match {MANIFEST}")
    return dataset

  def save(self, path: storage.PathLike) -> None:
    """Writes a new folder or, if the name ends in `.npz`, plain arrays of windows.

    Args:
      path: A new name.
    """
    if is_npz(path):
      windows = self.windows()
      segments = [self.segments[index] for index in windows.segment]
      batches = self._batches(windows.start)
      npz.write(storage.as_path(path), batches, segments, self._about())
      return
    with storage.atomic_folder(path) as folder:
      for name, array in self._arrays().items():
        np.save(folder / f"{name}.npy", array)
      self.write_manifest(folder)

  def _batches(self, starts: np.ndarray) -> Iterator[Batch]:
    """With each packet's time on its recording's clock."""
    count = max(_BLOCK_PACKETS // self.window, 1)
    for start in np.split(starts, range(count, len(starts), count)):
      time = self.time[start[:, None] + np.arange(self.window)]
      yield self.cut(start, Needs(csi=self.csi is not None))._replace(time=time)
      self.release_pages()

  def release_pages(self) -> None:
    """Keeps a pass over a mapped dataset from filling the memory."""
    for array in self._arrays().values():
      memory.release_pages(array)

  def _about(self) -> Json:
    about = {name: getattr(self, name) for name in npz.ABOUT}
    return about | {"reading": json.dumps(dataclasses.asdict(self.reading))}

  def write_manifest(self, folder: Path) -> None:
    """Writes everything but the arrays."""
    content = self._about() | {
      "window": self.window,
      "fingerprint": self.fingerprint,
      "complex": self.csi is not None,
      "segments": [vars(segment) for segment in self.segments],
    }
    storage.write_document(folder / MANIFEST, "dataset", npz.VERSION, content)


def is_npz(path: storage.PathLike) -> bool:
  return Path(path).suffix.lower() == ".npz"


def _in_order(names: Iterable[str]) -> tuple[str, ...]:
  return tuple(natsort.natsorted(sorted(set(names))))


def _digest(array: np.ndarray) -> bytes:
  digest = hashlib.sha256()
  for block in memory.read_in_blocks(array):
    digest.update(np.ascontiguousarray(block).data)
  return digest.digest()
