"""The one error that users are meant to read."""


class WipidError(ValueError):
  """Bad input. The message names the file, the cause and the way out."""


def require_at_least(lowest: int, **arguments: int | None) -> None:
  """Refuses any of these arguments that is given and too low."""
  for name, value in arguments.items():
    if value is not None and value < lowest:
      raise WipidError(f"`{name}=` is {value}. Use {lowest} or more.")
