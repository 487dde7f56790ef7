"""A view as the page's JSON. Axes: P packets, A antennas, S subcarriers."""

import base64
import math
import time

import numpy as np

from wipid_jax.base.storage import Json
from wipid_jax.base.wording import as_flags
from wipid_jax.live.tracking.events import Decision, Pause, Presence, State, View

_MOST_COLUMNS, _MOST_SUBCARRIERS = 250, 64


def page_state(view: View, now: float) -> Json:
  """`now` is by `time.monotonic`."""
  status, people = view.status, view.gallery.entries
  if isinstance(status, Decision) and now > view.expires:
    # The tracker would have said so, were it not held up.
    status = Pause(State.NO_SIGNAL, "No packet has arrived lately.")
  return {
    "status": status.to_json(),
    "recent": [_briefly(decision) for decision in view.recent],
    "notices": [{"text": as_flags(n.text), "time": n.time} for n in view.notices],
    "people": sorted(people, key=lambda name: name is None),
    "enrolments": [
      (each.name, each.time, each.windows * view.window_s)
      for each in view.gallery.enrolments
    ],
    "stored": view.stored,
    "is_new": view.is_new,
    "caveat": view.caveat and as_flags(view.caveat, people),
    "enrolling": view.enrolling and view.enrolling._asdict(),
    "outcome": as_flags(view.outcome.text, [*people, view.outcome.name]),
    "choices": [[label, asked._asdict()] for label, asked in view.outcome.choices],
    "now": time.time(),
    "packets": len(view.amplitude),
    "window": view.window,
    "rate_hz": view.rate_hz,
    "skipped": view.skipped,
    "heat": _heat_map(view) if len(view.amplitude) else None,
  }


def _briefly(decision: Decision) -> Json:
  return {
    "time": decision.time,
    "shown": decision.shown._asdict(),
    "own": Presence.from_answer(decision.answer)._asdict(),
    "score": decision.answer.score,
  }


def _heat_map(view: View) -> Json:
  """Levels of 0 to 255, `[columns, A, rows]` in base64. 0 is an absent antenna."""
  stride = math.ceil(view.window / _MOST_COLUMNS)
  # The same packets are drawn each time, or the picture would shimmer as it moves.
  first = (len(view.amplitude) - view.count) % stride
  thinning = math.ceil(view.amplitude.shape[2] / _MOST_SUBCARRIERS)
  amplitude = view.amplitude[first::stride, :, ::thinning]
  present = amplitude.any(axis=2, keepdims=True)
  low, high = (
    np.percentile(amplitude[amplitude > 0], [1, 99]) if present.any() else (0, 1)
  )
  share = ((amplitude - low) / (high - low or 1)).clip(0, 1)
  levels = ((1 + 254 * share) * present).round().astype(np.uint8)
  return {
    "shape": levels.shape,
    "width": math.ceil(view.window / stride),
    "levels": base64.b64encode(levels.tobytes()).decode(),
  }
