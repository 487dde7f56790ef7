"""Imports run one way, and the library names arguments where commands have flags."""

import ast
import graphlib
import re

import pytest

from tests.runs import ROOT
from wipid_jax.wording import as_flags

MAY_IMPORT = {
  "capture": set(),
  "data": {"capture"},
  "ingest": {"capture", "data"},
  "models": {"data"},
  "identity": {"capture", "data", "models"},
  "training": {"data", "models", "identity"},
  "evaluation": {"data", "models", "identity", "training"},
  "live": {"capture", "data", "identity"},
}
MODULES = {
  ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
  for path in (ROOT / "wipid_jax").rglob("*.py")
}


def nodes(module, kind):
  tree = ast.parse(MODULES[module].read_text())
  return [node for node in ast.walk(tree) if isinstance(node, kind)]


def imports(module):
  return {
    name if (name := f"{node.module}.{alias.name}") in MODULES else node.module
    for node in nodes(module, ast.ImportFrom)
    for alias in node.names
  } & MODULES.keys()


def package(module):
  return f"{module}.".split(".")[1]


def test_there_is_no_cycle():
  order = graphlib.TopologicalSorter({name: imports(name) for name in MODULES})
  assert len(list(order.static_order())) == len(MODULES)


@pytest.mark.parametrize("name", MAY_IMPORT)
def test_a_package_imports_only_those_before_it(name):
  used = {package(other) for m in MODULES if package(m) == name for other in imports(m)}
  assert used & {*MAY_IMPORT, "cli"} <= {name, *MAY_IMPORT[name]}


def test_the_library_names_no_flag_outside_a_whole_command():
  texts = [
    node.value
    for module in MODULES
    if package(module) not in ("cli", "live", "wording")
    for node in nodes(module, ast.Constant)
    if isinstance(node.value, str)
  ]
  assert [
    t for t in texts if re.search(r"(?<!-)--[a-z]", t) and "`wipid " not in t
  ] == []


def test_arguments_become_flags():
  message = "`seed=` or `split='none'`, `complex=True`, `dataset=` and `csi`"
  assert as_flags(message) == "--seed or --split=none, --complex, --data and `csi`"
