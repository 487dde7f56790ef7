"""Tells windows of a room from those of a frozen logger or of plain noise.

Axes: N windows, A antennas, S subcarriers, T packets.
"""

import numpy as np

# A channel's profile varies hundreds of times more than noise would make it.
_MOST_PROFILE_OF_NOISE = 4
MIN_WINDOW = 16  # The network's strides need this many packets.
_WINDOW_S, _PACKETS_WITHOUT_A_CLOCK = 2.0, 100


def usual_window(rate_hz: float | None) -> int:
  """The packets in 2 s, rounded to tens."""
  wanted = _WINDOW_S * rate_hz if rate_hz else _PACKETS_WITHOUT_A_CLOCK
  return max(10 * round(wanted / 10), MIN_WINDOW)


def find_sound(windows: np.ndarray) -> np.ndarray:
  """Which of `[N, A, S, T]` hold a signal, `[N]`. Noise is judged for all together."""
  sound = find_changing(windows)
  return sound & bool(sound.any() and not lack_of_signal(windows[sound]))


def find_changing(windows: np.ndarray) -> np.ndarray:
  """Which of `[N, A, S, T]` hold more than one packet over and over, `[N]`."""
  changes = (windows[..., 0] != windows[..., -1]).any(axis=(1, 2))
  changes[~changes] = np.ptp(windows[~changes], axis=3).any(axis=(1, 2))
  return changes


def measure_profile(windows: np.ndarray) -> np.ndarray:
  """By how much more than noise the subcarriers of `[N, A, S, T]` differ, `[N]`."""
  _, _, subcarriers, length = windows.shape
  if subcarriers == 1 or windows.min(initial=0) < 0:  # These are no amplitudes.
    return np.ones(len(windows))
  # Jumps in the radio's gain move all subcarriers alike, and would pass for noise.
  gain = np.einsum("nast->nat", windows) / subcarriers
  inverse = 1 / np.where(gain > 0, gain, 1)
  mean = (windows @ inverse[..., None])[..., 0] / length
  power = np.einsum("nast,nast->nat", windows, windows) * inverse**2 / subcarriers
  by_chance = np.abs(power.mean(axis=2) - np.mean(mean**2, axis=2)).sum(axis=1) / length
  return mean.var(axis=2, ddof=1).sum(axis=1) - _MOST_PROFILE_OF_NOISE * by_chance


def lack_of_signal(windows: np.ndarray) -> str | None:
  """Why windows `[N, A, S, T]` cannot be of a room, if they cannot."""
  if not find_changing(windows).all():
    return "its packets do not change for a whole window"
  if np.median(measure_profile(windows)) <= 0:
    return "its subcarriers differ no more than noise does"
  return None
