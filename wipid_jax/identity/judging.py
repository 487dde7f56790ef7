"""Takes a whole capture through a model, to answer for it or to enrol it."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from wipid_jax.base.errors import WipidError
from wipid_jax.batch import Batch, Input
from wipid_jax.capture import Capture
from wipid_jax.capture.inspection.signal import lack_of_signal
from wipid_jax.data import seen
from wipid_jax.identity.gallery import admission
from wipid_jax.identity.gallery.admission import Offered, is_windows
from wipid_jax.identity.gallery.gallery import Gallery
from wipid_jax.identity.matching import Answer, Matcher, Pooled
from wipid_jax.inference.predictor import Predictor
from wipid_jax.inference.streaming import Account


def judge_capture(
  model: Predictor,
  pieces: Iterable[Capture],
  matcher: Matcher,
  claim: str | None = None,
  name: object = "The capture",
) -> Answer:
  """One answer for a capture's pieces, in bounded memory."""
  account, sound, silent = Account(model.requirements, pieces, name), Pooled(), Pooled()
  for batch, _ in account.cut():
    has_signal, embeddings = account.sift(batch.amplitude), model.embed(batch)
    sound = sound.plus(embeddings[has_signal])
    silent = silent.plus(embeddings[~has_signal])
  if lack := account.conclude():
    answer = matcher.answer(silent, claim).without_signal(lack)
    return dataclasses.replace(answer, account=account.to_json())
  answer = matcher.answer(sound, claim)
  caveat = " ".join(filter(None, [account.note, answer.caveat]))
  return dataclasses.replace(answer, caveat=caveat or None, account=account.to_json())


def judge_windows(
  model: Predictor, windows: Input, embeddings: np.ndarray, matcher: Matcher
) -> Answer:
  """The answer for `embeddings` `[B, D]`, but no name if `windows` hold no signal.

  What a model makes of input unlike any that it has met is anyone's guess.
  """
  return matcher.answer(embeddings).without_signal(
    lack_of_signal(model.requirements.as_batch(windows).amplitude)
  )


def _offer_capture(
  model: Predictor, name: str, capture: Input | Iterable[Capture]
) -> Offered:
  """What `admit` needs of a capture's windows, or of its pieces in bounded memory."""
  pieces = [capture] if isinstance(capture, Capture) else capture
  account = Account(model.requirements, pieces, name)
  batches: Iterable[Batch] = (batch for batch, _ in account.cut())
  if is_windows(capture):
    given = model.requirements.as_batch(capture)
    batches = [given._replace(amplitude=np.asarray(given.amplitude))]
    account.windows = len(given.amplitude)
  embeddings, hashes, samples = [], [], []
  for batch in batches:
    has_signal = account.sift(batch.amplitude)
    embeddings.append(model.embed(batch)[has_signal])
    hashes.append(seen.window_hashes(batch.amplitude))
    samples.append(seen.window_hashes(batch.amplitude, sample=True))
  if lack := account.conclude():
    raise WipidError(f"{name} holds no signal: {lack}. Check it with `wipid inspect`.")
  account.tell()
  rows, every_hash, sample = map(np.concatenate, (embeddings, hashes, samples))
  return Offered(
    name, rows, np.sort(every_hash), sample, account.link, account.recorded
  )


def add_enrolment(
  model: Predictor,
  gallery: Gallery,
  person: str | None,
  captures: Any,
  sender: str | None = None,
) -> Gallery:
  """As `admit`, for one capture or several, whole or in pieces or as windows."""
  offer = functools.partial(_offer_capture, model)
  named = admission.name_captures(captures)
  return admission.admit(gallery, person, named, offer, sender)
