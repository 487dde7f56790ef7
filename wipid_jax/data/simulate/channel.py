"""A simulated room with a body in it, as a sum of paths (WiPID, Eq. 2).

Each path adds `gain * exp(-2j * pi * f * length / c)`. Lengths are in metres: x runs
from the transmitter to the receiver, y across that line, and z up.
Axes: P packets, A antennas, S subcarriers, K reflectors, B body parts.
"""

import dataclasses

import numpy as np

_LIGHT_M_S = 299_792_458
_CARRIER_HZ = 2.437e9
# The subcarriers that an Intel 5300 reports at 20 MHz.
_SUBCARRIERS = np.r_[-28:0:2, -1:28:2, 28]
_WAVENUMBERS = 2 * np.pi * (_CARRIER_HZ + 312.5e3 * _SUBCARRIERS) / _LIGHT_M_S  # [S]

# As in the paper: 2 m apart and 1.2 m high, with the person on the bisector.
_TRANSMITTER = np.array([-1.0, 0.0, 1.2])
_ANTENNAS = np.array([[1.0, y, 1.2] for y in (-0.12, 0.0, 0.12)])
_STANDING_SPOT = np.array([0.0, 0.3, 0.0])

# Per part: place as shares of depth, width and height; area; motion with each breath.
_PARTS = np.array([
  [0.0, 0.0, 0.93, 0.5, 0.1],  # Head.
  [0.1, -0.5, 0.81, 0.5, 0.3],  # Shoulders.
  [0.1, 0.5, 0.81, 0.5, 0.3],
  [-0.5, 0.0, 0.72, 1.0, 1.0],  # Chest.
  [-0.5, 0.0, 0.60, 1.0, 0.8],  # Belly.
  [0.0, -0.4, 0.50, 0.6, 0.0],  # Hips.
  [0.0, 0.4, 0.50, 0.6, 0.0],
  [0.0, 0.0, 0.28, 0.6, 0.0],  # Legs.
])  # fmt: skip
_STANCE_M = 0.005
_SWAY_M = 0.002
_DRIFT_M = 0.003


@dataclasses.dataclass(frozen=True)
class Room:
  """Walls and furniture as point reflectors: places `[K, 3]`, complex gains `[K]`."""

  places: np.ndarray
  gains: np.ndarray

  @classmethod
  def draw(cls, random: np.random.Generator, count: int = 16) -> "Room":
    # Far points stand for paths of several bounces, which shape the spectrum.
    radius, angle = random.uniform(1.5, 14, count), random.uniform(0, 2 * np.pi, count)
    height = random.uniform(0, 2.6, count)
    places = np.stack([radius * np.cos(angle), radius * np.sin(angle), height], axis=1)
    gains = random.uniform(0.3, 1, count) * np.exp(2j * np.pi * random.random(count))
    return cls(places, gains * np.sqrt(radius) / 2)

  def drifted(self, random: np.random.Generator) -> "Room":
    """The same room on another day."""
    places = self.places + random.normal(0, _DRIFT_M, self.places.shape)
    return Room(places, self.gains * random.normal(1, 0.03, self.gains.shape))


@dataclasses.dataclass(frozen=True)
class Body:
  """One person.

  Attributes:
    places: Where each part is, from the spot between the feet, `[B, 3]`.
    gains: How each part reflects, complex `[B]`.
    shadow: The share of the direct path that the body absorbs.
  """

  places: np.ndarray
  gains: np.ndarray
  shadow: float
  breath_hz: float
  breath_m: float

  @classmethod
  def draw(cls, random: np.random.Generator) -> "Body":
    size = random.uniform([0.18, 0.36, 1.55], [0.32, 0.52, 1.95])
    build = random.normal(0, 0.03, (len(_PARTS), 3))
    reflectivity = random.uniform(0.5, 0.8) * random.uniform(0.7, 1.3, len(_PARTS))
    phase = np.exp(1j * random.normal(np.pi, 0.5, len(_PARTS)))
    return cls(
      places=_PARTS[:, :3] * size + build,
      gains=_PARTS[:, 3] * size[1] * reflectivity * phase,
      shadow=3 * size[0] * size[1],
      breath_hz=random.uniform(0.2, 0.33),
      breath_m=random.uniform(0.002, 0.006),
    )


def respond(
  room: Room, body: Body | None, time: np.ndarray, random: np.random.Generator
) -> np.ndarray:
  """The channel at `time` `[P]`, complex `[P, A, S]`; with no body, the empty room."""
  source = _TRANSMITTER[None]
  direct, echoes = _travel(source, _ANTENNAS)[0], _via_room(room, source)[0]
  if body is None:
    return np.broadcast_to(direct + echoes, (len(time), *direct.shape))
  stance = random.normal(0, _STANCE_M, 3) * [1, 1, 0.2]
  places = _STANDING_SPOT + body.places + stance
  incoming = _travel(places, source) * body.gains[:, None, None]  # [B, 1, S]
  paths = incoming * (_travel(places, _ANTENNAS) + _via_room(room, places))  # [B, A, S]
  # Millimetres of motion turn all subcarriers of a path alike.
  turn = np.exp(-1j * _WAVENUMBERS.mean() * _lengthening(body, time, random))
  return (1 - body.shadow) * direct + echoes + np.einsum("pb,bas->pas", turn, paths)


def _travel(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
  """Free space from each of `[M, 3]` to each of `[N, 3]`, complex `[M, N, S]`."""
  length = np.linalg.norm(starts[:, None] - ends, axis=-1)[..., None]
  return np.exp(-1j * _WAVENUMBERS * length) / length


def _via_room(room: Room, starts: np.ndarray) -> np.ndarray:
  """From each of `[M, 3]` to the antennas by every reflector, `[M, A, S]`."""
  there, back = _travel(starts, room.places), _travel(room.places, _ANTENNAS)
  return np.einsum("mks,k,kas->mas", there, room.gains, back)


def _lengthening(
  body: Body, time: np.ndarray, random: np.random.Generator
) -> np.ndarray:
  """How breathing and sway change the length of each part's paths, `[P, B]`."""
  rates = np.r_[body.breath_hz * random.normal(1, 0.05), random.uniform(0.05, 0.6, 4)]
  waves = np.sin(2 * np.pi * (time[:, None] * rates + random.random(len(rates))))
  breath = body.breath_m * waves[:, :1] * _PARTS[:, 4]
  # A body sways about its ankles, so the head moves most.
  sway = _SWAY_M * waves[:, 1:].sum(axis=1, keepdims=True) * _PARTS[:, 2]
  return breath + sway
