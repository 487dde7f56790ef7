"""A model as one file that runs without this package, and a JSON file of its people.

Axes: N windows, A antennas, S subcarriers, T packets, K people, D embedding.
"""

import dataclasses
import importlib.util
import json
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import jaxpr_as_fun

from wipid_jax.base import devices, storage
from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import Json
from wipid_jax.batch import Batch
from wipid_jax.config import DEFAULT_FALSE_ACCEPT_RATE
from wipid_jax.identity.gallery.gallery import Gallery
from wipid_jax.identity.identifier import Identifier
from wipid_jax.identity.matching import Matcher
from wipid_jax.models import products
from wipid_jax.models.model import for_gallery

VERSION = 2
INPUTS, OUTPUTS = ("windows", "csi", "time"), ("logits", "embedding")
PLATFORMS = ("cpu", "cuda", "tpu")
_WINDOWS = (1, 2, 4, 8, 16, 32, 64)
OPSET = 18
_NOT_FOR_ONNX = ("wavelets", "denoised", "motion", "dtw")
_TOLERANCE = 1e-3  # Of an output's largest value.
_WAY_OUT = "Nothing was written. Try the other format, or upgrade jax and jax2onnx."

# From those of `INPUTS` that the model reads, to `logits` `[N, K]` and `embedding`.
Function = Callable[..., dict[str, Any]]


class Exported(NamedTuple):
  """The two files, and how far the first one's outputs lie from the model's."""

  model: Path
  people: Path
  error: float


@devices.own_placement()
def export(
  identifier: Identifier,
  path: storage.PathLike,
  format: str = "stablehlo",
  *,
  gallery: Gallery | None = None,
  false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
  overwrite: bool = False,
) -> Exported:
  """Writes `path` and `path.json`, once the first has been run and found to agree.

  Args:
    identifier: Its front end and model go into the file, in float32.
    path: Must be new, unless `overwrite` is set.
    format: "stablehlo" or "onnx".
    gallery: By default the people of the training run.
    false_accept_rate: For the thresholds.
    overwrite: Whether to replace files that are there.

  Returns:
    The two paths, and how far the file's outputs lie from the model's.
  """
  if format not in _FORMATS:
    raise WipidError(f"There is no format {format!r}. Use {' or '.join(_FORMATS)}.")
  _require_convertible(identifier, format)
  target = storage.as_path(path)
  beside = Path(f"{target}.json")
  for each in (target, beside):
    _require_writable(each, overwrite)
  matcher = identifier.matcher(gallery, false_accept_rate)
  people, model = _describe(identifier, matcher), _as_function(identifier, matcher)
  serialise, restore = _FORMATS[format]
  try:
    # An accelerator would otherwise run the file at its own, lower precision.
    with jax.default_matmul_precision("highest"):
      content = serialise(identifier, model)
      error = _largest_error(identifier, model, restore(content))
  except WipidError:
    raise
  except Exception as cause:  # Converters and runtimes share no kind of error.
    reason = str(cause).partition("\n")[0]
    raise WipidError(
      f"The model does not convert to {format} ({type(cause).__name__}: {reason}). "
      f"{_WAY_OUT}"
    ) from cause
  if not error <= _TOLERANCE:
    raise WipidError(
      f"The exported model differs from the run's by {error:.1e} of its outputs. "
      f"{_WAY_OUT}"
    )
  about = storage.stamp("export", VERSION) | {"false_accept_rate": false_accept_rate}
  with storage.atomic_file(beside) as document, storage.atomic_file(target) as file:
    document.write(json.dumps(about | people).encode())
    file.write(content)
  return Exported(target, beside, error)


def _require_convertible(identifier: Identifier, format: str) -> None:
  parts = identifier.config.input.frontend, identifier.config.model.name
  lacking = [name for name in _NOT_FOR_ONNX if name in parts]
  if format == "onnx" and lacking:
    raise WipidError(
      f"This run uses {' and '.join(lacking)}, which cannot be converted to "
      "ONNX. Use `format='stablehlo'`."
    )


def _require_writable(path: Path, overwrite: bool) -> None:
  storage.require_unreserved(path)
  if path.exists() and not path.is_file():
    raise WipidError(f"{path} is a folder or a device. Name a file.")
  if path.exists() and not overwrite:
    raise WipidError(
      f"{path} already exists. Choose another name, or `overwrite=True`."
    )


def _describe(identifier: Identifier, matcher: Matcher) -> Json:
  """What turns the model's outputs into a name."""
  gallery = matcher.gallery
  room, centroids = ~gallery.is_person, matcher.geometry.project(gallery.centroids)
  return {
    "weights_hash": identifier.hash,
    "inputs": list(_inputs(identifier, 1)),
    "input_shape": identifier.input_shape,
    "profile": identifier.profile.to_json(),
    "logit_names": identifier.people,
    "names": [name for name in gallery.names if name is not None],
    "thresholds": matcher.thresholds[~room].tolist(),
    "window_noise": matcher.calibration.rule.window_noise,
    "threshold": matcher.threshold(),
    "thresholds_by_windows": {size: matcher.threshold(size) for size in _WINDOWS},
    "caveat": matcher.caveat,
    "centroids": centroids[~room].tolist(),
    "empty_room": centroids[room].tolist(),
  }


