"""From a dataset to a finished run: feeding, fitting, calibration, the run folder."""
