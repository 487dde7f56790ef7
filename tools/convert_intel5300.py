"""Turns Intel 5300 logs into a dataset; the same as `wipid convert`.

Usage: python tools/convert_intel5300.py SRC --out=DATA [--window=500]
"""

import sys

from wipid_jax.cli import main

if __name__ == "__main__":
  sys.exit(main.run(["convert", *sys.argv[1:]]))
