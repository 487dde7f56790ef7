"""A finished run, ready to name people.

Axes: N windows, A antennas, S subcarriers, T packets in a window, D embedding.
"""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import linen as nn

from wipid_jax import devices, storage
from wipid_jax.capture import Capture, ReadOptions, concatenate, stream_capture
from wipid_jax.config import DEFAULT_FALSE_ACCEPT_RATE, Config, Own
from wipid_jax.data import Batch, CaptureProfile, Needs, Reading, capture_windows, seen
from wipid_jax.errors import WipidError
from wipid_jax.identity import stored, stored_calibration, streaming
from wipid_jax.identity.admission import Offered, admit, is_windows, name_captures
from wipid_jax.identity.gallery import Gallery
from wipid_jax.identity.matching import Answer, Matcher, Pooled
from wipid_jax.identity.rule import Calibration
from wipid_jax.identity.signal import lack_of_signal
from wipid_jax.models import Model, Outputs, Variables
from wipid_jax.models.frontends import FrontEnd
from wipid_jax.recipes import load_config

# Amplitudes or complex CSI `[N, A, S, T]`, or a `Batch`.
Input = Any

# Short captures of any length share one compilation, and waste little.
_SMALL_BATCH = 8
_BATCH_VALUES = 1 << 21  # Very large windows go fewer at a time.
_AHEAD = 4


