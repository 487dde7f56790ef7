"""Tell who is in a room from WiFi channel state information.

Names load on first use, so reading captures never imports JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
  from wipid_jax.capture import Capture as Capture
  from wipid_jax.capture import read_capture as read_capture
  from wipid_jax.errors import WipidError as WipidError

_HOMES = {
  "Capture": "capture",
  "read_capture": "capture",
  "WipidError": "errors",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
  if name not in _HOMES:
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
  return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
  return __all__
