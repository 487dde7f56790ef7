"""Writes the parts of the manual that are made from other files.

    python -m tools.manual

They are committed, so that they can be read without building the site. A test fails
when one is out of date.
"""

import importlib
import re
from pathlib import Path

import jupytext

from wipid_jax.cli import common, main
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
  "Flags for the settings of a recipe": "Each flag changes one setting of the chosen "
  "[recipe](recipes.md). In Python and in `--recipe`, leave out `--config.`. A setting "
  "of the model is shown with the paper's value.",
}
READING, SETTINGS = SHARED


def flags_of(define):
  values = Flags()
  define(values)
  return {name: main.describe_flag(values[name]) for name in values}


def flag_table(flags):
  rows = "".join(f"\n| `--{name}` | {about} |" for name, about in flags.items())
  return f"| Flag | Meaning |\n|---|---|{rows}"


def commands_page():
  reading = flags_of(common.define_reading)
  shared, parts = {READING: {}, SETTINGS: {}}, [INTRODUCTION]
  for name in main.COMMANDS:
    command = importlib.import_module(f"wipid_jax.cli.{name}")
    summary, usage, *more = command.__doc__.strip().split("\n\n")
    usage = re.sub(r"^(Usage: | {7})", "", usage, flags=re.MULTILINE)
    own = flags_of(command.define)
    groups = {
      READING: [flag for flag in own if flag in reading],
      SETTINGS: [flag for flag in own if flag.startswith("config.")],
    }
    links = []
    for title, flags in groups.items():
      shared[title] |= {flag: own.pop(flag) for flag in flags}
      if flags:
        anchor = title.lower().replace(" ", "-")
        links.append(f"It also takes the [{title.lower()}](#{anchor}).")
    parts += [f"## wipid {name}", summary, f"```\n{usage}\n```", *more]
    parts += [flag_table(own), *links]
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