def _inputs(identifier: Identifier, count: int) -> dict[str, np.ndarray]:
  """Random ones, by name. Complex values are pairs, since few runtimes have them."""
  amplitude, csi, time = identifier.requirements.example(count)
  pairs = None if csi is None else np.stack([csi.real, csi.imag], axis=-1)
  named = zip(INPUTS, (amplitude, pairs, time), strict=True)
  return {name: array for name, array in named if array is not None}


def _as_function(identifier: Identifier, matcher: Matcher) -> Function:
  """With the weights as constants, and plain types that any caller can read."""
  variables, needs = jax.device_get(identifier.variables), identifier.needs
  # ONNX Runtime has no bfloat16 kernels for a CPU, and the weights are float32 anyway.
  config = identifier.config.updated({"model.dtype": "float32"})
  module = for_gallery(dataclasses.replace(identifier, config=config).module, variables)

  def model(windows: jax.Array, *more: jax.Array) -> dict[str, jax.Array]:
    csi = jax.lax.complex(more[0][..., 0], more[0][..., 1]) if needs.csi else None
    batch = Batch(windows, csi, more[-1] if needs.time else None)
    out = module.bind(variables)(batch, train=False)
    if whitening := matcher.geometry.whitening:
      out = out._replace(embedding=whitening.apply(out.embedding))
    return {name: getattr(out, name) for name in OUTPUTS}

  return model


def _largest_error(
  identifier: Identifier, model: Function, exported: Function
) -> float:
  """Relative to the outputs' size, on random windows, alone and in a batch."""
  inputs = _inputs(identifier, 3).values()
  expected = jax.device_get(jax.jit(model)(*inputs))
  errors = []
  for count in (1, 3):
    got = exported(*(array[:count] for array in inputs))
    for name, wanted in expected.items():
      errors.append(np.abs(got[name] - wanted[:count]).max() / np.abs(wanted).max())
  return float(np.max(errors))


def _to_stablehlo(identifier: Identifier, model: Function) -> bytes:
  batch = jax.export.symbolic_shape("batch")
  shapes = (
    jax.ShapeDtypeStruct((*batch, *array.shape[1:]), np.float32)
    for array in _inputs(identifier, 1).values()
  )
  exporter = jax.export.export(jax.jit(model), platforms=PLATFORMS)
  return bytes(exporter(*shapes).serialize())


def _from_stablehlo(content: bytes) -> Function:
  return jax.jit(jax.export.deserialize(bytearray(content)).call)


def _to_onnx(identifier: Identifier, model: Function) -> bytes:
  if not all(map(importlib.util.find_spec, ("jax2onnx", "onnxruntime"))):
    raise WipidError(
      "ONNX export needs an extra. In the checkout: pip install '.[onnx]'"
    )
  import jax2onnx

  # jax2onnx swaps jax.numpy and Flax for its own versions while it traces, and some of
  # those convert wrongly. Traced beforehand, the model reaches it as plain primitives.
  one = _inputs(identifier, 1)
  with products.choice("stock"):
    outputs = jax.make_jaxpr(lambda *x: operator.itemgetter(*OUTPUTS)(model(*x)))
    batched = jax.vmap(jaxpr_as_fun(outputs(*one.values())))
  proto = jax2onnx.to_onnx(
    lambda *inputs: [out[:, 0] for out in batched(*(x[:, None] for x in inputs))],
    [("batch", *array.shape[1:]) for array in one.values()],
    model_name="wipid",
    opset=OPSET,
    input_names=list(one),
    output_names=OUTPUTS,
  )
  _drop_unused_constants(proto.graph)
  return proto.SerializeToString()


def _drop_unused_constants(graph: Any) -> None:
  """ONNX Runtime would warn of each, whenever the file is loaded."""
  used = {name for node in graph.node for name in node.input}
  for index in reversed(range(len(graph.initializer))):
    if graph.initializer[index].name not in used:
      del graph.initializer[index]


def _from_onnx(content: bytes) -> Function:
  import onnxruntime

  session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])

  def run(*inputs: np.ndarray) -> dict[str, Any]:
    named = {each.name: x for each, x in zip(session.get_inputs(), inputs, strict=True)}
    return dict(zip(OUTPUTS, session.run(OUTPUTS, named), strict=True))

  return run


_FORMATS = {
  "stablehlo": (_to_stablehlo, _from_stablehlo),
  "onnx": (_to_onnx, _from_onnx),
}
