"""Labelled recordings as a dataset, its splits and its windows. No JAX."""

from wipid_jax.data.dataset import Dataset
from wipid_jax.data.profile import CaptureProfile
from wipid_jax.data.segments import Segment, Span
from wipid_jax.data.splits import KINDS as SPLIT_KINDS
from wipid_jax.data.splits import Split, make_split
from wipid_jax.data.stretches import MAX_GAP_S, unbroken_stretches
from wipid_jax.data.windows import Windows, capture_windows, cut_windows, list_windows

__all__ = [
  "MAX_GAP_S",
  "SPLIT_KINDS",
  "CaptureProfile",
  "Dataset",
  "Segment",
  "Span",
  "Split",
  "Windows",
  "capture_windows",
  "cut_windows",
  "list_windows",
  "make_split",
  "unbroken_stretches",
]
