"""Every setting of a run, as frozen dataclasses. The defaults are the paper's."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin

from wipid_jax.errors import WipidError

DEFAULT_FALSE_ACCEPT_RATE = 0.05


def _ranged(default: Any, low: float, high: float = math.inf) -> Any:
  return dataclasses.field(default=default, metadata={"range": (low, high)})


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
  if get_origin(field.type) is Literal:
    choices = get_args(field.type)
    return None if value in choices else f"one of {', '.join(choices)}"
  if field.type is bool:
    return None if isinstance(value, bool) else "true or false"
  low, high = field.metadata["range"]
  several = get_origin(field.type) is tuple
  kinds = (int, float) if field.type is float else (int,)
  numbers = value if several and isinstance(value, tuple) else (value,)
  if several == isinstance(value, tuple) and numbers:  # noqa: SIM102
    if all(type(number) in kinds and low <= number <= high for number in numbers):
      return None
  noun = "a number" if field.type is float else "a whole number"
  limits = f"of {low} or more" if high == math.inf else f"from {low} to {high}"
  return f"{'a list of whole numbers' if several else noun} {limits}"


@dataclasses.dataclass(frozen=True)
class InputConfig(_Section):
  """What happens to raw amplitudes before the network, in this order.

  Attributes:
    normalise_gain: Divide each packet by its mean amplitude.
    smoothing: Packets in a moving average; 1 is none.
    lowpass: A Butterworth filter's cutoff as a share of the Nyquist rate; 0 is none.
    max_length: Average neighbouring packets until at most so many are left; 0 is all.
    scaling: How channels are scaled, as fitted on the training part.
    components: How many principal components `scaling="pca"` keeps.
  """

  normalise_gain: bool = False
  smoothing: int = _ranged(5, 1)
  lowpass: float = _ranged(0.0, 0, 0.99)
  max_length: int = _ranged(0, 0)
  scaling: Literal["minmax", "standard", "whiten", "pca"] = "minmax"
  components: int = _ranged(20, 1)


@dataclasses.dataclass(frozen=True)
class ModelConfig(_Section):
  """The network. All but `name`, `statistics` and `dtype` concern WiPID alone.

  Attributes:
    name: WiPID, a network that the paper compares it with, or a classical model.
    autoencoder: Whether its output replaces the input, is added to it, or is left out.
    autoencoder_widths: Channels after the first and the second encoder layer.
    width: Channels after PWConv.
    stages: The paper's N.
    stage_widths: Channels after each stage; the last serves any further stages.
    fusion_pool: How ECA sums up a channel.
    head: The paper's linear layer on the mean over time, or cosines to a projection
      of the mean and the deviation.
    embedding_width: The width of that projection.
    statistics: The share of the embedding and the logits that comes straight from
      the window's statistics. At 1 there is no network.
    dtype: What the network computes in. Parameters and statistics stay float32.
  """

  name: Literal[
    "wipid", "transformer", "resnet", "fasternet", "densenet", "lda", "svm", "wipin"
  ] = "wipid"
  autoencoder: Literal["replace", "residual", "none"] = "replace"
  autoencoder_widths: tuple[int, ...] = _ranged((128, 256), 1)
  width: int = _ranged(128, 4)
  stages: int = _ranged(3, 0)
  stage_widths: tuple[int, ...] = _ranged((192, 256, 384, 512), 4)
  fusion_pool: Literal["std", "mean", "max"] = "std"
  head: Literal["linear", "cosine"] = "linear"
  embedding_width: int = _ranged(128, 1)
  statistics: float = _ranged(0.0, 0, 1)
  dtype: Literal["float32", "bfloat16"] = "float32"

  def __post_init__(self) -> None:
    super().__post_init__()
    if len(self.autoencoder_widths) != 2:
      raise WipidError("config.model.autoencoder_widths needs two, such as 128,256.")
    if any(width % 4 for width in (self.width, *self.stage_widths)):
      raise WipidError(
        "config.model.width and stage_widths must be multiples of 4, "
        "because MixConv divides the channels into four groups."
      )


@dataclasses.dataclass(frozen=True)
class AugmentConfig(_Section):
  """Random changes to training windows.

  Attributes:
    crop: Start each window anywhere in its range of packets.
    resample: Draw a window's packets with replacement, keeping their order.
    offset: The deviation of a constant added to each scaled channel.
  """

  crop: bool = False
  resample: bool = False
  offset: float = _ranged(0.0, 0)


@dataclasses.dataclass(frozen=True)
class TrainConfig(_Section):
  """The optimiser and the loss.

  Attributes:
    epochs: Passes over the training windows.
    epoch_windows: An epoch draws at least so many windows, however few there are.
    batch_size: Windows in a step, over all devices.
    learning_rate: Adam's rate, or the schedule's peak.
    schedule: Constant, or a warm-up over a tenth of the steps and a cosine decay.
    weight_decay: Decoupled, as in AdamW.
    margin: By how much the right person's cosine must lead; for the cosine head.
    reconstruction_weight: The weight of the autoencoder's mean squared error.
    keep: The epoch whose weights become the model: the best by validation, or the last.
    windows_per_person: Train on so many of each person's windows only; 0 is all.
  """

  epochs: int = _ranged(80, 1)
  epoch_windows: int = _ranged(0, 0)
  batch_size: int = _ranged(32, 2)
  learning_rate: float = _ranged(1e-3, 0)
  schedule: Literal["constant", "cosine"] = "constant"
  weight_decay: float = _ranged(0.0, 0)
  margin: float = _ranged(0.0, 0, 1)
  reconstruction_weight: float = _ranged(1.0, 0)
  keep: Literal["best", "last"] = "best"
  windows_per_person: int = _ranged(0, 0)


@dataclasses.dataclass(frozen=True)
class CalibrationConfig(_Section):
  """How the threshold for "unknown" is found.

  Attributes:
    folds: Train so many times more, each time without one group of the people, to see
      how they score as strangers. With 1 nothing more is trained, and the threshold
      is a stricter estimate.
  """

  folds: int = _ranged(2, 1)


@dataclasses.dataclass(frozen=True)
class Config:
  """A whole recipe."""

  input: InputConfig = InputConfig()
  model: ModelConfig = ModelConfig()
  augment: AugmentConfig = AugmentConfig()
  train: TrainConfig = TrainConfig()
  calibration: CalibrationConfig = CalibrationConfig()

  def flat(self) -> dict[str, Any]:
    """Every setting by its dotted key, such as `train.epochs`."""
    return {
      f"{section}.{name}": value
      for section, values in dataclasses.asdict(self).items()
      for name, value in values.items()
    }

  def updated(self, settings: Mapping[str, Any]) -> "Config":
    """A copy with some settings changed, as in `{"train.epochs": 5}`."""
    known, sections = self.flat(), dataclasses.asdict(self)
    for key, value in settings.items():
      if key not in known:
        raise WipidError(
          f"There is no setting config.{key}. `wipid train --help` lists them."
        )
      section, name = key.split(".")
      sections[section][name] = tuple(value) if isinstance(value, list) else value
    return Config(**{s: type(getattr(self, s))(**sections[s]) for s in sections})


# Whitened statistics alone. They show how far apart a few people lie.
STATISTICS = Config(InputConfig(normalise_gain=True), ModelConfig(statistics=1.0))
# The linear baseline that stands beside every score.
BASELINE = Config(
  InputConfig(normalise_gain=True, smoothing=1), ModelConfig(name="lda")
)
