"""Write the model as one file for other programs, and its people as FILE.json.

Usage: wipid export --workdir=RUN --format=stablehlo|onnx --out=FILE [--gallery=G]

The file takes raw windows, in batches of any size, and gives logits and embeddings.
"""

from wipid_jax.base.wording import printable
from wipid_jax.cli import common
from wipid_jax.cli.flags import Flags


def define(values: Flags) -> None:
  common.define_matching(values)
  about = "The kind of file to write."
  values.add_choice("format", about, ["stablehlo", "onnx"], required=True)
  values.add_text("out", "The file to write. It must be new.", required=True)
  values.add_switch("overwrite", "Replace FILE and FILE.json if they exist.")


def run(values: Flags) -> None:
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
  dtype = identifier.config.model.dtype
  if dtype != "float32":
    common.note(
      f"The file computes in float32 and the run in {dtype}, so scores differ "
      "slightly from those of `wipid predict`."
    )
  if caveat := identifier.matcher(gallery, values.false_accept_rate).caveat:
    common.note(caveat)
