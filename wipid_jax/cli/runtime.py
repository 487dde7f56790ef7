"""Sets up JAX for a command. The library itself changes no setting."""

import contextlib
import ipaddress
import os
import shutil
import signal
import socket
import sys
from typing import Any

import platformdirs

from wipid_jax.base.errors import WipidError
from wipid_jax.base.memory import tune_memory
from wipid_jax.cli.flags import Flags

_HOW_TO_JOIN = "Give --coordinator=HOST:PORT, --processes and --process_id together."


def define(values: Flags) -> None:
  """Adds the flags that join several hosts."""
  about = "To use several hosts, the HOST:PORT of process 0. On Slurm and Cloud TPU,"
  about += " give auto, which listens on all of that host's interfaces."
  values.add_text("coordinator", about)
  values.add_integer("processes", "How many processes take part.", None, 1)
  values.add_integer("process_id", "The number of this process, from 0.", None, 0)


def start(
  values: Flags | None = None, *, on_cpu: bool = False, training: bool = True
) -> None:
  """Keeps compiled programs between commands, and joins other hosts if asked to.

  Args:
    values: With the flags of `define`, if the command has them.
    on_cpu: Whether to leave any accelerator alone. A TPU serves only one process.
    training: As `tune_memory` takes it.
  """
  tune_memory(training=training)
  import jax

  if on_cpu:
    jax.config.update("jax_platforms", "cpu")
  if values is not None and "coordinator" in values:
    if not jax.distributed.is_initialized():
      _join(values.coordinator, values.processes, values.process_id)
    _name_devices()
  is_caching = jax.config.values["jax_enable_compilation_cache"]
  if is_caching and jax.config.values["jax_compilation_cache_dir"] is None:
    _keep_compiled_programs()


def _name_devices() -> None:
  import jax

  own, hosts = jax.local_devices(), jax.process_count()
  line = f"Devices: {len(own)} x {own[0].device_kind}"
  print(line + f", on each of {hosts} hosts" * (hosts > 1), file=sys.stderr)
  is_by_choice = jax.config.values["jax_platforms"]
  if own[0].platform == "cpu" and shutil.which("nvidia-smi") and not is_by_choice:
    advice = "To use it, run this in the checkout: pip install '.[cuda]'"
    print(f"Warning: JAX does not see the NVIDIA card. {advice}", file=sys.stderr)


def _keep_compiled_programs() -> None:
  import jax

  cache = platformdirs.user_cache_path("wipid_jax") / "compiled"
  # On a GPU, a cache that cannot be written is fatal. A cluster's home may be so.
  with contextlib.suppress(OSError):
    cache.mkdir(parents=True, exist_ok=True)
    cache.chmod(0o700)  # An export's compiled program holds the model's weights.
    jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def _join(address: str | None, processes: int | None, process_id: int | None) -> None:
  import jax

  if (address, processes, process_id) == (None, None, None):
    return
  options: dict[str, Any] = {"num_processes": processes, "process_id": process_id}
  if address != "auto":
    _check(address, processes, process_id)
    assert address
    options |= {
      "coordinator_address": address,
      "coordinator_bind_address": bind_address(address),
      "cluster_detection_method": "deactivate",
    }
  # Only process 0 writes the cache. Where hosts differ in what they find, they hang.
  jax.config.update("jax_enable_compilation_cache", False)
  on_termination = signal.getsignal(signal.SIGTERM)
  try:
    jax.distributed.initialize(**options)
  except (ValueError, TypeError, RuntimeError) as error:
    raise WipidError(f"Cannot join the other hosts ({error}). {_HOW_TO_JOIN}") from None
  signal.signal(signal.SIGTERM, on_termination)  # JAX has put in one that ignores it.
  _connect()


def bind_address(address: str) -> str:
  """Where the coordinator listens: at `address`, if other hosts can reach it there.

  Debian gives a host's own name the address 127.0.1.1, while other hosts know it by
  another. Such a name stands for all of the host's interfaces.
  """
  host, _, port = address.rpartition(":")
  with contextlib.suppress(OSError, UnicodeError):
    found = socket.gethostbyname(host)
    is_name = host != found and not host.lower().startswith("localhost")
    if is_name and ipaddress.ip_address(found).is_loopback:
      return f"[::]:{port}"
  return address


def _connect() -> None:
  """Gloo announces its first exchange on standard output, where only results belong."""
  from wipid_jax.base import devices

  results = os.dup(1)
  os.dup2(2, 1)
  try:
    devices.wait_for_all()
  finally:
    os.dup2(results, 1)
    os.close(results)


def _check(address: str | None, processes: int | None, process_id: int | None) -> None:
  """JAX would wait minutes for a coordinator that cannot be, and then abort."""
  if address is None or processes is None or process_id is None:
    raise WipidError(f"A flag for joining the other hosts is missing. {_HOW_TO_JOIN}")
  host, _, port = address.rpartition(":")
  if not (host and port.isdecimal() and 0 < int(port) < 65536):
    raise WipidError(f"--coordinator is {address}. Use HOST:PORT, or auto.")
  if process_id >= processes:
    raise WipidError(f"--process_id is {process_id}. Use 0 to {processes - 1}.")
