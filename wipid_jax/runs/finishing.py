"""What a run holds beside its variables: its people, its input, and its record.

Axes: N windows, D embedding.
"""

import dataclasses

import numpy as np

from wipid_jax.base import devices
from wipid_jax.config import BASELINE
from wipid_jax.data import Span, seen
from wipid_jax.data.sessions import list_sittings
from wipid_jax.identity import rule
from wipid_jax.identity.gallery import enrolment
from wipid_jax.identity.gallery.enrolment import Enrolment, Summary
from wipid_jax.identity.gallery.gallery import Gallery
from wipid_jax.inference.requirements import Requirements
from wipid_jax.models.building import build_model
from wipid_jax.models.model import compute_outputs, for_gallery
from wipid_jax.models.variables import Variables
from wipid_jax.runs import traits
from wipid_jax.runs.folder import Run
from wipid_jax.runs.model_folder import Record, Traits
from wipid_jax.runs.weights import weights_hash
from wipid_jax.training.fitting import fit_closed_form
from wipid_jax.training.history import History
from wipid_jax.training.job import Job


def find_requirements(job: Job) -> Requirements:
  profile = job.dataset.profile((*job.split.train, *job.split.validation))
  return Requirements(job.dataset.input_shape, profile, job.needs)


def make_record(run: Run, job: Job, history: History, ancestry: Traits) -> Record:
  """With the linear baseline, and all that this job and its ancestors have seen."""
  dataset, split = job.dataset, job.split
  fitted = *split.train, *split.validation
  hashes, own = (
    seen.span_hashes(dataset, fitted),
    list_sittings(dataset.segments, fitted),
  )
  baseline, known = {}, {"sittings": own}
  if job.people:
    model, windows = build_model(BASELINE, job.people), (job.train, job.validation)
    baseline = fit_closed_form(model, BASELINE.input, job.feeder, *windows)
    known |= traits.summarise_training(dataset, job.train)
  if ancestry:
    hashes = np.union1d(hashes, ancestry["seen"])
    # An ancestor has learnt the state of the room in its sessions, whoever stood there.
    further = {*map(tuple, ancestry["sittings"])} - {*map(tuple, own)}
    known["sittings"] = np.array([*own, *sorted({("", *row[1:]) for row in further})])
  return Record(run, history, baseline, hashes, known)


def find_people(job: Job, variables: Variables) -> tuple[Gallery, rule.Calibration]:
  """With a centroid for each session of each person."""
  start = np.r_[job.train.start, job.validation.start]
  model, placed = for_gallery(job.model, variables), devices.replicate(variables)
  embeddings = job.feeder.map(compute_outputs, start, model, placed).embedding
  train, validation = np.split(embeddings, [len(job.train)])
  pairs = np.unique(np.c_[job.train.person, job.train.session], axis=0)
  enrolments = tuple(_enrol(job, train, validation, *pair) for pair in pairs)
  gallery = Gallery(weights_hash(variables), train.shape[1], enrolments)
  naming = variables.get("naming", {}).get("whitened")
  added = len(naming["offset"]) + len(naming["lift"]) if naming else 0
  # Unlike a network, the statistics gain nothing from having met more people.
  people = job.people if job.model.network and not added else 0
  own_width = gallery.width - added if added else None
  return gallery, rule.Calibration(rule.find_separation(gallery), people, 1, own_width)


def _enrol(
  job: Job, train: np.ndarray, validation: np.ndarray, person: int, session: int
) -> Enrolment:
  """From the embeddings of the job's two parts, `[N, D]`."""
  dataset = job.dataset
  own, held_out = (
    (part.person == person) & (part.session == session)
    for part in (job.train, job.validation)
  )
  mean = train[own].mean(axis=0)
  if held_out.any():
    spread = float(np.median(enrolment.distance(validation[held_out], mean)))
  else:  # The fit has drawn these together, which errs strict.
    spread = enrolment.measure_spread(train[own])
  summary = Summary(int(own.sum()), spread if np.isfinite(spread) else None)
  windows = job.train[own]
  segments = (dataset.segments[index] for index in windows.segment)
  spans = set(map(Span, windows.segment, windows.first, windows.last + dataset.window))
  return dataclasses.replace(
    Enrolment.from_mean(dataset.people[person], mean, summary),
    files=tuple(dict.fromkeys(segment.recording for segment in segments)),
    hashes=seen.span_hashes(dataset, spans, sample=True),
  )
