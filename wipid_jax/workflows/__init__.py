"""Whole jobs: training with its calibration, and the demo."""
