"""Write each window's logits, embedding, file and start.

Usage: wipid embed --workdir=RUN --out=OUT.npz|OUT.csv FILE|FOLDER...

A file is a capture, or a stack of windows in a .npy or .npz. A folder is a dataset, or
is searched for such files.
"""

from wipid_jax.base.wording import counted, printable
from wipid_jax.cli import common
from wipid_jax.cli.flags import Flags


def define(values: Flags) -> None:
  common.define_run(values)
  values.add_text(
    "out",
    "The file to write. It must be new, and its name must end in .npz or .csv.",
    required=True,
  )
  common.define_reading(values)


def run(values: Flags, paths: list[str]) -> int:
  identifier = common.load_run(values)
  from wipid_jax.inference.embedding import embed

  options = common.reading(values)
  written = embed(identifier, paths, values.out, options=options, progress=True)
  for note in written.notes:
    common.note(note)
  for refusal in written.refusals:
    common.complain(refusal)
  print(
    f"Wrote {printable(values.out)}: {counted(written.windows, 'window')}, at "
    f"{written.windows / written.seconds:,.0f} a second."
  )
  return 1 if written.refusals else 0
