"""Protocols that score a finished run, and its report."""
