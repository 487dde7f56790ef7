"""Derives the constants of the rule for "unknown", and shows what each earns.

    python -m tools.rule --data=PUBLIC --workdir=DIR [--jobs=2]

It takes the trials of `tools.strangers`, whose runs it shares, and those of
`tools.half_minute`. Each data set counts equally. The two constants that only scale
the limit are as lenient as `TARGET` and `WORST_ROW` allow. Each of the others is the
candidate that then names most own people.
"""

import collections
import dataclasses
import functools

import numpy as np
from scipy import optimize

from tools import experiments, half_minute, strangers, trials
from wipid_jax.cli import runtime
from wipid_jax.config import DEFAULT_FALSE_ACCEPT_RATE
from wipid_jax.identity.matching import Matcher
from wipid_jax.identity.rule import Rule

# Of strangers, on average. It is below the default rate, since corrections add to it.
TARGET = 0.03
WORST_ROW = 0.09  # Of strangers' windows, in any row of `tools.strangers`.
CANDIDATES = {
  "window_noise": (0.0, 0.2, 0.4, 0.6, 0.8),
  "gain_from_people": (0.0, 0.2, 0.4, 0.5, 0.6),
  "directions_per_root": (1.0, 1.5, 2.0, 2.5),
}
# Recordings that the published half-minute figures leave out.
FURTHER_SETS = {
  "days5": "days5/*/2024-11-30/*.dat",
  "still5 lying": "still5/*/meeting-room/lying.dat",
  "moves5 jumping": "moves5/*/bedroom/jump_*.dat",
  "moves5 squatting": "moves5/*/meeting-room/squat_*.dat",
}


class Evidence:
  """Trials, judged under any constants."""

  def __init__(self, found, capped_rows):
    self.trials, self.capped_rows = found, capped_rows
    self.sources = tuple(sorted({trial.source for trial in found}))

  @functools.cache  # noqa: B019, since one instance lasts as long as the tool.
  def rows(self, rule):
    """By source, whether it has a run, row and unit: own and strangers' reaches."""
    rows = collections.defaultdict(list)
    for trial in self.trials:
      matcher = Matcher(
        trial.gallery, dataclasses.replace(trial.calibration, rule=rule)
      )
      for whole in (False, True):
        key = trial.source, trial.gallery.needs_run, trial.row, whole
        rows[key].append(trials.find_reaches(matcher, trial.visits, whole=whole))
    return {
      key: trials.Reaches(*map(np.concatenate, zip(*found, strict=True)))
      for key, found in rows.items()
    }

  def shares(self, rule, sources, needs_run, factor=1.0):
    """Own people and strangers named, were the limit `factor` times as high, `[2]`."""
    by_source = collections.defaultdict(list)
    for (source, has_run, *_), row in self.rows(rule).items():
      if source in sources and has_run == needs_run:
        by_source[source].append(
          [np.mean(row.own < factor), np.mean(row.strangers < factor)]
        )
    means = [np.mean(rows, axis=0) for rows in by_source.values()]
    return np.mean(means, axis=0) if means else np.full(2, np.nan)

  def factor_for(self, rule, sources, needs_run):
    """By how much the limit may be raised."""
    highest = [self.factor_at(rule, sources, needs_run, TARGET)]
    for (source, has_run, name, whole), row in self.rows(rule).items():
      is_capped = name in self.capped_rows and not whole
      if is_capped and source in sources and has_run == needs_run:
        highest.append(np.quantile(row.strangers, WORST_ROW, method="lower"))
    return min(highest)

  def factor_at(self, rule, sources, needs_run, rate):
    """By how much to raise the limit, so that `rate` of the strangers get a name."""

    def excess(factor):
      return self.shares(rule, sources, needs_run, factor)[1] - rate

    return optimize.bisect(excess, 0.01, 100, rtol=1e-3)

  def named_at_target(self, rule, sources):
    """The share of own people, with a run and without, `[2]`."""
    return np.array(
      [
        self.shares(rule, sources, run, self.factor_for(rule, sources, run))[0]
        for run in (True, False)
      ]
    )

  def derive(self, sources):
    rule = Rule()
    for name, candidates in CANDIDATES.items():
      rule = max(
        (dataclasses.replace(rule, **{name: value}) for value in candidates),
        key=lambda rule: self.named_at_target(rule, sources).mean(),
      )
    with_run, without = (self.factor_for(rule, sources, run) for run in (True, False))
    rates = np.array([0.2, 0.4, 1, 2, 4]) * DEFAULT_FALSE_ACCEPT_RATE
    factors = [
      [self.factor_at(rule, sources, run, r) for run in (True, False)] for r in rates
    ]
    slopes, _ = np.polyfit(np.log(rates), np.log(factors), 1)
    return dataclasses.replace(
      rule,
      limit=rule.limit * with_run,
      power_of_rate=slopes.mean(),
      separation_per_direction=rule.separation_per_direction
      * (with_run / without) ** 2,
    )


def _constants(evidence):
  """As shipped, as derived from all sets, and from all but each in turn."""
  everything = evidence.sources
  choices = {"Shipped": (Rule(), everything)}
  choices["All sets"] = evidence.derive(everything), everything
  for source in everything:
    others = tuple(each for each in everything if each != source)
    choices[f"Without {source}"] = evidence.derive(others), (source,)
  lines = []
  for label, (rule, tested) in choices.items():
    shares = (evidence.shares(rule, tested, run) for run in (True, False))
    named = [
      "" if np.isnan(own) else f"{own:.2f}; {other:.1%}" for own, other in shares
    ]
    lines.append([label, *(f"{value:.3g}" for value in vars(rule).values()), *named])
  tests = ["With a run: own; strangers", "Without a run: own; strangers"]
  return experiments.table(["Chosen on", *vars(Rule()), *tests], lines)


def _earnings(evidence):
  lines = []
  for name, candidates in CANDIDATES.items():
    for value in candidates:
      rule = dataclasses.replace(Rule(), **{name: value})
      named = evidence.named_at_target(rule, evidence.sources)
      lines.append([name, f"{value:g}", *(f"{share:.3f}" for share in named)])
  header = ["Constant", "Value", "Own people named, with a run", "Without a run"]
  return experiments.table(header, lines)


def main():
  runtime.start()
  public = experiments.DATA.value
  trained, alone = strangers.all_trials(public, experiments.WORKDIR.value)
  capped_rows = {trial.row for trial in trained}
  for name, pattern in (half_minute.SETS | FURTHER_SETS).items():
    recordings = half_minute.load(public, name, pattern)
    for seconds in (10, 30, 90):
      alone += half_minute.make_trials(recordings, seconds)
  evidence = Evidence(trained + alone, capped_rows)
  experiments.publish("rule.md", f"{_constants(evidence)}\n\n{_earnings(evidence)}")


if __name__ == "__main__":
  experiments.run_tool(main)
