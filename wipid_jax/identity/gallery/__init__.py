"""The people who can be named, as a value and as a file. No JAX."""
