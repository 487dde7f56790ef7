"""An evaluation's figures in words, for the terminal and the report alike."""

from typing import NamedTuple

from wipid_jax.evaluation.evaluate import Evaluation
from wipid_jax.metrics import Interval
from wipid_jax.wording import counted, printable

_CLOSED_SET = {
  "accuracy": "Accuracy",
  "precision": "Precision (macro)",
  "recall": "Recall (macro)",
  "f1": "F1 (macro)",
  "baseline_accuracy": "Linear baseline",
  "chance": "Chance",
}
REIDENTIFICATION = {"rank1": "Rank-1", "rank5": "Rank-5", "map": "mAP"}
OPEN_SET = {
  "gallery_rank1": "Nearest is right",
  "equal_error_rate": "Equal error rate",
  "named_at_1_percent": "Named at 1% false accepts",
  "named_at_5_percent": "Named at 5% false accepts",
  "named_at_threshold": "Named at the threshold",
  "false_accept_rate": "False accepts at the threshold",
}


class Line(NamedTuple):
  label: str
  value: str
  interval: str


def span(interval: Interval | None) -> str:
  return f"{interval[0]:.3f} to {interval[1]:.3f}" if interval else ""


def headline(evaluation: Evaluation) -> str:
  windows = counted(len(evaluation.windows), "window")
  recordings = counted(evaluation.recordings, "recording")
  return f"Split: {evaluation.split}, {windows} of {recordings}"


def sections(evaluation: Evaluation) -> dict[str, list[Line]]:
  """The lines under each heading that has any."""
  figures = evaluation.to_json()
  intervals = figures["intervals"] or {}
  headings = {
    "Naming the people trained on": _CLOSED_SET,
    "Re-identification": REIDENTIFICATION,
    "Gallery and strangers, one window at a time": OPEN_SET,
  }
  found = {
    heading: [
      Line(label, f"{figures[key]:.3f}", span(intervals.get(key)))
      for key, label in labels.items()
      if figures.get(key) is not None
    ]
    for heading, labels in headings.items()
  }
  return {heading: lines for heading, lines in found.items() if lines}


def as_text(evaluation: Evaluation) -> str:
  lines = [headline(evaluation), evaluation.shows]
  for heading, section in sections(evaluation).items():
    lines += ["", heading]
    for label, value, interval in section:
      lines.append(f"  {label:<32}{value}" + (interval and f"  (95%: {interval})"))
  notes = [f"Note: {printable(note)}" for note in evaluation.notes]
  return "\n".join(lines + ([""] if notes else []) + notes)
