"""The one error that users are meant to read."""


class WipidError(ValueError):
  """Bad input. The message names the file, the cause and the way out."""


def require_at_least(lowest: int, **arguments: int | None) -> None:
  """Refuses any of these arguments that is given and too low."""
  for name, value in arguments.items():
    if value is not None and value < lowest:
      raise WipidError(f"`{name}=` is {value}. Use {lowest} or more.")


def is_out_of_memory(error: BaseException) -> bool:
  """On the host or on a device. Neither is the fault of a file that was being read."""
  return isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error)
