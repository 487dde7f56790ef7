"""From a `Batch` to what an encoder takes, `[B, T', C]`. All of it runs under jit.

Axes: B batch, A antennas, S subcarriers, T packets, C channels, F frequencies.
"""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.batch import Batch
from wipid_jax.config import InputConfig
from wipid_jax.models.profiles import channels_last, normalise_gain

Arrays = dict[str, jax.Array]
FrontEnd = Callable[[Batch], jax.Array]

DOPPLER_HZ = np.arange(2, 62, 2, dtype=np.float32)
_FRAMES, _FRAME_DEVIATION_S, _DOPPLER_BANDS = 32, 0.1, 6
_RATE_WITHOUT_A_CLOCK = 200


def exact_dot(a: jax.Array, b: jax.Array | np.ndarray) -> jax.Array:
  """In full float32: whitening magnifies what an accelerator would round away."""
  return jnp.matmul(a, b, precision="highest")


def moving_average(x: jax.Array, width: int) -> jax.Array:
  """Smooths `[B, T, C]` over time, repeating the first and the last packet."""
  length = x.shape[1]
  # `jnp.pad` would slice the batch, which a caller's mesh may forbid.
  x = jnp.concatenate(
    [x[:, :1]] * (width // 2) + [x] + [x[:, -1:]] * ((width - 1) // 2), 1
  )
  return (
    sum((x[:, shift : shift + length] for shift in range(1, width)), x[:, :length])
    / width
  )


def butterworth(x: jax.Array, cutoff: float) -> jax.Array:
  """A fifth-order low-pass of `[B, T, C]`, run forwards and backwards."""
  from scipy import signal  # Slow to import, and only two baselines filter.

  length = x.shape[1]
  sections = signal.butter(5, cutoff, output="sos")
  # The filter is linear, so what it does to the identity is its matrix.
  matrix = signal.sosfiltfilt(sections, np.eye(length), 0, padlen=min(18, length - 1))
  return exact_dot(jnp.asarray(matrix, x.dtype), x)


def shorten(x: jax.Array, max_length: int) -> jax.Array:
  """Averages equal runs of packets of `[B, T, C]` into at most `max_length` steps."""
  batch, length, channels = x.shape
  run = -(-length // max_length)
  steps = length // run
  return x[:, : steps * run].reshape(batch, steps, run, channels).mean(axis=2)


def amplitude(batch: Batch) -> jax.Array:
  """Each packet's amplitudes, one antenna after another.

  Args:
    batch: Windows `[B, A, S, T]`.

  Returns:
    `[B, T, A * S]`.
  """
  return channels_last(batch.amplitude).astype(jnp.float32)


def phase(batch: Batch) -> jax.Array:
  """Cosines and then sines of phase differences, in which the radio's offsets cancel.

  The differences are between the first antenna and each other one. With one antenna,
  they are between neighbouring subcarriers, minus the packet's mean slope.

  Args:
    batch: Windows `[B, A, S, T]` with complex values.

  Returns:
    `[B, T, 2 * (A - 1) * S]`, or `[B, T, 2 * (S - 1)]` with one antenna.
  """
  if batch.csi is None:
    raise WipidError(
      "The front end phase needs complex values. Convert with `complex=True`."
    )
  # In real arithmetic, since ONNX has no other.
  parts = batch.csi.real, batch.csi.imag
  if batch.csi.shape[1] > 1:
    turn = _against([x[:, 1:] for x in parts], [x[:, :1] for x in parts])
    real, imag = map(channels_last, turn)
  else:
    turn = _against([x[:, :, 1:] for x in parts], [x[:, :, :-1] for x in parts])
    steps = list(map(channels_last, turn))
    real, imag = _against(steps, [x.sum(axis=2, keepdims=True) for x in steps])
  inverse = jax.lax.rsqrt(real**2 + imag**2 + 1e-20)
  return jnp.concatenate([real * inverse, imag * inverse], axis=2)


def _against(a: list[jax.Array], b: list[jax.Array]) -> list[jax.Array]:
  """`a` times the conjugate of `b`, each as its real and its imaginary part."""
  return [a[0] * b[0] + a[1] * b[1], a[1] * b[0] - a[0] * b[1]]


def packet_times(batch: Batch) -> jax.Array:
  """Seconds `[B, T]`. A window without a clock counts as 200 packets/s."""
  if batch.time is None:
    raise WipidError("This front end reads the packets' times. Give it a `Batch`.")
  even = np.arange(batch.time.shape[1], dtype=np.float32) / _RATE_WITHOUT_A_CLOCK
  return jnp.where(batch.time[:, -1:] > 0, batch.time, even)


def doppler(batch: Batch) -> jax.Array:
  """A spectrogram of what moves, at the frequencies `DOPPLER_HZ`.

  Args:
    batch: Windows `[B, A, S, T]` with their times, which need not be even.

  Returns:
    `[B, 32, F]`. Each value is the logarithm of a share of its frame's power.
  """
  x = normalise_gain(amplitude(batch))
  _, antennas, subcarriers, _ = batch.amplitude.shape
  # Neighbouring subcarriers fade together, so each antenna's are pooled into bands.
  band = np.arange(subcarriers) * min(_DOPPLER_BANDS, subcarriers) // subcarriers
  x = exact_dot(x, np.kron(np.eye(antennas), np.eye(band.max() + 1)[band]).astype("f"))
  time = packet_times(batch)
  centres = time[:, -1:] * ((np.arange(_FRAMES, dtype=np.float32) + 0.5) / _FRAMES)
  apart = (time[:, None] - centres[:, :, None]) / _FRAME_DEVIATION_S
  weight = jax.nn.softmax(-(apart**2) / 2)  # [B, frames, T]
  angle = 2 * np.pi * time[:, :, None] * DOPPLER_HZ
  waves = jnp.concatenate([jnp.cos(angle), jnp.sin(angle)], axis=2)
  # Each frame loses its own mean, which is the static channel.
  moving = (x[:, None] - exact_dot(weight, x)[:, :, None]) * weight[..., None]
  parts = jnp.einsum("bntc,btf->bncf", moving, waves, precision="highest")
  power = sum(jnp.split(jnp.sum(parts**2, axis=2), 2, axis=2), start=1e-12)
  return jnp.log(power / jnp.sum(power, axis=2, keepdims=True) + 1e-4)


@dataclasses.dataclass(frozen=True)
class Shipped:
  """A front end, and the steps over time that `config` asks for."""

  function: FrontEnd
  config: InputConfig

  def __call__(self, batch: Batch) -> jax.Array:
    function, config = self.function, self.config
    x = function(batch)
    if config.normalise_gain and function is amplitude:
      x = normalise_gain(x)
    if config.smoothing > 1:
      x = moving_average(x, config.smoothing)
    if config.lowpass:
      x = butterworth(x, config.lowpass)
    return shorten(x, config.max_length) if config.max_length else x


def project(fitted: Arrays, x: jax.Array) -> jax.Array:
  """Subtracts `offset` from the last axis and applies `scale`, a vector or a matrix."""
  x, scale = x - fitted["offset"], fitted["scale"]
  return x * scale if scale.ndim == 1 else exact_dot(x, scale)
