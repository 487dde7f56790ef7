"""How the process holds memory."""

import ctypes
import importlib.util
import mmap
import os
import platform
from collections.abc import Iterator

import numpy as np

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_BLOCK_BYTES = 1 << 24


def tune_memory(*, training: bool = True) -> None:
  """Sets the process up as the command line does. Call it before JAX first computes.

  A GPU's memory is then taken as it is needed, so that processes can share the GPU.
  On a CPU, glibc keeps the scratch memory that XLA frees after each step, since
  faulting it in again slows every step.

  Args:
    training: Whether to turn off JAX's asynchronous dispatch on a CPU. With that, glibc
      often fails to reuse a step's memory. Without it, evaluation is a little slower.
  """
  os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
  if platform.libc_ver()[0] == "glibc" and not _expects_accelerator():
    mallopt = ctypes.CDLL(None).mallopt
    # Only the main arena can hold such blocks. Threads that feed a device would queue.
    mallopt(_M_ARENA_MAX, 1)
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    if training:
      import jax

      jax.config.update("jax_cpu_enable_async_dispatch", False)


def _expects_accelerator() -> bool:
  """Asking JAX would start its threads, and then it is too late."""
  if platforms := os.environ.get("JAX_PLATFORMS"):
    return not platforms.startswith("cpu")
  return any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))


def read_in_blocks(array: np.ndarray) -> Iterator[np.ndarray]:
  """Some rows at a time, so that a mapped file of any size takes little memory."""
  rows = _BLOCK_BYTES // max(array[:1].nbytes, 1) + 1
  for first in range(0, len(array), rows):
    yield array[first : first + rows]
    release_pages(array)


def release_pages(array: np.ndarray) -> None:
  """Hands back what was read of a mapped file, which counts as memory in use."""
  base: object = array.base
  is_read_only = getattr(array, "mode", "") == "r"
  if isinstance(base, mmap.mmap) and is_read_only and os.name == "posix":
    base.madvise(mmap.MADV_DONTNEED)
