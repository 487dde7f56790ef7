"""The one place that turns a config's names into a `Model`, and finds what it reads."""

from typing import Any

import jax
import numpy as np
from jax.interpreters.partial_eval import dce_jaxpr

from wipid_jax.base.errors import WipidError
from wipid_jax.batch import Batch, Needs
from wipid_jax.config import Config, InputConfig, Own
from wipid_jax.models import closed_form, frontends
from wipid_jax.models.baselines import gait, networks, warping
from wipid_jax.models.classifier import Classifier
from wipid_jax.models.frontends import FrontEnd
from wipid_jax.models.model import Model
from wipid_jax.models.motion import motion
from wipid_jax.models.wipid.network import WiPID

_FRONT_ENDS = {
  "amplitude": frontends.amplitude,
  "phase": frontends.phase,
  "doppler": frontends.doppler,
  "motion": motion,
  "steps": gait.steps,
  "wavelets": gait.wavelets,
  "denoised": gait.denoised,
}
_NETWORKS = {
  "wipid": WiPID,
  "transformer": networks.Transformer,
  "resnet": networks.ResNet18,
  "fasternet": networks.FasterNet,
  "densenet": networks.DenseNet,
  "cnn": networks.Cnn,
}
_CLOSED_FORMS = {
  "lda": closed_form.LinearDiscriminant,
  "svm": closed_form.SupportVectorMachine,
  "wipin": closed_form.ProfileMachine,
  "dtw": warping.WarpedNeighbours,
}


def build_model(config: Config, people: int) -> Model:
  """With logits for so many `people`. A model of nobody is one to pretrain."""
  if not people:  # What follows the autoencoder learns nothing, so it is cut short.
    config = config.updated({"model.stages": 0, "model.statistics": 0.0})
  sizes, frontend = config.model, _frontend(config.input)
  if sizes.name in _CLOSED_FORMS:
    if sizes.encoder:
      raise WipidError(
        f"The model {sizes.name} has no network, so no place for an encoder. "
        "Use a recipe such as default."
      )
    return Model(frontend, closed_form=_CLOSED_FORMS[sizes.name](frontend), parent=None)
  network = Classifier if sizes.encoder else _NETWORKS[sizes.name]
  # The statistics are of every packet, as it came.
  plain = InputConfig(config.input.frontend, config.input.normalise_gain, smoothing=1)
  return Model(
    frontend,
    network(people, sizes, parent=None) if sizes.statistics < 1 else None,
    closed_form.Whitened(_frontend(plain)) if sizes.statistics else None,
    sizes.statistics,
    config.train.reconstruction_weight if people else 1.0,
    parent=None,
  )


def _frontend(config: InputConfig) -> FrontEnd:
  own = config.frontend
  return own if isinstance(own, Own) else frontends.Shipped(_FRONT_ENDS[own], config)


def find_needs(frontend: FrontEnd, shape: tuple[int, ...], *, has_csi: bool) -> Needs:
  """What it reads of windows `(A, S, T)`. One that does not fit is explained."""
  traced = _trace(frontend, abstract_batch(3, shape, Needs(has_csi, time=True)))
  # This looks inside a front end that is jitted, where every argument seems read.
  _, (*_, csi, time) = dce_jaxpr(traced.jaxpr, [True])
  needs = Needs(csi=has_csi and csi, time=time)
  try:
    jax.eval_shape(frontend, abstract_batch(3, shape, needs))
  except Exception:  # It looks at more than its result depends on.
    return Needs(has_csi, time=True)
  return needs


def abstract_batch(count: int, shape: tuple[int, ...], needs: Needs) -> Batch:
  """The shapes of `count` windows `(A, S, T)`."""
  return Batch(
    jax.ShapeDtypeStruct((count, *shape), np.float32),
    jax.ShapeDtypeStruct((count, *shape), np.complex64) if needs.csi else None,
    jax.ShapeDtypeStruct((count, shape[2]), np.float32) if needs.time else None,
  )


def _trace(frontend: FrontEnd, batch: Batch) -> Any:
  shape = list(batch.amplitude.shape)
  wanted = f"A front end maps a Batch of amplitudes {shape} to real [{shape[0]}, T', C]"
  try:
    traced, x = jax.make_jaxpr(frontend, return_shape=True)(batch)
  except WipidError:
    raise
  except Exception as error:  # It is the user's own code, and may raise anything.
    hint = ""
    if batch.csi is None:
      hint = " Its `csi` is None unless the data has `complex=True`."
    raise WipidError(
      f"{wanted} under jit, but this one raises {error!r}.{hint}"
    ) from error
  if not hasattr(x, "shape"):
    raise WipidError(f"{wanted}, but this one gives a {type(x).__name__}.")
  if x.ndim != 3 or x.shape[0] != shape[0] or not x.size or x.dtype.kind == "c":
    raise WipidError(f"{wanted}, but this one gives {x.dtype} {list(x.shape)}.")
  return traced
