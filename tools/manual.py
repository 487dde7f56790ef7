"""Writes the parts of the manual that are made from other files.

    python -m tools.manual

They are committed, so that they can be read without building the site. A test fails
when one is out of date.
"""

import importlib
import re
from pathlib import Path

import jupytext

from wipid_jax.cli import common, main, runtime, train
from wipid_jax.cli.flags import Flags
from wipid_jax.config import ModelConfig

DOCS = Path(__file__).parents[1] / "docs"
INTRODUCTION = """# Commands

This page is made from the commands' own help, which `wipid COMMAND --help` prints too.
`wipid --version` names the release. Bad input ends a command with status 1, and with a
message that names the cause."""
SHARED = {
  "Flags for reading captures": "They are needed only where a file does not say how "
  "it is to be read. [Captures](captures.md) explains each of them.",
  "Flags for using a run": "`embed` and `enroll` take only `--config` from here.",
  "Flags for several hosts": "[Several hosts](accelerators.md#several-hosts) has more.",
  "Flags for training": "`wipid train` and `wipid pretrain` share these.",
  "Flags for the settings of a recipe": "Each flag changes one setting of the chosen "
  "[recipe](recipes.md). In Python and in `--recipe`, leave out `--config.`. A setting "
  "of the model is shown with the paper's value.",
}
READING, RUN, HOSTS, TRAINING, SETTINGS = SHARED


def flags_of(define):
  values = Flags()
  define(values)
  return {name: main.describe_flag(values[name]) for name in values}


def flag_table(flags):
  rows = "".join(f"\n| `--{name}` | {about} |" for name, about in flags.items())
  return f"| Flag | Meaning |\n|---|---|{rows}"


def commands_page():
  run, hosts = flags_of(common.define_matching), flags_of(runtime.define)
  del run["workdir"]
  training = flags_of(lambda values: train.define_training(values, ""))
  settings = {k: training.pop(k) for k in list(training) if k.startswith("config.")}
  for flag in ("data", "workdir", "config", *hosts):
    del training[flag]
  tables = flags_of(common.define_reading), run, hosts, training, settings
  shared, parts = dict(zip(SHARED, tables, strict=True)), [INTRODUCTION]
  for name in main.COMMANDS:
    command = importlib.import_module(f"wipid_jax.cli.{name}")
    summary, usage, *more = command.__doc__.strip().split("\n\n")
    usage = re.sub(r"^(Usage: | {7})", "", usage, flags=re.MULTILINE)
    own = flags_of(command.define)
    links = []
    for title, flags in shared.items():
      if taken := flags.items() & own.items():
        own = {flag: about for flag, about in own.items() if (flag, about) not in taken}
        anchor = title.lower().replace(" ", "-")
        links.append(f"[{title.removeprefix('Flags for ')}](#{anchor})")
    parts += [f"## wipid {name}", summary, f"```\n{usage}\n```", *more, flag_table(own)]
    if links:
      parts.append(f"It also takes the shared flags for: {', '.join(links)}.")
  paper = {
    f"config.model.{key}": f"={value}".replace(" ", "").lower()
    for key, value in vars(ModelConfig()).items()
  }
  shared[SETTINGS] = {k + paper.get(k, ""): v for k, v in shared[SETTINGS].items()}
  for title, flags in shared.items():
    parts += [f"## {title}", SHARED[title], flag_table(flags)]
  return "\n\n".join(parts) + "\n"


def notebook(page):
  """The page's cells. Running them draws the plots that the page shows as pictures."""
  text = re.sub(r"^!\[.*\n", "", page.read_text(), flags=re.MULTILINE)
  book = jupytext.reads(text, "md")
  book.metadata = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}
  }
  for number, cell in enumerate(book.cells):
    cell.id = f"cell-{number}"  # It would be random.
  return jupytext.writes(book, "ipynb") + "\n"


def generate():
  """Each file's path, and the text that it should hold."""
  tutorial = DOCS / "tutorials" / "own-idea.md"
  return {
    DOCS / "commands.md": commands_page(),
    tutorial.with_suffix(".ipynb"): notebook(tutorial),
  }


if __name__ == "__main__":
  for path, text in generate().items():
    path.write_text(text, encoding="utf-8")