@functools.partial(jax.jit, static_argnums=0)
def _embed(model: Model, variables: Variables, batch: Batch) -> jax.Array:
  return model.apply(variables, batch).embedding


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Identifier:
  """A trained model with what it needs to know of people and captures.

  Attributes:
    variables: A pytree of arrays: the network's weights and the fitted transform.
    input_shape: `(A, S, T)`.
    gallery: The people of the training run, in the order of the logits.
    profile: The radio, bandwidths and packet rates that it was trained on.
    needs: What the front end reads beside the amplitudes.
    workdir: The run that it was loaded from.
  """

  config: Config
  variables: Variables
  input_shape: tuple[int, int, int]
  gallery: Gallery
  calibration: Calibration
  profile: CaptureProfile
  needs: Needs = dataclasses.field(default_factory=Needs)
  workdir: Path | None = None

  def __repr__(self) -> str:
    return f"Identifier({len(self.people)} people, windows of {self.input_shape})"

  @property
  def people(self) -> tuple[str, ...]:
    return self.gallery.people

  @property
  def hash(self) -> str:
    """Of the weights. It ties galleries to this model."""
    return self.gallery.model

  @property
  def model(self) -> Model:
    return Model.of(self.config, len(self.people))

  @property
  def packets_per_window(self) -> int:
    """How many of a capture's packets one window takes, before any are thinned out."""
    return self.input_shape[2] * self.profile.reading.step

  def as_batch(self, windows: Input) -> Batch:
    """With what the model reads, and no more.

    Windows without a clock count as evenly timed, at the rate of the training data.
    """
    if isinstance(windows, Capture):
      raise WipidError(
        "Expected windows, got a capture. Cut it with `windows(capture)`."
      )
    if isinstance(windows, Batch):
      amplitude, csi, time = windows
    else:
      amplitude, csi, time = windows, None, None
      if np.iscomplexobj(windows):
        amplitude, csi = abs(windows), windows
    if amplitude.ndim != 4:
      raise WipidError(
        f"Expected a batch of windows of {self.input_shape}, got {amplitude.shape}. "
        "For a single window, add an axis in front."
      )
    self.check_shape(amplitude.shape[1:], "A window")
    if self.needs.csi and csi is None:
      raise WipidError("The model reads the phase. Give complex windows, or a Batch.")
    if self.needs.time:
      rates = self.profile.lowest_rate_hz, self.profile.highest_rate_hz
      even = np.arange(self.input_shape[2]) / np.mean([r or np.inf for r in rates])
      time = np.zeros((len(amplitude), 1), np.float32) if time is None else time
      time = time + (time[:, -1:] <= 0) * even.astype(np.float32)
    return Batch(
      amplitude, csi if self.needs.csi else None, time if self.needs.time else None
    )

  def apply(self, variables: Variables, windows: Input) -> Outputs:
    """Outputs for windows `[N, A, S, T]` or a `Batch`. Pure: jit, vmap and grad it."""
    return self.model.apply(variables, self.as_batch(windows))

  def read_capture(self, path: storage.PathLike, **options: Any) -> Capture:
    """As `wipid_jax.read_capture`, with the options of conversion as its defaults."""
    reading = self.profile.reading.overridden(ReadOptions(**options))
    return concatenate(stream_capture(path, reading))

  def check(self, capture: Capture, name: object = "The capture") -> None:
    """Refuses a capture of another shape, radio, bandwidth or packet rate."""
    if not len(capture):
      raise WipidError(f"{name} holds no packets. `wipid inspect` may tell why.")
    self.check_shape(capture.amplitude.shape[1:], name)
    self.profile.check_capture(capture, name)
    if self.needs.csi and capture.csi is None:
      raise WipidError(f"{name} holds amplitudes only, but the model reads the phase.")

  def check_shape(self, shape: tuple[int, ...], name: object) -> None:
    """Refuses `(A, S)` or `(A, S, T)` unless it is the model's."""
    own = self.input_shape[: len(shape)]
    if shape != own:
      axes = " x ".join(["antennas", "subcarriers", "packets"][: len(shape)])
      theirs, ours = (" x ".join(map(str, sizes)) for sizes in (shape, own))
      streams = self.profile.reading.streams or 1
      way_out = "Capture it with the same radio and settings"
      if streams > 1 and shape[0] * streams == own[0]:
        way_out = f"Read it with `streams={streams}`"
      raise WipidError(
        f"{name} has {theirs} ({axes}), but the model takes {ours}. {way_out}."
      )

  def windows(self, capture: Capture, name: object = "The capture") -> Input:
    """Raw amplitudes `[N, A, S, T]`, N > 0; a `Batch` if the model reads more.

    Those at another packet rate are left out. `name` is the capture's in messages.
    """
    self.check(capture, name)
    length, step = self.input_shape[2], self.profile.reading.step
    batch = capture_windows(capture, length, self.needs._replace(time=True), step)
    if not len(batch.amplitude):
      short = len(capture) < self.packets_per_window
      raise WipidError(
        f"{name} {'is too short' if short else 'has no stretch long enough'}: it holds "
        f"{len(capture)} packets, and a window needs {self.packets_per_window} without "
        "a gap. Capture for longer."
      )
    usual = np.array([self.profile.has_rate_of(time) for time in batch.time])
    if usual.any() and not usual.all():
      batch = batch.take(usual)
    return self.as_batch(batch) if any(self.needs) else batch.amplitude

  @functools.cached_property
  def _on_each_device(self) -> Variables:
    return jax.device_put(self.variables, devices.everywhere(local=True))

  @devices.own_placement()
  def embed(self, windows: Input, batch_size: int | None = None) -> np.ndarray:
    """Embeddings `[N, D]` of what `apply` takes, over all of this host's devices.

    `batch_size` is for each device. By default it suits the device and N.
    """
    batch, model, parts = jax.device_get(self.as_batch(windows)), self.model, []
    count, shares = len(batch.amplitude), jax.local_device_count()
    if not count:
      return np.zeros((0, self.gallery.width), np.float32)
    if not batch_size:
      full = devices.evaluation_batch()
      batch_size = full if count >= 4 * full else _SMALL_BATCH
      batch_size = min(batch_size, -(-_BATCH_VALUES // batch.amplitude[0].size))
    size = batch_size * shares
    for first in range(0, count, size):
      stop = first + size  # A last batch repeats its last window.
      rows = (
        slice(first, stop) if stop <= count else np.r_[first:stop].clip(max=count - 1)
      )
      placed = jax.device_put(batch.take(rows), devices.by_batch(local=True))
      parts.append(_embed(model, self._on_each_device, placed))
      # The host stays a few batches ahead: enough to keep the devices busy.
      jax.block_until_ready(parts[-_AHEAD - 1 : -_AHEAD])
    return np.concatenate(jax.device_get(parts))[:count]

  def open_gallery(self, path: storage.PathLike | None) -> Gallery:
    """The gallery stored at `path`; without one, the people of the training run."""
    if path is None:
      return self.gallery
    gallery = Gallery.open(path)
    gallery.require_model_of(self.gallery, path)
    return gallery

  def new_gallery(self) -> Gallery:
    """One that holds nobody."""
    return dataclasses.replace(self.gallery, enrolments=())

  def matcher(
    self,
    gallery: Gallery | None = None,
    false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
    *,
    closed_set: bool = False,
  ) -> Matcher:
    gallery = gallery or self.gallery
    gallery.require_model_of(self.gallery)
    return Matcher(gallery, self.calibration, false_accept_rate, closed_set=closed_set)

  def identify(self, capture: Capture, gallery: Gallery | None = None) -> Answer:
    """Who is in a capture, at the default false-accept rate. `matcher` has options."""
    return self.judge_capture([capture], self.matcher(gallery))

  def judge_capture(
    self,
    pieces: Iterable[Capture],
    matcher: Matcher,
    claim: str | None = None,
    name: object = "The capture",
  ) -> Answer:
    """One answer for a capture's pieces, in bounded memory."""
    screen, sound, silent = streaming.Screen(), Pooled(), Pooled()
    for batch in self._cut_blocks(pieces, screen, name):
      has_signal, embeddings = screen.sift(batch.amplitude), self.embed(batch)
      sound = sound.plus(embeddings[has_signal])
      silent = silent.plus(embeddings[~has_signal])
    if lack := screen.conclude():
      return matcher.answer(silent, claim).without_signal(lack)
    answer = matcher.answer(sound, claim)
    caveat = " ".join(filter(None, [screen.note, answer.caveat]))
    return dataclasses.replace(answer, caveat=caveat or None)

  def _cut_blocks(
    self, pieces: Iterable[Capture], screen: streaming.Screen, name: object
  ) -> Iterator[Batch]:
    def cut(block: Capture) -> Batch:
      return self.as_batch(self.windows(block, name))

    return screen.cut_blocks(pieces, self.packets_per_window, cut)

  def judge(
    self,
    windows: Input,
    matcher: Matcher,
    claim: str | None = None,
    embeddings: np.ndarray | None = None,
  ) -> Answer:
    """The matcher's answer, but no name for windows that hold no signal.

    What a model makes of input unlike any that it has met is anyone's guess.
    """
    answer = matcher.answer(
      self.embed(windows) if embeddings is None else embeddings, claim
    )
    return answer.without_signal(lack_of_signal(self.as_batch(windows).amplitude))

  def offer(self, name: str, capture: Input | Iterable[Capture]) -> Offered:
    """What `admit` needs of a capture's windows, or of its pieces in bounded memory."""
    screen, embeddings, hashes, samples = streaming.Screen(), [], [], []
    batches: Iterable[Batch]
    if is_windows(capture):
      batches = [jax.device_get(self.as_batch(capture))]
    else:
      pieces = [capture] if isinstance(capture, Capture) else capture
      batches = self._cut_blocks(pieces, screen, name)
    for batch in batches:
      has_signal = screen.sift(batch.amplitude)
      embeddings.append(self.embed(batch)[has_signal])
      hashes.append(seen.window_hashes(batch.amplitude))
      samples.append(seen.window_hashes(batch.amplitude, sample=True))
    if lack := screen.conclude():
      raise WipidError(
        f"{name} holds no signal: {lack}. Check it with `wipid inspect`."
      )
    every_hash = np.sort(np.concatenate(hashes))
    return Offered(
      name, np.concatenate(embeddings), every_hash, np.concatenate(samples)
    )

  def enroll(
    self,
    path: storage.PathLike,
    person: str | None,
    windows: Input | Iterable[Input] | Mapping[str, Input],
  ) -> Gallery:
    """Adds to a stored gallery. A `person` of None is the empty room.

    `windows` is one capture's `[N, A, S, T]`, or several captures', maybe by name. A
    `Capture` may stand for its windows. One that the person has already is passed
    over. One that another has, or that holds no signal, is refused.
    """
    captures = name_captures(windows)
    return Gallery.update(
      path,
      lambda gallery: admit(gallery, person, captures, self.offer),
      self.new_gallery(),
    )

  def write(self, folder: Path) -> None:
    """Writes what `load` reads from a run's `model` folder."""
    stored.save_weights(folder / "weights.npz", self.variables)
    self.gallery.save(folder / "people.npz")
    content = {
      "config": self.config.flat(),
      "people": self.people,
      "input_shape": self.input_shape,
      "weights_hash": self.hash,
      "profile": self.profile.to_json(),
      "calibration": dataclasses.asdict(self.calibration),
      "needs": self.needs,
      "probe": self._probe().tolist() if self.config.own_parts() else None,
    }
    storage.write_document(folder / "model.json", "run", stored.VERSION, content)

  def example(self, count: int) -> Batch:
    """Random windows that are the same on every machine."""
    random, (*channels, length) = np.random.RandomState(0), self.input_shape
    amplitude = random.uniform(5, 25, (count, *channels, 1))
    amplitude = amplitude + random.uniform(-2, 2, (count, *channels, length))
    csi = amplitude * np.exp(1j * random.uniform(0, 1, amplitude.shape))
    return self.as_batch(csi.astype(np.complex64))

  def _probe(self) -> np.ndarray:
    """Tells whether a user's parts compute what they did in training."""
    with jax.default_matmul_precision("highest"):
      return self.embed(self.example(1))[0]


@devices.own_placement()
def load(
  workdir: storage.PathLike,
  *,
  frontend: FrontEnd | None = None,
  encoder: nn.Module | None = None,
  config: Config | storage.PathLike | None = None,
) -> Identifier:
  """The model of a finished run. Loading runs no code that the run holds.

  A run that was trained with a `frontend` or an `encoder` of your own needs them
  again, or the `config` that names them.
  """
  folder = Path(workdir) / stored.MODEL
  if not folder.exists():
    storage.read_document(Path(workdir) / stored.MANIFEST, "run", stored.VERSION)
    raise WipidError(
      f"The training in {workdir} is not finished. Repeat its `wipid train` command."
    )
  if not isinstance(config, Config):
    config = Config() if config is None else load_config(config)
  given = config.with_parts(frontend=frontend, encoder=encoder).own_parts()
  with storage.reading(folder / "model.json", "run", stored.VERSION) as about:
    identifier = _read(folder, about, given)
  if given:
    _require_same_parts(identifier, np.array(about["probe"]), workdir)
  return identifier


def _read(folder: Path, about: dict[str, Any], given: dict[str, Own]) -> Identifier:
  variables = stored.load_weights(folder / "weights.npz")
  if stored.weights_hash(variables) != about["weights_hash"]:
    raise WipidError(
      f"{folder / 'weights.npz'} is not this run's. Restore it from a copy."
    )
  gallery = Gallery.open(folder / "people.npz")
  gallery.require_model_of(Gallery(about["weights_hash"], 0), folder / "people.npz")
  config = Config.stored(about["config"], about["version"])
  if given.keys() != (wanted := config.own_parts()).keys():
    parts = [f"the {key.split('.')[1]} {part.name}" for key, part in wanted.items()]
    raise WipidError(
      f"{folder.parent} was trained with {' and '.join(parts)}, which a run does not "
      "store. Give the same again, or the file that names them as `config=`."
      if wanted
      else f"{folder.parent} was trained with no part of your own. Load it without any."
    )
  config, profile = config.updated(given), CaptureProfile.from_json(about["profile"])
  if about["version"] == 1 and (manifest := folder.parent / stored.MANIFEST).exists():
    shows = storage.read_document(manifest, "run", stored.VERSION)["split"]["shows"]
    profile = dataclasses.replace(profile, reading=Reading.of_version_1(shows))
  return Identifier(
    config,
    jax.device_put(stored.from_version_1(variables) if not given else variables),
    tuple(about["input_shape"]),
    gallery,
    stored_calibration.read(folder, about, gallery, Model.of(config, 0)),
    profile,
    Needs(*about.get("needs", ())),
    folder.parent,
  )


def _require_same_parts(
  identifier: Identifier, expected: np.ndarray, workdir: object
) -> None:
  unlike = f"The parts given are not those that {workdir} was trained with"
  try:
    found = identifier._probe()
  except Exception as error:  # They are the user's own code, and may raise anything.
    raise WipidError(f"{unlike}: {error}") from error
  tolerance = 0.02 * np.abs(np.nan_to_num(expected)).max()
  if found.shape != expected.shape or not np.allclose(
    found, expected, 0, tolerance, equal_nan=True
  ):
    raise WipidError(
      f"{unlike}: they compute other values. Undo the change, or train again."
    )
