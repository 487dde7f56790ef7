"""Figures as tables of text, for the terminal, the report and papers alike."""

import dataclasses
import functools
import html
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import lazy_loader

from wipid_jax.base.wording import as_csv, printable

# Importing it would take a tenth of the time of a gallery's command.
tabulate = lazy_loader.load("tabulate")

_MARKDOWN = re.compile(r"[\\`*_<>|[\]&~]")
_MORE_FOR_LATEX = {"|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_LATEX_ROWS = 20
Interval = tuple[float, float]
Cell = str | int | float | Interval | None


class Signed(float):
  """A difference."""


@dataclasses.dataclass(frozen=True)
class Table:
  """A cell is text, a count, a share, an interval, or None for no figure."""

  name: str
  title: str
  header: Sequence[str]
  rows: Sequence[Sequence[Cell]]

  def cells(self) -> list[list[str]]:
    """The header and then the rows, as they are shown."""
    return [[_shown(cell) for cell in row] for row in (self.header, *self.rows)]

  def _format(self, form: str, escape: Callable[[str], str] = str) -> str:
    header, *rows = ([escape(printable(c)) for c in row] for row in self.cells())
    return tabulate.tabulate(rows, header, form, disable_numparse=True)

  def as_text(self) -> str:
    rows = [map(printable, row) for row in self.cells()]
    text = tabulate.tabulate(rows, tablefmt="plain", disable_numparse=True)
    return f"{self.title}\n{textwrap.indent(text, '  ')}"

  def as_html(self) -> str:
    caption = f"<table><caption>{html.escape(self.title)}</caption>"
    return self._format("html").replace("<table>", caption, 1)

  def as_markdown(self) -> str:
    return self._format("github", functools.partial(_MARKDOWN.sub, r"\\\g<0>")) + "\n"

  def as_latex(self) -> str:
    """One that could outgrow a page is a `longtable`, which needs that package."""
    cells = [list(map(printable, row)) for row in self.cells()]
    escapes = str.maketrans(tabulate.LATEX_ESCAPE_RULES | _MORE_FOR_LATEX)
    columns = list(map(_latex_column, zip(*cells, strict=True)))
    starts = ["" if column == "l" else r"\raggedright " for column in columns]
    header, *rows = (
      " & ".join(s + c.translate(escapes) for s, c in zip(starts, row, strict=True))
      + r" \tabularnewline"
      for row in cells
    )
    kind = "longtable" if len(rows) > _LATEX_ROWS else "tabular"
    begin = rf"{{\small\tabcolsep=3pt\noindent\begin{{{kind}}}{{{''.join(columns)}}}"
    rule = r"\hline\endhead" if kind == "longtable" else r"\hline"
    end = rf"\hline\end{{{kind}}}}}"
    return "\n".join([begin + r"\hline", header, rule, *rows, end, ""])

  def as_csv(self) -> str:
    """With numbers in full, and each interval as two columns."""
    wide = [name.startswith("95%") for name in self.header]
    header, figure = [], ""
    for name, is_wide in zip(self.header, wide, strict=True):
      figure = figure if is_wide else name
      whose = " for other people" if name.endswith("other people") else ""
      ends = [f"{figure}, {end}{whose}" for end in ("low", "high")]
      header += ends if is_wide else [name]
    rows = (
      [
        value
        for cell, is_wide in zip(row, wide, strict=True)
        for value in (cell if isinstance(cell, tuple) else [cell] * (1 + is_wide))
      ]
      for row in self.rows
    )
    return as_csv([header, *rows])


def _shown(cell: Cell) -> str:
  if isinstance(cell, tuple):
    return " to ".join(map(_shown, cell))
  if isinstance(cell, float):
    return f"{cell:+.3f}" if isinstance(cell, Signed) else f"{cell:.3f}"
  return "-" if cell is None else str(cell)


def _latex_column(cells: Sequence[str]) -> str:
  """Long text wraps into about three lines. An interval and a word stay whole."""
  word = max(map(len, " ".join(cells).split()), default=0)
  longest = max(map(len, cells))
  width = max(6.6, 0.55 * word, min(0.2 * longest, 12))
  return f"p{{{width:.1f}em}}" if longest > 10 else "l"


def signed_lead(lead: float | None, *intervals: Interval | None) -> list[Cell]:
  signed = (each and (Signed(each[0]), Signed(each[1])) for each in intervals)
  return [None if lead is None else Signed(lead), *signed]


class Findings(NamedTuple):
  """What a result says in short: a few paragraphs, its tables, and any notes."""

  paragraphs: Sequence[str]
  tables: Sequence[Table]
  notes: Sequence[str] = ()

  def as_text(self) -> str:
    tables = [table.as_text() for table in self.tables if table.rows]
    notes = "\n".join(printable(f"Note: {note}") for note in self.notes)
    return "\n\n".join(filter(None, [*self.paragraphs, *tables, notes]))

  def as_html(self) -> str:
    above = [f"<p>{html.escape(text)}</p>" for text in self.paragraphs if text]
    below = [f"<p><small>{html.escape(text)}</small></p>" for text in self.notes]
    return "".join([*above, *(t.as_html() for t in self.tables if t.rows), *below])


class Shown:
  """Shows its `findings` as text, and in a notebook as tables."""

  findings: Any

  def __repr__(self) -> str:
    return self.findings.as_text()

  def _repr_html_(self) -> str:
    return self.findings.as_html()
