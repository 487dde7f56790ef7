"""Each radio's own binary format. No JAX."""
