"""Write each window's logits, embedding, file and start.

Usage: wipid embed --workdir=RUN --out=OUT.npz|OUT.csv FILE|FOLDER...

A file is a capture, or a stack of windows in a .npy or .npz. A folder is a dataset, or
is searched for such files. With --coordinator, each host takes a share of the files,
and writes its own output: OUT-0.npz, OUT-1.npz and so on.
"""

from wipid_jax.base.storage import as_path
from wipid_jax.base.wording import counted, printable
from wipid_jax.cli import common, runtime
from wipid_jax.cli.flags import Flags


def define(values: Flags) -> None:
  common.define_run(values)
  values.add_text("out", "A new file, ending in .npz or .csv.", required=True)
  about = "The windows in a batch, on each device. By default it suits the device."
  values.add_integer("batch_size", about, None, 1)
  common.define_reading(values)
  runtime.define(values)


def run(values: Flags, paths: list[str]) -> int:
  identifier = common.load_run(values)
  import jax

  from wipid_jax.base import devices
  from wipid_jax.inference.embedding import embed

  out, share = as_path(values.out), (jax.process_index(), jax.process_count())
  out = out.with_stem(f"{out.stem}-{share[0]}") if share[1] > 1 else out
  try:
    written = embed(
      identifier,
      paths,
      out,
      options=common.reading(values),
      batch_size=values.batch_size,
      share=share,
      progress=True,
    )
  finally:
    devices.wait_for_all()  # The others would be stopped if the coordinator left.
  status = common.report(written.notes, written.refusals)
  if written.windows:
    windows = counted(written.windows, "window")
    rate = written.windows / written.seconds
    print(f"Wrote {printable(str(out))}: {windows}, at {rate:,.0f} a second.")
  return status
