"""`wipid`, and `python -m wipid_jax`. Ctrl-C ends it quietly, even during imports."""

import gc
import os
import signal
import sys


def main() -> None:
  interrupted = False

  def interrupt(*_: object) -> None:
    nonlocal interrupted
    interrupted = True
    raise KeyboardInterrupt

  def ignored(unraisable: "sys.UnraisableHookArgs") -> None:
    if unraisable.exc_type is not KeyboardInterrupt:
      sys.__unraisablehook__(unraisable)
      return
    # It struck in a callback of the garbage collector, which cannot pass it on.
    print("\nwipid: interrupted.", file=sys.stderr, flush=True)
    os._exit(130)

  if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
    signal.signal(signal.SIGINT, interrupt)
  sys.unraisablehook = ignored
  # Imports make many objects that last. Searching them for garbage, as they are made
  # and again at the exit, would take a fifth of the time of `predict`.
  gc.set_threshold(200_000)
  try:
    from wipid_jax.cli.main import main as run

    status = run()
  except BaseException as error:
    # An extension module that is interrupted as it loads raises an ImportError.
    if not (interrupted or isinstance(error, KeyboardInterrupt)):
      raise
    print("\nwipid: interrupted.", file=sys.stderr)
    status = 130
  signal.signal(signal.SIGINT, signal.SIG_DFL)
  gc.freeze()
  sys.exit(status)


if __name__ == "__main__":
  main()
