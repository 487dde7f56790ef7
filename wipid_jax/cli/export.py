"""Write the model as one file for other programs, and its people as FILE.json.

Usage: wipid export --workdir=RUN --format=stablehlo|onnx --out=FILE [--gallery=G]

The file takes raw windows, in batches of any size, and gives logits and embeddings.
"""

import sys
from collections.abc import Sequence

from absl import flags

from wipid_jax.base.wording import printable
from wipid_jax.cli import common


def define(values: flags.FlagValues) -> None:
  common.define_matching(values)
  flags.DEFINE_enum(
    "format",
    None,
    ["stablehlo", "onnx"],
    "The kind of file to write.",
    required=True,
    flag_values=values,
  )
  flags.DEFINE_string("out", None, "A new file.", required=True, flag_values=values)
  flags.DEFINE_bool(
    "overwrite", False, "Replace FILE and FILE.json.", flag_values=values
  )


def run(values: flags.FlagValues, paths: Sequence[str]) -> None:
  identifier = common.load_run(values)
  from wipid_jax.identity.export import export

  gallery = identifier.open_gallery(values.gallery)
  written = export(
    identifier,
    values.out,
    values.format,
    gallery=gallery,
    false_accept_rate=values.false_accept_rate,
    overwrite=values.overwrite,
  )
  model, people = (printable(str(path)) for path in (written.model, written.people))
  print(f"Wrote {model}. Its outputs are within {written.error:.0e} of the model's.")
  print(f"Wrote {people}: names, centroids and thresholds. It is biometric data.")
  if (dtype := identifier.config.model.dtype) != "float32":
    print(
      f"Note: The file computes in float32 and the run in {dtype}, so scores differ "
      "slightly from those of `wipid predict`.",
      file=sys.stderr,
    )
  if caveat := identifier.matcher(gallery, values.false_accept_rate).caveat:
    common.note(caveat)
