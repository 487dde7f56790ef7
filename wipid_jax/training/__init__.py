"""Fits a model to a dataset: closed-form parts first, then the network."""
