"""Loads `ml_collections` config files, named or the user's own."""

import dataclasses
import runpy
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from wipid_jax.config import Config
from wipid_jax.errors import WipidError
from wipid_jax.storage import PathLike


def base_config(config: Config | None = None) -> ConfigDict:
  """Every setting, by default at the paper's value, for a config file to start from."""
  return ConfigDict(dataclasses.asdict(config or Config())).lock()


def named_configs() -> dict[str, Path]:
  """The files of the recipes that ship with the package."""
  folder = Path(str(resources.files("wipid_jax.configs")))
  return {path.stem: path for path in sorted(folder.glob("[!_]*.py"))}


def load_config(
  name: PathLike = "default", settings: Mapping[str, Any] | None = None
) -> Config:
  """A named recipe, or the one that a file's `get_config()` returns.

  Args:
    name: Such as "paper", or the path of a Python file, which is run.
    settings: Changes to it, as in `{"train.epochs": 5}`.
  """
  named = named_configs()
  path = named.get(str(name), Path(name))
  if not path.is_file():
    raise WipidError(
      f"There is no config {name}. Give a file, or one of {', '.join(named)}."
    )
  try:
    sections = ConfigDict(runpy.run_path(str(path))["get_config"]())
    config = Config().updated(
      {
        f"{section}.{key}": value
        for section, values in sections.items()
        for key, value in values.items()
      }
    )
  except Exception as error:  # The file is the user's own code, and may raise anything.
    raise WipidError(
      f"The config {path} does not load ({type(error).__name__}: {error}). It needs "
      "a function get_config() that returns a ConfigDict of known settings."
    ) from error
  return config.updated(settings or {})
