"""`python -m wipid_jax` is `wipid`."""

from wipid_jax.cli.main import main

main()
