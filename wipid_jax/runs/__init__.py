"""The run folder: its files, and the formats of earlier releases."""
