"""The flags of every command that uses a trained model."""

from absl import flags

from wipid_jax.config import DEFAULT_FALSE_ACCEPT_RATE

_ABOUT = {
  "workdir": "The folder of a finished run.",
  "gallery": "A file from `wipid enroll`. Without it, the people of the training run.",
}


def define(values: flags.FlagValues) -> None:
  """Adds `--workdir`, `--gallery` and `--false_accept_rate`."""
  for name, about in _ABOUT.items():
    flags.DEFINE_string(
      name, None, about, required=name == "workdir", flag_values=values
    )
  flags.DEFINE_float(
    "false_accept_rate",
    DEFAULT_FALSE_ACCEPT_RATE,
    "The share of strangers that may get a name.",
    flag_values=values,
  )
