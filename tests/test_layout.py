"""Imports run one way, and the library names arguments where commands have flags."""

import ast
import graphlib
import re

import pytest

from tests.runs import ROOT, finish, python
from wipid_jax.base.wording import as_flags

# A package imports only those before it.
ORDER = [
  "batch",
  "base",
  "config",
  "capture",
  "data",
  "ingest",
  "models",
  "training",
  "inference",
  "identity",
  "runs",
  "evaluation",
  "live",
  "cli",
]
NEVER_IMPORTS = {"models": {"capture", "data", "ingest"}}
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


def test_every_package_has_its_place():
  assert {package(module) for module in MODULES} == {*ORDER, "", "__main__"}


@pytest.mark.parametrize("name", ORDER)
def test_a_package_imports_only_those_before_it(name):
  used = {package(other) for m in MODULES if package(m) == name for other in imports(m)}
  allowed = set(ORDER[: ORDER.index(name) + 1]) - NEVER_IMPORTS.get(name, set())
  assert used <= allowed


@pytest.mark.parametrize(
  ("statement", "module"),
  [
    ("from wipid_jax.models import Stage", "models.wipid.blocks"),
    ("from wipid_jax import WiPID, train_step", "training.step"),
  ],
)
def test_the_network_and_the_step_load_no_reader_and_no_gallery(statement, module):
  [(_, loaded, _)] = finish(
    python("-c", f"import sys; {statement}; print(*sys.modules)")
  )
  assert f"wipid_jax.{module}" in loaded
  assert not re.findall(
    r"wipid_jax\.(?:capture|data|inference|identity|runs)\S*", loaded
  )


def test_the_library_names_no_flag_outside_a_whole_command():
  texts = [
    node.value
    for module in MODULES
    if package(module) not in ("cli", "live") and module != "wipid_jax.base.wording"
    for node in nodes(module, ast.Constant)
    if isinstance(node.value, str)
  ]
  assert [
    t for t in texts if re.search(r"(?<!-)--[a-z]", t) and "`wipid " not in t
  ] == []


def test_arguments_become_flags():
  message = "`seed=` or `split='none'`, `complex=True`, `dataset=` and `csi`"
  assert as_flags(message) == "--seed or --split=none, --complex, --data and `csi`"
