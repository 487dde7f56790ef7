"""Writes what an Intel 5300 would log of a simulated room.

People, sessions and recordings are numbered from 0 here, and from 1 in file names.
Each depends on its number and the seed alone, so asking for more changes none.
Axes: P packets, A antennas, S subcarriers.
"""

import enum

import numpy as np

from wipid_jax.base import storage
from wipid_jax.base.errors import require_at_least
from wipid_jax.capture.radios.intel import writer
from wipid_jax.data.simulate import channel

# `convert` calls a dataset simulated if it finds a file of this name.
MARKER = "SIMULATED.txt"
RATE_HZ = 100
_LOSS = 0.02
_NOISE_COUNTS = 0.5
_COUNTS = 32  # The typical magnitude of a value after automatic gain control.


class _Draw(enum.IntEnum):
  ROOM, DRIFT, BODY, RECORDING = range(4)


def simulate(
  out: storage.PathLike,
  people: int = 8,
  sessions: int = 2,
  recordings: int = 10,
  seed: int = 0,
  packets: int = 1000,
) -> list[str]:
  """Writes `<person>/<session>/<recording>.dat` in a new folder; returns the names.

  `recordings` counts those of one person in one session, each of `packets` packets.
  """
  require_at_least(1, people=people, sessions=sessions, recordings=recordings)
  require_at_least(1, packets=packets)
  require_at_least(0, seed=seed)
  with storage.atomic_folder(out) as folder:
    (folder / MARKER).write_text(
      f"These logs are simulated (`wipid simulate`, seed {seed}). Nobody is in them.\n"
    )
    for person, session, recording in np.ndindex(people, sessions, recordings):
      path = folder / person_name(person) / f"session{session + 1}"
      path.mkdir(parents=True, exist_ok=True)
      log = simulate_log(person, session, recording, seed=seed, packets=packets)
      (path / f"recording{recording + 1:02}.dat").write_bytes(log)
  return [person_name(person) for person in range(people)]


def person_name(person: int) -> str:
  return f"sim{person + 1:02}"


def simulate_log(
  person: int | None,
  session: int = 0,
  recording: int = 0,
  *,
  seed: int = 0,
  packets: int = 1000,
) -> bytes:
  """One log, as `simulate` writes it; `person=None` records the empty room."""

  def draw(*key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))

  room = channel.Room.draw(draw(_Draw.ROOM)).drifted(draw(_Draw.DRIFT, session))
  body = None if person is None else channel.Body.draw(draw(_Draw.BODY, person))
  who = 0 if person is None else person + 1
  random = draw(_Draw.RECORDING, who, session, recording)
  time = _arrival_times(packets, random)
  return _receive(channel.respond(room, body, time, random), time, random)


def _arrival_times(packets: int, random: np.random.Generator) -> np.ndarray:
  """Seconds, `[P]`, with jitter and lost packets."""
  sent = np.cumsum(random.geometric(1 - _LOSS, packets))
  return random.uniform(0, 3600) + (sent + random.uniform(0, 0.1, packets)) / RATE_HZ


def _receive(
  response: np.ndarray, time: np.ndarray, random: np.random.Generator
) -> bytes:
  """What the card logs of a channel `[P, A, S]`: gain steps, noise, 8-bit values."""
  packets = len(time)
  power = np.mean(np.abs(response) ** 2, axis=2)  # [P, A]
  # Gain control holds a level for a while, then steps by a decibel or so.
  gain_db = random.integers(-1, 2, packets)[
    np.cumsum(random.random(packets) < 0.02) % packets
  ]
  gain = _COUNTS * 10 ** (gain_db / 20) / np.sqrt(power.mean(axis=1))
  # Sender and receiver share no clock, so each packet's phase is arbitrary.
  rotation = np.exp(2j * np.pi * random.random(packets))
  csi = response * (gain * rotation)[:, None, None]
  parts = np.stack([csi.real, csi.imag]) + random.normal(
    0, _NOISE_COUNTS, (2, *csi.shape)
  )
  real, imaginary = parts.clip(-128, 127)
  return writer.encode(
    (real + 1j * imaginary)[:, :, None],
    time,
    rssi=(42 + 10 * np.log10(power)).clip(1, 60),
    agc=30 + gain_db,
  )
