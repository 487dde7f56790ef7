"""Finds the command, parses its absl flags, and turns bad input into a message.

A command is a module of this package. Its docstring is its help, `define(values)`
adds its flags, and `run(values)` does the work and may return a status. One that takes
positional arguments has a further parameter, `paths`.
"""

import errno
import glob
import importlib
import inspect
import os
import re
import signal
import sys
import textwrap
from types import ModuleType

from absl import flags

from wipid_jax.base.errors import WipidError, is_out_of_memory
from wipid_jax.base.version import __version__
from wipid_jax.cli.flags import Flags

COMMANDS = {
  "demo": "Run everything on simulated data",
  "simulate": "Write simulated Intel 5300 logs",
  "record": "Save live packets as a recording of one person",
  "inspect": "Show whether a capture is usable",
  "convert": "Turn captures into a dataset",
  "train": "Train a model, or resume its training",
  "pretrain": "Train the autoencoder alone, without labels",
  "evaluate": "Score a run on its test part and write a report",
  "compare": "Train and score recipes on the same folds",
  "predict": "Name the person in captures",
  "embed": "Write each window's logits and embedding",
  "enroll": "Add a person to a gallery, with no training",
  "people": "List who is in a gallery",
  "forget": "Remove a person, or one enrolment, from a gallery",
  "live": "Name the person as packets arrive, on a page and in the terminal",
  "replay": "Play a recorded log into `wipid live`",
  "export": "Write the model as StableHLO or ONNX",
}
_HELP = {"-h", "--help", "-help", "help"}


def _overview() -> str:
  rows = "".join(f"  {name:<10}{about}\n" for name, about in COMMANDS.items())
  more = (
    "`wipid COMMAND --help` explains a command. `wipid --version` names the release."
  )
  return f"Usage: wipid COMMAND [flags]\n\n{rows}\n{more}"


def describe_flag(flag: flags.Flag) -> str:
  """What `--help` and the manual say of it."""
  default = flag.default
  if not default or default is True:
    return flag.help
  shown = " and ".join(default) if isinstance(default, list) else default
  return f"{flag.help} Default: {shown}."


def _help(command: ModuleType, values: Flags) -> str:
  lines = [command.__doc__ or "", "Flags:"]
  for flag in (values[name] for name in values):
    about = textwrap.wrap(describe_flag(flag), 82)
    lines += [f"  --{flag.name}", *(f"      {line}" for line in about)]
  return "\n".join(lines)


def _parse(name: str, values: Flags, arguments: list[str]) -> list[str]:
  """Sets `values` and returns the positional arguments."""
  try:
    return values([f"wipid {name}", *arguments])[1:]
  except flags.Error as error:
    # absl words a missing flag for programmers: "must have a value other than None".
    missing = re.findall(r"^flag (--\w+)=None: ", str(error), re.MULTILINE)
    verb = "is" if len(missing) == 1 else "are"
    cause = f"{' and '.join(missing)} {verb} required" if missing else str(error)
    raise WipidError(f"{cause.rstrip('.')}. See `wipid {name} --help`.") from None


def _run_command(name: str, command: ModuleType, arguments: list[str]) -> int:
  values = Flags()
  command.define(values)
  if {"-h", "--help"} & set(arguments):
    print(_help(command, values))
    return 0
  paths = [each for path in _parse(name, values, arguments) for each in _expand(path)]
  wanted = inspect.signature(command.run).parameters.get("paths")
  see = f"See `wipid {name} --help`."
  if paths and not wanted:
    raise WipidError(f"Unexpected argument {paths[0]!r}. {see}")
  if wanted and wanted.default is wanted.empty and not paths:
    raise WipidError(f"Give one or more captures. {see}")
  from wipid_jax.base.memory import tune_memory  # It imports NumPy.

  tune_memory(training=False)
  return command.run(values, *[paths] if paths else []) or 0


def _expand(path: str) -> list[str]:
  """The files that *.csv stands for, since no shell of Windows finds them."""
  if os.path.lexists(path) or not re.search(r"[*?]", path):
    return [path]
  from wipid_jax.base.storage import as_path

  pattern = str(as_path(path)).replace("[", "[[]")
  return sorted(glob.glob(pattern)) or [path]  # noqa: PTH207 - It may be absolute.


def run(arguments: list[str]) -> int:
  """Runs `wipid ARGUMENTS...` and returns its exit status."""
  if not arguments or arguments[0] in _HELP:
    print(_overview())
    return 0
  name, *rest = arguments
  if name == "--version":
    print(f"wipid {__version__}")
    return 0
  try:
    if name not in COMMANDS:
      raise WipidError(f"There is no command {name!r}.\n\n{_overview()}")
    return _run_command(name, importlib.import_module(f"wipid_jax.cli.{name}"), rest)
  except Exception as error:
    from wipid_jax.base.wording import as_flags

    if not (message := _explain(error)):
      raise
    typed = [re.sub(r"^--\w+=", "", argument) for argument in rest]
    print(f"wipid: {as_flags(message, typed)}", file=sys.stderr)
    return 1


def _explain(error: Exception) -> str | None:
  """None for a fault of the program, which deserves its traceback."""
  if isinstance(error, WipidError):
    return str(error)
  if is_out_of_memory(error):
    return (
      "Out of memory. Close other programs, or use a smaller batch: --batch_size for "
      "embed, and --config.train.batch_size for training, with --resume_from to keep "
      "what is done."
    )
  # Orbax reports a full disk as a ValueError that quotes the system.
  if os.strerror(errno.ENOSPC) in str(error):
    return "The disk is full. Free some space."
  is_of_a_file = isinstance(error, OSError) and not isinstance(error, BrokenPipeError)
  return str(error) if is_of_a_file else None


def main() -> int:
  # A name that the terminal's encoding lacks must not end a command.
  sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
  # An exit, unlike the default, lets a command delete what it has half written.
  signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
  try:
    status = run(sys.argv[1:])
    sys.stdout.flush()
  except OSError as error:
    # The exit's own flush must not fail again. A reader may leave, as `head` does.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if message := _explain(error):
      print(f"wipid: {message}", file=sys.stderr)
    return 1
  return status
