"""Labelled files to a dataset. No JAX."""
