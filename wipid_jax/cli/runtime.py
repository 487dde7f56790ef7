"""Sets up JAX for a command. The library itself changes no setting."""

import platformdirs
from absl import flags

from wipid_jax.errors import WipidError


def define(values: flags.FlagValues) -> None:
  """Adds the flags that join several hosts."""
  own = {"flag_values": values}
  flags.DEFINE_string(
    "coordinator",
    None,
    "To use several hosts: HOST:PORT of process 0, or auto on Slurm and Cloud TPU.",
    **own,
  )
  flags.DEFINE_integer("processes", None, "How many processes take part.", 1, **own)
  flags.DEFINE_integer("process_id", None, "This one's number, from 0.", 0, **own)


def start(values: flags.FlagValues | None = None) -> None:
  """Keeps compiled programs between commands, and joins other hosts if asked to."""
  import jax

  if jax.config.jax_compilation_cache_dir is None:
    cache = platformdirs.user_cache_path("wipid_jax") / "compiled"
    jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
  if values is not None and (values.coordinator or values.processes):
    address = None if values.coordinator == "auto" else values.coordinator
    try:
      jax.distributed.initialize(
        address, values.processes, values.process_id, coordinator_bind_address=address
      )
    except (ValueError, TypeError) as error:
      raise WipidError(
        f"Cannot join the other hosts ({error}). "
        "Give --coordinator, --processes and --process_id."
      ) from None
