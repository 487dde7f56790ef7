"""A model with its variables, and with what it asks of a capture.

Axes: N windows, A antennas, S subcarriers, T packets a window, K people, D embedding.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from wipid_jax.base import storage
from wipid_jax.batch import Input, Needs, Outputs
from wipid_jax.capture import Capture, ReadOptions, stream_capture
from wipid_jax.capture.reading import gather
from wipid_jax.config import Config
from wipid_jax.data import CaptureProfile
from wipid_jax.inference.requirements import Requirements

if TYPE_CHECKING:  # A gallery without a run names people without importing JAX.
  import jax

  from wipid_jax.models import Model, Variables


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Predictor:
  """Turns captures into windows, and windows into `Outputs`.

  Attributes:
    variables: A pytree of arrays: the network's weights, and all that was fitted.
    requirements: The shape, radio and packet rates of its windows.
  """

  config: Config
  variables: Variables
  requirements: Requirements

  @property
  def people(self) -> tuple[str, ...]:
    """What each logit stands for."""
    return ()

  @property
  def input_shape(self) -> tuple[int, int, int]:
    """`(A, S, T)`."""
    return self.requirements.input_shape

  @property
  def profile(self) -> CaptureProfile:
    """The radio, bandwidths and packet rates that it was trained on."""
    return self.requirements.profile

  @property
  def needs(self) -> Needs:
    """What its front end reads beside the amplitudes."""
    return self.requirements.needs

  @functools.cached_property
  def model(self) -> Model:
    """As `module`, but equal for like runs, so that they share compiled programs."""
    from wipid_jax.models.building import build_model

    return build_model(self.config, len(self.people))

  @functools.cached_property
  def module(self) -> Model:
    """The whole model as a Linen module on raw windows. `init` gives `variables`."""
    variables = self.variables
    return self.model.clone(
      as_batch=self.requirements.as_batch, start=lambda: variables
    )

  @functools.cached_property
  def gallery_model(self) -> Model:
    from wipid_jax.models.model import for_gallery

    return for_gallery(self.model, self.variables)

  @functools.cached_property
  def _on_each_device(self) -> Variables:
    from wipid_jax.inference.batched import copy_to_devices

    return copy_to_devices(self.variables)

  def preprocess(self, windows: Input) -> jax.Array:
    """Applies the front end and the scaling. It is a pure function.

    Args:
      windows: As `apply` takes them.

    Returns:
      What the network takes, such as `WiPID`: `[N, A, S, T']`, or `[N, 1, C, T']` if
      the front end gives other channels.
    """
    return self.module.bind(self.variables).preprocess(windows)

  def apply(self, variables: Variables, windows: Input) -> Outputs:
    """The model as a pure function, front end included: jit, vmap and grad it.

    Args:
      variables: Such as `self.variables`.
      windows: Amplitudes or complex CSI `[N, A, S, T]`, or a `Batch`.

    Returns:
      Logits `[N, K]` in the order of `people`, and embeddings `[N, D]`.
    """
    from wipid_jax.models.variables import SOWN

    return self.module.apply(variables, windows, train=False, mutable=SOWN)[0]

  def apply_training(
    self, variables: Variables, windows: Input, key: jax.Array
  ) -> tuple[Outputs, Variables]:
    """As `apply`, in training mode: BatchNorm uses the batch's own statistics.

    Args:
      variables: Such as `self.variables`.
      windows: As `apply` takes them. They are not augmented.
      key: For dropout.

    Returns:
      The outputs, and `variables` with the running statistics after this batch.
    """
    from wipid_jax.models.variables import SOWN, drop_sown, make_rngs

    changing = [*variables.keys() - {"params"}, SOWN]
    outputs, changed = self.module.apply(
      variables, windows, train=True, rngs=make_rngs(key), mutable=changing
    )
    return outputs, {**variables, **drop_sown(changed)}

  def outputs(self, windows: Input, batch_size: int | None = None) -> Outputs:
    """Runs the model in jitted batches, over all of this host's devices.

    Args:
      windows: As `apply` takes them. They may be mapped from disk.
      batch_size: For each device. By default it suits the device and N.

    Returns:
      NumPy logits `[N, K]` and embeddings `[N, D]`.
    """
    return self._compute(self.model, windows, batch_size)

  def embed(self, windows: Input, batch_size: int | None = None) -> np.ndarray:
    """The embeddings that galleries hold and compare.

    For `default` and `small` they are those of `outputs`. Every other recipe appends
    statistics that turn strangers away, and that make up 99% of a cosine. To study
    such a model itself, use `outputs`.

    Args:
      windows: As `apply` takes them.
      batch_size: For each device. By default it suits the device and N.

    Returns:
      `[N, D]`.
    """
    return self._compute(self.gallery_model, windows, batch_size).embedding

  def _compute(self, model: Model, windows: Input, batch_size: int | None) -> Outputs:
    from wipid_jax.inference.batched import compute_in_batches

    batch = self.requirements.as_batch(windows)
    if not len(batch.amplitude):
      logits, embedding, _ = self._compute(model, self.requirements.example(1), None)
      return Outputs(logits[:0], embedding[:0])
    return compute_in_batches(model, self._on_each_device, batch, batch_size)

  def read_capture(self, path: storage.PathLike, **options: Any) -> Capture:
    """Reads a file as conversion read the training data.

    Args:
      path: A capture of any supported format.
      **options: The fields of `ReadOptions`, in place of those of conversion.

    Returns:
      Its packets, with amplitudes `[P, A, S]`.
    """
    reading = self.profile.reading.overridden(ReadOptions(**options))
    return gather(stream_capture(path, reading))

  def windows(self, capture: Capture, name: object = "The capture") -> Input:
    """Cuts a capture, leaving out any windows at another packet rate.

    Args:
      capture: One that is unlike the model's data is refused.
      name: What messages call it.

    Returns:
      Raw amplitudes `[N, A, S, T]`, N > 0; a `Batch` if the model reads more.
    """
    return self.requirements.windows(capture, name)
