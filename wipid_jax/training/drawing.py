"""The batches of a training. They depend on the seed and the step alone.

Axes: N steps in one jitted call, B batch, T packets.
"""

import functools
import operator
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wipid_jax.base import devices
from wipid_jax.base.storage import PathLike
from wipid_jax.batch import Array, Batch, Input, Labels
from wipid_jax.config import Config
from wipid_jax.data import Dataset, Split
from wipid_jax.training.feed import Feed, Staged
from wipid_jax.training.job import Job
from wipid_jax.training.step import key_of_step


class Draws(NamedTuple):
  """N steps' windows, as `Feeder.stage` gives them, and their labels `[N, B]`."""

  staged: Staged
  labels: Labels

  def first(self) -> "Draws":
    """Without the axis of the steps."""
    return jax.tree.map(lambda array: array[0], self)


def batches(
  dataset: Dataset,
  config: Config | PathLike = "default",
  *,
  split: Split | str | None = None,
  seed: int = 0,
) -> Iterator[tuple[Input, Labels]]:
  """Every batch of every epoch that `train` takes, cropped and resampled as there.

  Args:
    dataset: Two or more people.
    config: A `Config`, a recipe's name or a config file.
    split: A `Split` or its kind. The batches are of its training part.
    seed: For their order and their augmentation.

  Yields:
    Raw amplitudes `[B, A, S, T]`, or a `Batch` if the front end reads more, and their
    `Labels`. Each is divided among all devices.
  """
  job = Job.plan(dataset, config, split, seed)
  key_data = np.array([0, seed], np.uint32)  # As `jax.random.key(seed)` has it.
  resample, steps = job.config.augment.resample, job.steps_per_epoch
  labels = None
  for epoch in range(job.config.train.epochs):
    for step, draws in enumerate(divide_epoch(job, epoch, steps), epoch * steps):
      # Several CPU devices deadlock if the host runs too far ahead of them.
      jax.block_until_ready(labels)
      with devices.own_placement():
        batch, labels = _cut_first(resample, job.feeder.feed, draws, key_data, step)
      yield batch if any(job.needs) else batch.amplitude, labels


def order_epoch(job: Job, epoch: int) -> tuple[np.ndarray, Labels]:
  """Start indices and labels, each `[steps, B]`.

  Every window is drawn; the last batch is filled from the next shuffle.
  """
  random = np.random.default_rng([job.seed, epoch])
  shape = (job.steps_per_epoch, job.config.train.batch_size)
  size, count = shape[0] * shape[1], len(job.train)
  order = np.concatenate([random.permutation(count) for _ in range(0, size, count)])
  drawn = job.train[order[:size].reshape(shape)]
  labels = Labels(drawn.person, drawn.session, drawn.recording)
  if job.config.augment.crop:
    return random.integers(drawn.first, drawn.last + 1), labels
  return drawn.start, labels


def divide_epoch(job: Job, epoch: int, calls: int) -> Iterator[Draws]:
  """An epoch's steps in so many equal shares, on the devices."""
  start, labels = order_epoch(job, epoch)
  shares = np.split(np.array(labels, np.int32), calls, axis=1)
  for staged, own in zip(job.feeder.stage(np.split(start, calls)), shares, strict=True):
    placed = (devices.place(each, devices.by_batch(1)) for each in own)
    yield Draws(staged, Labels(*placed))


def cut(resample: bool, feed: Feed, staged: Staged, key: jax.Array) -> Batch:
  """Under jit: one step's windows, with their packets drawn anew if `resample`."""
  batch = feed.batch(staged)
  return resample_packets(jax.random.split(key)[0], batch) if resample else batch


@functools.partial(jax.jit, static_argnums=0)
def _cut_first(
  resample: bool, feed: Feed, draws: Draws, key_data: Array, step: int
) -> tuple[Batch, Labels]:
  staged, labels = draws.first()
  found = cut(resample, feed, staged, key_of_step(key_data, step)), labels
  return jax.lax.with_sharding_constraint(found, devices.by_batch())


def resample_packets(key: jax.Array, batch: Batch) -> Batch:
  """Redraws each window's packets with replacement, in their order."""
  count, _, _, length = batch.amplitude.shape
  drawn = jnp.sort(jax.random.randint(key, (count, length), 0, length))

  def redraw(array: jax.Array) -> jax.Array:
    # Under `vmap`, no device needs another's windows.
    packets = jax.vmap(operator.getitem)(jnp.moveaxis(array, -1, 1), drawn)
    return jnp.moveaxis(packets, 1, -1)

  return jax.tree.map(redraw, batch)
