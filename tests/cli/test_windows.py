"""What differs on Windows, as far as it can be imitated."""

import types

from wipid_jax.cli import common
from wipid_jax.live.tracking.events import Decision, Presence, State
from wipid_jax.live.tracking.visit_log import VisitLog


def test_a_hint_has_the_quotes_of_its_shell(monkeypatch):
  words = [r"--workdir=C:\runs\a", "--person=Ada Lee"]
  assert common.as_typed(words[1:]) == "'--person=Ada Lee'"
  monkeypatch.setattr(common, "os", types.SimpleNamespace(name="nt"))
  assert common.as_typed(words) == r'--workdir=C:\runs\a "--person=Ada Lee"'


def test_no_visit_is_lost_while_its_file_is_locked(tmp_path, monkeypatch):
  path = tmp_path / "visits.csv"
  log, append, locked = VisitLog(path), VisitLog._append, {path}

  def refuse_if_locked(self, text):
    if self._path in locked:
      raise PermissionError
    append(self, text)

  def show(*names):
    for name in names:
      log(Decision(Presence(State.NAMED, name), None, 0, 0, 0))

  def people(file):
    return [line.split(",")[-1] for line in file.read_text().splitlines()]

  monkeypatch.setattr(VisitLog, "_append", refuse_if_locked)
  show("Ada", "Bo")
  assert people(path) == ["person"]
  locked.clear()
  show("Cy")
  assert people(path) == ["person", "Ada", "Bo"]
  locked.add(path)
  log.close()
  [beside] = tmp_path.glob("visits-*.csv")
  assert people(beside) == ["person", "Cy"]
