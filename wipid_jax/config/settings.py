"""Every setting of a run, as frozen dataclasses. The defaults are the paper's."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal, get_args, get_origin

from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import Json
from wipid_jax.config.own_parts import Own

DEFAULT_FALSE_ACCEPT_RATE = 0.05
DEFAULT_WINDOW = 500  # Packets, as in the paper.
DEFAULT_BAUD = 921_600


def _setting(default: Any, about: str, low: float = 0, high: float = math.inf) -> Any:
  return dataclasses.field(
    default=default, metadata={"about": about, "range": (low, high)}
  )


class _Section:
  """Checks each field against its annotation and its range."""

  def __post_init__(self) -> None:
    for field in dataclasses.fields(self):  # type: ignore[arg-type]
      value = getattr(self, field.name)
      if wanted := _unmet(field, value):
        section = type(self).__name__.removesuffix("Config").lower()
        raise WipidError(f"config.{section}.{field.name} is {value!r}. Use {wanted}.")


def _unmet(field: dataclasses.Field, value: Any) -> str | None:
  """What the field asks for, if `value` is not that."""
  kind: Any = field.type
  if Own in get_args(kind):
    if isinstance(value, Own) or value is field.default:
      return None
    kind = get_args(kind)[0]
  if kind is Own:
    return "an object, given in Python or in a config file"
  if get_origin(kind) is Literal:
    choices = get_args(kind)
    return None if value in choices else f"one of {', '.join(choices)}"
  if kind is bool:
    return None if isinstance(value, bool) else "true or false"
  if kind == tuple[str, ...]:
    are_names = isinstance(value, tuple) and all(isinstance(n, str) for n in value)
    return None if are_names else "a list of names"
  low, high = field.metadata["range"]
  several = get_origin(kind) is tuple
  kinds = (int, float) if kind is float else (int,)
  numbers = value if several and isinstance(value, tuple) else (value,)
  is_sound = all(
    isinstance(number, kinds) and not isinstance(number, bool) and low <= number <= high
    for number in numbers
  )
  if is_sound and numbers and several == isinstance(value, tuple):
    return None
  noun = "a number" if kind is float else "a whole number"
  limits = f"of {low} or more" if high == math.inf else f"from {low} to {high}"
  return f"{'a list of whole numbers' if several else noun} {limits}"


@dataclasses.dataclass(frozen=True)
class InputConfig(_Section):
  """What happens to a window before the encoder, in this order.

  A front end of the user's own replaces all but the scaling.
  """

  frontend: (
    Literal["amplitude", "phase", "doppler", "motion", "steps", "wavelets", "denoised"]
    | Own
  ) = _setting(
    "amplitude",
    "The front end, which decides what the model sees: amplitude, phase, doppler or "
    "motion. The gait recipes use steps, wavelets or denoised.",
  )
  normalise_gain: bool = _setting(False, "Divide each packet by its mean amplitude.")
  smoothing: int = _setting(
    5, "The length of a moving average over time, in steps. 1 turns it off.", 1
  )
  lowpass: float = _setting(
    0.0,
    "The cutoff of a Butterworth low-pass filter, as a share of the Nyquist rate. 0 "
    "turns it off.",
    0,
    0.99,
  )
  max_length: int = _setting(
    0, "Average neighbouring steps until at most this many are left. 0 keeps them all."
  )
  scaling: Literal["minmax", "standard", "whiten", "pca"] = _setting(
    "minmax",
    "How the channels are scaled: minmax, standard, whiten or pca. The scaling is "
    "fitted on the training part.",
  )
  components: int = _setting(20, "How many principal components pca keeps.", 1)


@dataclasses.dataclass(frozen=True)
class ModelConfig(_Section):
  """The model. From `autoencoder` to `embedding_width` it concerns WiPID alone."""

  name: Literal[
    "wipid",
    "transformer",
    "resnet",
    "fasternet",
    "densenet",
    "cnn",
    "lda",
    "svm",
    "wipin",
    "dtw",
  ] = _setting(
    "wipid",
    "An encoder (wipid, transformer, resnet, fasternet, densenet, cnn), or a "
    "closed-form model (lda, svm, wipin, dtw).",
  )
  autoencoder: Literal["replace", "residual", "none"] = _setting(
    "replace",
    "How the autoencoder is used. With replace its output replaces the input, with "
    "residual it is added to the input, and with none there is no autoencoder.",
  )
  autoencoder_widths: tuple[int, ...] = _setting(
    (128, 256),
    "The number of channels after the autoencoder's first and second layer.",
    1,
  )
  width: int = _setting(128, "The number of channels after PWConv.", 4)
  stages: int = _setting(3, "The number of stages, which the paper calls N.")
  stage_widths: tuple[int, ...] = _setting(
    (192, 256, 384, 512),
    "The number of channels after each stage. Any further stages use the last number.",
    4,
  )
  pconv: bool = _setting(True, "Whether a stage's local branch has its PConv.")
  mixconv: bool = _setting(True, "Whether a stage's global branch has its MixConv.")
  star: bool = _setting(True, "Whether each branch has its star operation.")
  fusion_pool: Literal["std", "mean", "max", "none"] = _setting(
    "std",
    "How ECA pools each channel over time: std, mean or max. With none, the two "
    "branches are simply averaged.",
  )
  embedding_width: int = _setting(
    128, "The width of WiPID's embedding, if the head is cosine.", 1
  )
  head: Literal["linear", "cosine"] = _setting(
    "linear",
    "The layer that turns the embedding into logits: linear, as in the paper, or "
    "cosine.",
  )
  statistics: float = _setting(
    0.0,
    "The share of the embedding and the logits that comes from the window's whitened "
    "statistics. At 1 there is no network.",
    0,
    1,
  )
  dtype: Literal["float32", "bfloat16"] = _setting(
    "float32",
    "The number type in which a built-in encoder computes: float32 or bfloat16.",
  )
  encoder: Own | None = _setting(
    None, "A Linen module of your own, which replaces model.name."
  )
  blend_own: bool = _setting(
    False, "Use model.statistics even if the encoder or the front end is your own."
  )

  def __post_init__(self) -> None:
    super().__post_init__()
    if len(self.autoencoder_widths) != 2:
      raise WipidError("config.model.autoencoder_widths needs two, such as 128,256.")
    module = self.encoder and self.encoder.value
    if module and (isinstance(module, type) or not hasattr(module, "scope")):
      raise WipidError(
        f"The encoder {module!r:.60} is no instance of a Linen module. "
        "Give one, as in Mine()."
      )


@dataclasses.dataclass(frozen=True)
class AugmentConfig(_Section):
  """Random changes to training windows."""

  crop: bool = _setting(False, "Start each training window at a random packet.")
  resample: bool = _setting(
    False,
    "Draw each window's packets at random with replacement, and keep their order. "
    "This distorts motion, so use it only with amplitude or phase.",
  )
  offset: float = _setting(
    0.0, "The standard deviation of a random constant that is added to each channel."
  )


@dataclasses.dataclass(frozen=True)
class TrainConfig(_Section):
  """The optimiser and the loss."""

  epochs: int = _setting(80, "The number of passes over the training windows.", 1)
  epoch_windows: int = _setting(
    0, "The smallest number of windows in an epoch. Smaller data is repeated."
  )
  batch_size: int = _setting(
    32, "The number of windows in a step, over all devices.", 2
  )
  learning_rate: float = _setting(
    1e-3, "AdamW's learning rate, or the peak of its schedule."
  )
  schedule: Literal["constant", "cosine"] = _setting(
    "constant",
    "The schedule of the learning rate: constant, or cosine, which warms up over a "
    "tenth of the steps and then decays.",
  )
  weight_decay: float = _setting(0.0, "AdamW's weight decay.")
  margin: float = _setting(
    0.0,
    "For the cosine head, by how much the right person's cosine must exceed the "
    "others in training.",
    0,
    1,
  )
  household_margin: float = _setting(
    0.0,
    "The smallest margin when there are fewer than six people. It draws each person's "
    "windows together, so that more of them pass the threshold for a name.",
    0,
    1,
  )
  reconstruction_weight: float = _setting(
    1.0, "The weight of the autoencoder's mean squared error."
  )
  keep: Literal["best", "last"] = _setting(
    "best",
    "Which epoch's weights become the model: the best on the validation part, or "
    "the last.",
  )
  average: bool = _setting(
    False,
    "Validate and keep a running average of the epochs' weights, and measure "
    "BatchNorm's statistics again for it. Use this with a constant learning rate.",
  )
  patience: int = _setting(
    0,
    "Stop once so many epochs have passed since the best one on the validation part. "
    "0 never stops early.",
  )
  freeze: tuple[str, ...] = _setting(
    (),
    "The layers that training holds still, with their BatchNorm statistics, as in "
    "autoencoder or pwconv,stage1.",
  )
  windows_per_person: int = _setting(
    0, "Train on only this many windows of each person. 0 uses them all."
  )
  optimiser: Own | None = _setting(
    None, "An Optax optimiser, or a function from the number of steps to one."
  )
  loss: Own | None = _setting(
    None, "A function from outputs and labels to a scalar, in place of the head's loss."
  )


@dataclasses.dataclass(frozen=True)
class Config:
  """A whole recipe.

  Attributes:
    suggested: The keys and values that the recipe set, and no user. Only these may
      give way to other settings.
  """

  input: InputConfig = InputConfig()
  model: ModelConfig = ModelConfig()
  augment: AugmentConfig = AugmentConfig()
  train: TrainConfig = TrainConfig()
  suggested: frozenset[tuple[str, Any]] = dataclasses.field(
    default=frozenset(), compare=False, repr=False
  )

  def sections(self) -> dict[str, dict[str, Any]]:
    return {n: dict(vars(s)) for n, s in vars(self).items() if isinstance(s, _Section)}

  def settings(self) -> dict[str, Any]:
    """Every setting by its dotted key, such as `train.epochs`."""
    return {
      f"{section}.{name}": value
      for section, values in self.sections().items()
      for name, value in values.items()
    }

  @property
  def suggested_keys(self) -> set[str]:
    return {key for key, _ in self.suggested & set(self.settings().items())}

  def suggesting(self, keys: Iterable[str]) -> "Config":
    """A copy in which only these settings may give way."""
    settings = self.settings()
    suggested = frozenset((key, settings[key]) for key in keys)
    return dataclasses.replace(self, suggested=suggested)

  def flat(self) -> Json:
    """As `settings`, fit for JSON: a part of the user's own is only its name."""
    return {
      key: {"own": value.name} if isinstance(value, Own) else value
      for key, value in self.settings().items()
    }

  def own_parts(self) -> dict[str, Own]:
    """The user's front end and encoder, by their keys."""
    parts = {"input.frontend": self.input.frontend, "model.encoder": self.model.encoder}
    return {key: part for key, part in parts.items() if isinstance(part, Own)}

  def updated(self, settings: Mapping[str, Any]) -> "Config":
    """A copy with some settings changed, as in `{"train.epochs": 5}`."""
    sections = self.sections()
    for key, value in settings.items():
      if key == "calibration.folds":  # Runs of formats 1 to 3 store it.
        continue
      if key not in ABOUT:
        raise WipidError(
          f"There is no setting config.{key}. `wipid train --help` lists them."
        )
      if key in _OPEN_TO_OWN and not isinstance(value, str | Own | None):
        value = Own.from_part(value)
      section, name = key.split(".")
      sections[section][name] = tuple(value) if isinstance(value, list) else value
    config = Config(**{s: type(getattr(self, s))(**sections[s]) for s in sections})
    return config.suggesting(self.suggested_keys - settings.keys())

  def with_parts(self, **parts: Any) -> "Config":
    """A copy with parts of your own.

    Args:
      **parts: Any of `frontend`, `encoder`, `optimiser` and `loss`, as `train` takes
        them. None changes nothing.
    """
    keys = {key.split(".")[1]: key for key in _OPEN_TO_OWN}
    return self.updated(
      {keys[n]: part for n, part in parts.items() if part is not None}
    )


_OPEN_TO_OWN = ("input.frontend", "model.encoder", "train.optimiser", "train.loss")

# What each setting means.
ABOUT = {
  f"{section}.{field.name}": field.metadata["about"]
  for section in Config().sections()
  for field in dataclasses.fields(getattr(Config(), section))
}
# Whitened statistics alone.
STATISTICS = Config(
  InputConfig(normalise_gain=True, smoothing=1), ModelConfig(statistics=1.0)
)
# The linear baseline that stands beside every score.
BASELINE = Config(
  InputConfig(normalise_gain=True, smoothing=1), ModelConfig(name="lda")
)
