"""The one error that users are meant to read."""


class WipidError(ValueError):
  """Bad input. The message names the file, the cause and the way out."""
