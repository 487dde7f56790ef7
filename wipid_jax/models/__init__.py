"""Linen modules, the input transform and the classical models. No I/O."""

from wipid_jax.models.autoencoder import Autoencoder, ChannelAttention, ResidualBlock
from wipid_jax.models.blocks import (
  Downsample,
  Fusion,
  MixConv,
  PConv,
  PWConv,
  Stage,
  Star,
)
from wipid_jax.models.outputs import Outputs
from wipid_jax.models.recogniser import Recogniser, Variables
from wipid_jax.models.wipid import WiPID

__all__ = [
  "Autoencoder",
  "ChannelAttention",
  "Downsample",
  "Fusion",
  "MixConv",
  "Outputs",
  "PConv",
  "PWConv",
  "Recogniser",
  "ResidualBlock",
  "Stage",
  "Star",
  "Variables",
  "WiPID",
]
