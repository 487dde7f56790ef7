"""Loads `ml_collections` config files, named or the user's own."""

import ast
import re
import sys
from collections.abc import Mapping
from importlib import resources
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from ml_collections import ConfigDict

from wipid_jax.base.errors import WipidError
from wipid_jax.base.storage import PathLike, as_path
from wipid_jax.config.resolving import resolve
from wipid_jax.config.settings import Config


class _Section(ConfigDict):
  """It remembers which of its settings a config file has left alone."""

  def __init__(self, values: Mapping[str, Any]) -> None:
    object.__setattr__(self, "untouched", set())
    # A front end may be a name or a function. `Config` checks every type.
    super().__init__(values, type_safe=False)
    self.untouched.update(values)

  def __setitem__(self, key: str, value: Any) -> None:
    super().__setitem__(key, value)
    self.untouched.discard(key)


def base_config(suggested: Mapping[str, Any] | None = None) -> ConfigDict:
  """Every setting, for a config file to start from. What it then sets is obeyed.

  Args:
    suggested: Values in place of the paper's, which may give way to other settings.
  """
  config = ConfigDict()
  for name, values in Config().updated(suggested or {}).sections().items():
    config[name] = _Section(values)
  return config.lock()


def named_configs() -> dict[str, Path]:
  """The files of the recipes that ship with the package."""
  folder = Path(str(resources.files("wipid_jax.configs")))
  return {path.stem: path for path in sorted(folder.glob("[!_]*.py"))}


def _module(path: Path) -> ModuleType:
  """It stays imported, since the functions in it may be called later."""
  loader = SourceFileLoader(f"wipid_config_{path.stem}", str(path))
  module = sys.modules[loader.name] = ModuleType(loader.name)
  module.__file__ = str(path)
  exec(loader.source_to_code(path.read_bytes(), str(path)), vars(module))
  return module


def load_config(
  name: PathLike = "default", settings: Mapping[str, Any] | None = None
) -> Config:
  """A named recipe, or the one that a file's `get_config()` returns.

  Args:
    name: Such as "paper", or the path of a Python file, which is run.
    settings: Changes to it, as in `{"train.epochs": 5}`.

  Returns:
    Every setting, checked and frozen.
  """
  named = named_configs()
  path = named.get(str(name), as_path(name))
  if not path.is_file():
    raise WipidError(
      f"There is no config {name}. Give a file, or one of {', '.join(named)}."
    )
  try:
    sections = _module(path).get_config()
    values = {
      f"{section}.{key}": value
      for section, each in sections.items()
      for key, value in each.items()
    }
    config = (
      Config()
      .updated(values)
      .suggesting(
        f"{section}.{key}"
        for section, each in sections.items()
        for key in getattr(each, "untouched", ())
      )
    )
  except Exception as error:  # The file is the user's own code, and may raise anything.
    raise WipidError(
      f"The config {path} does not load ({type(error).__name__}: {error}). It needs "
      "a function get_config() that returns a ConfigDict of known settings."
    ) from error
  return config.updated(settings or {})


def as_config(config: Config | PathLike) -> Config:
  """From itself, a recipe's name or a config file."""
  return config if isinstance(config, Config) else load_config(config)


def parse_setting(key: str, text: str) -> Any:
  """A setting's value as it is typed. `Config` refuses what it cannot use."""
  if key == "train.freeze":
    return tuple(re.findall(r"[\w/.-]+", text))
  if text.lower() in ("true", "false"):
    return text.lower() == "true"
  try:
    value = ast.literal_eval(text)
  except (ValueError, SyntaxError):
    return text
  return (value,) if key.endswith("widths") and isinstance(value, int) else value


def load_recipe(text: str) -> Config:
  """A name or a file with any changes after it, as in "small:train.epochs=5"."""
  name, *changes = re.split(r":(?=(?:config\.)?\w+\.\w+=)", text)
  pairs = (change.removeprefix("config.").split("=", 1) for change in changes)
  return load_config(name, {key: parse_setting(key, value) for key, value in pairs})


def describe_recipe(config: Config, people: int) -> str:
  """The nearest named recipe, with its changes, as `load_recipe` takes it."""
  own = config.flat()

  def list_changes(name: str) -> list[str]:
    theirs = resolve(load_config(name), people).flat()
    return [
      f"{key}={value['own'] if isinstance(value, dict) else value}"
      for key, value in own.items()
      if value != theirs[key]
    ]

  described = [[name, *list_changes(name)] for name in named_configs()]
  return ":".join(sorted(described, key=len)[0])
