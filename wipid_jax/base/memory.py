"""How the process holds memory. It must be set before JAX first computes."""

import ctypes
import importlib.util
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def tune_memory() -> None:
  """Sets the process up as the command line does. Call it before JAX first computes.

  A GPU's memory is then taken as it is needed, so that processes can share the GPU.
  On a CPU, glibc keeps the scratch memory that XLA frees after each step, since
  faulting it in again slows every step.
  """
  os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
  if platform.libc_ver()[0] == "glibc" and not _expects_accelerator():
    mallopt = ctypes.CDLL(None).mallopt
    # Only the main arena can hold such blocks. Threads that feed a device would queue.
    mallopt(_M_ARENA_MAX, 1)
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def _expects_accelerator() -> bool:
  """Asking JAX would start its threads, and then it is too late."""
  if platforms := os.environ.get("JAX_PLATFORMS"):
    return not platforms.startswith("cpu")
  return any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))
