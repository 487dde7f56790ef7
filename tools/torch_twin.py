"""The paper's network in idiomatic PyTorch: the peer of the benchmark.

Submodules carry the names of their Flax counterparts, so weights copy by name.
Features are `[B, C, T]`.
"""

import math

import numpy as np
import torch
from flax import traverse_util
from torch import nn
from torch.nn import functional as F


def conv(inputs, outputs, size, **options):
  return nn.Conv1d(inputs, outputs, size, padding=size // 2, bias=False, **options)


def conv_transpose(inputs, outputs, size):
  return nn.ConvTranspose1d(
    inputs, outputs, size, stride=2, padding=size // 2, output_padding=1, bias=False
  )


class ResidualBlock(nn.Module):
  def __init__(self, channels):
    super().__init__()
    self.conv1, self.norm1 = conv(channels, channels, 3), nn.BatchNorm1d(channels)
    self.conv2, self.norm2 = conv(channels, channels, 3), nn.BatchNorm1d(channels)

  def forward(self, x):
    return F.relu(x + self.norm2(self.conv2(F.relu(self.norm1(self.conv1(x))))))


class ChannelAttention(nn.Module):
  def __init__(self, channels):
    super().__init__()
    self.squeeze = nn.Linear(channels, channels // 16)
    self.excite = nn.Linear(channels // 16, channels)

  def forward(self, x):
    return x * torch.sigmoid(self.excite(F.relu(self.squeeze(x.mean(2)))))[..., None]


class Autoencoder(nn.Module):
  def __init__(self, channels):
    super().__init__()
    self.encode1 = conv(channels, 128, 7, stride=2)
    self.encode1_norm = nn.BatchNorm1d(128)
    self.encode2 = conv(128, 256, 5, stride=2)
    self.encode2_norm = nn.BatchNorm1d(256)
    self.block1 = ResidualBlock(256)
    self.attention = ChannelAttention(256)
    self.block2 = ResidualBlock(256)
    self.decode1 = conv_transpose(256, 128, 5)
    self.decode1_norm = nn.BatchNorm1d(128)
    self.decode2 = conv_transpose(128, channels, 7)
    self.decode2_norm = nn.BatchNorm1d(channels)

  def forward(self, x):
    y = F.relu(self.encode1_norm(self.encode1(x)))
    y = F.relu(self.encode2_norm(self.encode2(y)))
    y = self.block2(self.attention(self.block1(y)))
    y = F.relu(self.decode1_norm(self.decode1(y)))
    return F.relu(self.decode2_norm(self.decode2(y)))[..., : x.shape[2]]


class PWConv(nn.Module):
  def __init__(self, inputs, outputs):
    super().__init__()
    self.dense, self.norm = conv(inputs, outputs, 1), nn.BatchNorm1d(outputs)

  def forward(self, x):
    return self.norm(self.dense(x))


class PConv(nn.Module):
  def __init__(self, channels):
    super().__init__()
    self.quarter = channels // 4
    self.conv = conv(self.quarter, self.quarter, 3)

  def forward(self, x):
    return torch.cat([self.conv(x[:, : self.quarter]), x[:, self.quarter :]], 1)


class MixConv(nn.ModuleDict):
  def __init__(self, channels):
    group = channels // 4
    super().__init__(
      {f"k{size}": conv(group, group, size, groups=group) for size in (3, 5, 7, 9)}
    )

  def forward(self, x):
    groups = zip(self.values(), x.chunk(4, 1), strict=True)
    return torch.cat([layer(group) for layer, group in groups], 1)


class Star(nn.Module):
  def __init__(self, channels):
    super().__init__()
    self.gate = nn.Conv1d(channels, 2 * channels, 1)
    self.value = nn.Conv1d(channels, 2 * channels, 1)
    self.out = nn.Conv1d(2 * channels, channels, 1)

  def forward(self, x):
    return self.out(F.relu6(self.gate(x)) * self.value(x))


class Fusion(nn.Module):
  def __init__(self, channels):
    super().__init__()
    self.eca = conv(1, 2, math.ceil((math.log2(channels) + 1) / 2) | 1)

  def forward(self, local, global_):
    spread = torch.sqrt((local + global_).var(2, correction=0) + 1e-5)
    weights = self.eca(spread[:, None]).softmax(1)[..., None]
    return weights[:, 0] * local + weights[:, 1] * global_


class Downsample(nn.Module):
  def __init__(self, inputs, outputs):
    super().__init__()
    self.conv, self.norm = conv(inputs, outputs, 3, stride=2), nn.BatchNorm1d(outputs)

  def forward(self, x):
    return self.norm(self.conv(x))


class Stage(nn.Module):
  def __init__(self, inputs, outputs):
    super().__init__()
    self.pconv, self.mixconv = PConv(inputs), MixConv(inputs)
    self.local_norm, self.global_norm = nn.BatchNorm1d(inputs), nn.BatchNorm1d(inputs)
    self.local_star, self.global_star = Star(inputs), Star(inputs)
    self.fusion = Fusion(inputs)
    self.downsample = Downsample(inputs, outputs)

  def forward(self, x):
    local = x + self.local_star(self.local_norm(self.pconv(x)))
    global_ = x + self.global_star(self.global_norm(self.mixconv(x)))
    return self.downsample(self.fusion(local, global_))


class WiPID(nn.Module):
  """Maps `[B, A, S, T]` amplitudes to logits and the reconstruction."""

  def __init__(self, channels, num_people):
    super().__init__()
    self.autoencoder = Autoencoder(channels)
    self.pwconv = PWConv(channels, 128)
    self.stage1 = Stage(128, 192)
    self.stage2 = Stage(192, 256)
    self.stage3 = Stage(256, 384)
    self.head = nn.Linear(384, num_people)

  def forward(self, x):
    restored = self.autoencoder(x.flatten(1, 2))
    features = self.stage3(self.stage2(self.stage1(self.pwconv(restored))))
    return self.head(features.mean(2)), restored.reshape(x.shape)


def loss(outputs, x, person, reconstruction_weight):
  logits, reconstruction = outputs
  error = F.mse_loss(reconstruction, x)
  return F.cross_entropy(logits, person) + reconstruction_weight * error


_NAMES = {
  "kernel": "weight",
  "scale": "weight",
  "bias": "bias",
  "mean": "running_mean",
  "var": "running_var",
}


def from_flax(tree, twin):
  """A Flax collection, or its gradient, in the names and layouts of `twin`."""
  tensors = {}
  for (*path, leaf), value in traverse_util.flatten_dict(tree).items():
    layer = twin.get_submodule(".".join(path))
    value = np.asarray(value)
    if isinstance(layer, nn.ConvTranspose1d):
      value = value[::-1].transpose(1, 2, 0)
    elif leaf == "kernel":
      value = value.T.reshape(layer.weight.shape)
    tensors[".".join([*path, _NAMES[leaf]])] = torch.tensor(value.copy())
  return tensors


def twin_of(variables, channels):
  """The twin that holds the weights and statistics of these Flax variables."""
  twin = WiPID(channels, len(variables["params"]["head"]["bias"]))
  twin.load_state_dict(
    from_flax(variables["params"], twin) | from_flax(variables["batch_stats"], twin)
  )
  return twin
