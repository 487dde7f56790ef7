"""The flags of every command that reads captures."""

from absl import flags

from wipid_jax.capture import ReadOptions


def define(values: flags.FlagValues) -> None:
  """Adds `--chip`, `--key`, `--axes` and `--sender`."""
  for name, about in {
    "chip": "The chip of a Nexmon capture: 4339, 43455c0, 4358 or 4366c0.",
    "key": "The variable to read from a .mat or .npz file that has several.",
    "axes": "An array's axes in order, such as AST: T time, A antennas, "
    "S subcarriers, X transmit streams. 3S,T is 3 antennas' subcarriers by time.",
    "sender": "Keep one transmitter of a Nexmon or ESP32 capture, by MAC address.",
  }.items():
    flags.DEFINE_string(name, None, about, flag_values=values)


def options(values: flags.FlagValues) -> ReadOptions:
  return ReadOptions(values.chip, values.key, values.axes, values.sender)
