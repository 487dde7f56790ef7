"""One model to train: its settings, its windows, and the state that it starts from."""

import dataclasses
import functools
import hashlib
import inspect
from collections.abc import Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import traverse_util

from wipid_jax.base import devices
from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import PathLike
from wipid_jax.batch import Batch, Labels, Needs, Outputs
from wipid_jax.config import Config, Own
from wipid_jax.config.recipes import as_config
from wipid_jax.config.resolving import resolve
from wipid_jax.data import Dataset, Split, Windows, make_split
from wipid_jax.models.building import abstract_batch, build_model, find_needs
from wipid_jax.models.heads import CrossEntropy
from wipid_jax.models.model import Model
from wipid_jax.models.variables import Named, Variables, by_name, require_places
from wipid_jax.training import fitting
from wipid_jax.training.feed import Feeder
from wipid_jax.training.step import (
  QUICK_TO_COMPILE,
  Loss,
  TrainState,
  eval_step,
  initial_state,
  train_step,
)


@dataclasses.dataclass(frozen=True, eq=False)
class Job:
  """All that decides a training. `Job.plan` makes one.

  Attributes:
    people: How many logits there are; 0 in a pretraining.
    checksum: Of the traced step, if any of its parts are the user's own.
  """

  dataset: Dataset
  config: Config
  split: Split
  seed: int
  people: int
  checksum: str | None = None

  @classmethod
  @devices.own_placement()
  def plan(
    cls,
    dataset: Dataset,
    config: Config | PathLike,
    split: Split | str | None,
    seed: int,
    *,
    is_pretraining: bool = False,
  ) -> "Job":
    """With resolved settings. It refuses what cannot train."""
    people = 0 if is_pretraining else _count_people(dataset)
    split = split if isinstance(split, Split) else make_split(dataset, split)
    split.check(dataset)
    job = cls(dataset, resolve(as_config(config), people), split, seed, people)
    job._check()
    if not any(isinstance(part, Own) for part in job.config.settings().values()):
      return job
    # JAX would not trace a part again whose helpers were edited in a notebook.
    checksum = job._identified_as(object())._trace()
    return dataclasses.replace(job._identified_as(checksum), checksum=checksum)

  @functools.cached_property
  def model(self) -> Model:
    return build_model(self.config, self.people)

  @functools.cached_property
  def needs(self) -> Needs:
    shape, has_csi = self.dataset.input_shape, self.dataset.csi is not None
    return find_needs(self.model.frontend, shape, has_csi=has_csi)

  @functools.cached_property
  def feeder(self) -> Feeder:
    return Feeder(self.dataset, self.needs)

  @functools.cached_property
  def train(self) -> Windows:
    windows = self.dataset.windows(self.split.train)
    limit = self.config.train.windows_per_person
    return _limit_per_person(windows, limit, self.split.seed) if limit else windows

  @functools.cached_property
  def validation(self) -> Windows:
    return self.dataset.windows(self.split.validation)

  @property
  def steps_per_epoch(self) -> int:
    settings = self.config.train
    return -(-max(len(self.train), settings.epoch_windows) // settings.batch_size)

  def fit_closed_form(self) -> Variables:
    """All the variables but the network's, as NumPy arrays."""
    windows = self.feeder, self.train, self.validation
    fitted = fitting.fit_closed_form(self.model, self.config.input, *windows)
    return fitted | (fitting.fit_naming(self.model, *windows) if self.people else {})

  @devices.own_placement()
  def start(self, values: Named | None = None) -> TrainState:
    """The state before the first step, on every device. It starts from any `values`."""
    named = by_name(self.fit_closed_form()) | (values or {})
    given = traverse_util.unflatten_dict(named, sep="/")
    key = jax.random.key(self.seed)
    return devices.replicate(self._initialise(given, key, _jitted_start))

  def check_start(self, values: Named) -> None:
    """Refuses values to start from, and layers to freeze, that the network lacks."""
    if values or self.config.train.freeze:
      fresh = jax.eval_shape(self._initialise_unfitted, jax.random.key(0))
      require_places(values, fresh.variables, "`init_from=`")

  def _initialise_unfitted(self, key: jax.Array) -> TrainState:
    """The network alone, under a stand-in for its scaling."""
    batch = abstract_batch(1, self.dataset.input_shape, self.needs)
    channels = jax.eval_shape(self.model.frontend, batch).shape[2]
    scaling = fitting.stand_in_scaling(self.config.input, channels)
    config = self.config.updated({"model.statistics": 0.0})
    return dataclasses.replace(self, config=config)._initialise(
      {"scaling": scaling}, key
    )

  def _initialise(self, given: Variables, key: jax.Array, start: Any = None) -> Any:
    settings, offset = self.config.train, self.config.augment.offset
    steps = settings.epochs * self.steps_per_epoch
    if settings.optimiser:
      optimiser = _own_optimiser(settings.optimiser, steps)
    else:
      decay_steps = steps if settings.schedule == "cosine" else 0
      optimiser = _adamw(settings.learning_rate, decay_steps, settings.weight_decay)
    module = self.model.clone(trains_alone=True, offset=offset)
    window = self.dataset.input_shape, self.needs
    state = (start or _start)(module, optimiser, settings.freeze, window, given, key)
    return state.replace(loss=self._loss)

  @property
  def _loss(self) -> Loss:
    if not self.people:
      return _no_loss
    margin = self.config.train.margin if self.config.model.head == "cosine" else 0.0
    return self.config.train.loss or CrossEntropy(margin)

  def _identified_as(self, identity: Hashable) -> "Job":
    parts = {
      key: dataclasses.replace(part, identity=identity)
      for key, part in self.config.settings().items()
      if isinstance(part, Own)
    }
    return dataclasses.replace(self, config=self.config.updated(parts))

  def _trace(self) -> str:
    """A checksum of the program that starts, steps and evaluates, with its constants.

    Source text would not do: a notebook's classes have none, and a part may call
    others.
    """
    size = self.config.train.batch_size
    batch = abstract_batch(size, self.dataset.input_shape, self.needs)
    labels = Labels(*[jax.ShapeDtypeStruct((size,), np.int32)] * 3)

    def program(batch: Batch, labels: Labels, key: jax.Array) -> Any:
      if not self.model.network:
        return self.model.frontend(batch)
      state = self._initialise_unfitted(key)
      return train_step(state, batch, labels), eval_step(state, batch)

    traced = jax.jit(program).trace(batch, labels, jax.random.key(0))
    text = traced.lower(lowering_platforms=("cpu",)).as_text()
    return hashlib.sha256(text.encode()).hexdigest()[:16]

  def _check(self) -> None:
    settings = self.config.train
    for key, part in self.config.settings().items():
      if isinstance(part, Own) and part.value is None:
        raise WipidError(
          f"The settings name the {key.split('.')[1]} {part.name}, which a run does "
          "not store. Give it again, or give a `config=` that has it or does without."
        )
    if not 0 <= self.seed < 2**32:
      raise WipidError(f"`seed=` is {self.seed}. Use 0 to {2**32 - 1}.")
    if settings.batch_size % jax.device_count():
      raise WipidError(
        f"A batch of {settings.batch_size} does not divide among {jax.device_count()} "
        "devices. Set `config.train.batch_size=` to a multiple of that."
      )
    if (settings.loss or settings.freeze) and not self.model.network:
      raise WipidError(
        "This model has no network, so no place for a loss and no layer to freeze. Use "
        "a recipe such as default."
      )
    keeps_best = (
      settings.keep == "best" and "train.keep" not in self.config.suggested_keys
    )
    if (settings.patience or keeps_best) and not self.split.validation:
      raise WipidError(
        "Without a validation part no epoch is the best. Use `config.train.keep=last` "
        "and `config.train.patience=0`, or hold out a validation part."
      )
    # Finding them explains a front end that does not fit.
    assert self.needs is not None


def start_training(
  dataset: Dataset,
  config: Config | PathLike = "default",
  *,
  split: Split | str | None = None,
  seed: int = 0,
) -> TrainState:
  """The state from which `train` takes its first step.

  Args:
    dataset: Two or more people.
    config: A `Config`, a recipe's name or a config file.
    split: A `Split` or its kind; by default the hardest that the data allows.
    seed: For the weights and for dropout.

  Returns:
    Fresh weights with the fitted scaling and statistics, and the recipe's optimiser,
    schedule and loss. It takes raw windows, such as those of `batches`.
  """
  return Job.plan(dataset, config, split, seed).start()


def _count_people(dataset: Dataset) -> int:
  if not dataset.is_labelled:
    raise WipidError(
      f"{dataset.name} has no labels. Give it to `wipid pretrain`, or convert a folder "
      "that holds a folder for each person."
    )
  if len(dataset.people) < 2:
    raise WipidError(
      f"{dataset.name} holds one person only, {dataset.people[0]}. "
      "Training needs two or more: convert the folder that holds a folder for each."
    )
  return len(dataset.people)


def _limit_per_person(windows: Windows, count: int, seed: int) -> Windows:
  """A random `count` of each person's windows. Crops cannot reach the others."""
  order = np.random.default_rng(seed).permutation(len(windows))
  kept = [order[windows.person[order] == p][:count] for p in np.unique(windows.person)]
  windows = windows[np.sort(np.concatenate(kept))]
  return dataclasses.replace(windows, first=windows.start, last=windows.start)


def _start(
  module: Model,
  optimiser: optax.GradientTransformation,
  frozen: tuple[str, ...],
  window: tuple[tuple[int, ...], Needs],
  given: Variables,
  key: jax.Array,
) -> TrainState:
  """`given` is an argument and no constant, so that all folds share a compilation."""
  zeros = jax.tree.map(jnp.zeros_like, abstract_batch(1, *window))
  state = initial_state(
    module.clone(start=lambda: given), optimiser, frozen, key, zeros
  )
  return state.replace(module=module)


_jitted_start = jax.jit(
  _start, static_argnums=(0, 1, 2, 3), compiler_options=QUICK_TO_COMPILE
)


def _no_loss(outputs: Outputs, labels: Labels) -> jax.Array:
  """In a pretraining the autoencoder's error, which the step adds, is all."""
  return jnp.zeros(())


# Optimisers are cached, since each new one would compile the step again.
@functools.cache
def _adamw(rate: float, decay_steps: int, decay: float) -> optax.GradientTransformation:
  factor = optax.constant_schedule(1.0)
  if decay_steps:
    factor = optax.warmup_cosine_decay_schedule(0, 1, decay_steps / 10, decay_steps)
  return optax.adamw(lambda count: rate * factor(count + 0.5), weight_decay=decay)


@functools.cache
def _own_optimiser(own: Own, steps: int) -> optax.GradientTransformation:
  if not callable(own.value):
    return own.value
  if "learning_rate" in inspect.signature(own.value).parameters:
    raise WipidError("Give the optimiser with its rate, as in optax.adam(1e-3).")
  return own(steps)
