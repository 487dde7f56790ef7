"""Tunes glibc's malloc for XLA, which allocates a step's scratch memory anew."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
  """Reuses large blocks. Faulting them in afresh costs a CPU a sixth of each step.

  Call it before threads start: only the main arena can hold blocks of that size.
  """
  if platform.libc_ver()[0] == "glibc":
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_ARENA_MAX, 1)
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
