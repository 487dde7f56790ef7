"""Logs and tables of text: first what their columns are, then their rows."""
