"""A finished run as an `Identifier`; galleries, thresholds and answers."""
