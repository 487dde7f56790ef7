"""Bytes of one radio to packets. Nothing here imports JAX."""

from wipid_jax.capture.clock import packet_rate
from wipid_jax.capture.decoder import Decoder, NotACapture, ReadOptions
from wipid_jax.capture.detection import AutoDecoder
from wipid_jax.capture.packets import Capture, Skipped, Tally, concatenate
from wipid_jax.capture.radios import intel
from wipid_jax.capture.radios.intel.decoding import IntelDecoder
from wipid_jax.capture.reading import CaptureFile, read_capture, stream_capture
