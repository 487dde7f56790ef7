"""The paper's network in float64 NumPy, written from its description.

A block takes its parameters and statistics as one tree `p`, and features `[B, T, C]`.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special


def relu(x):
  return np.maximum(x, 0)


def patches(x, size):
  """`[B, T, C, size]`, padded with zeros."""
  padded = np.pad(x, [(0, 0), (size // 2, size // 2), (0, 0)])
  return sliding_window_view(padded, size, axis=1)


def conv(p, x, stride=1):
  return np.einsum("btck,kcf->btf", patches(x, len(p["kernel"])), p["kernel"])[
    :, ::stride
  ]


def conv_transpose(p, x):
  """Each packet adds the kernel, which Flax stores reversed, at twice its place."""
  size, _, features = p["kernel"].shape
  batch, length, _ = x.shape
  y = np.zeros((batch, 2 * length + size, features))
  for t in range(length):
    y[:, 2 * t : 2 * t + size] += np.einsum("bc,kcf->bkf", x[:, t], p["kernel"][::-1])
  return y[:, size // 2 :][:, : 2 * length]


def dense(p, x):
  return x @ p["kernel"] + p.get("bias", 0)


def norm(p, x):
  return (x - p["mean"]) / np.sqrt(p["var"] + 1e-5) * p["scale"] + p["bias"]


def residual_block(p, x):
  y = relu(norm(p["norm1"], conv(p["conv1"], x)))
  return relu(x + norm(p["norm2"], conv(p["conv2"], y)))


def channel_attention(p, x):
  gate = special.expit(dense(p["excite"], relu(dense(p["squeeze"], x.mean(1)))))
  return x * gate[:, None]


def autoencoder(p, x):
  y = x
  for name in ("encode1", "encode2"):
    y = relu(norm(p[f"{name}_norm"], conv(p[name], y, stride=2)))
  y = channel_attention(p["attention"], residual_block(p["block1"], y))
  y = residual_block(p["block2"], y)
  for name in ("decode1", "decode2"):
    y = relu(norm(p[f"{name}_norm"], conv_transpose(p[name], y)))
  return y[:, : x.shape[1]]


def pwconv(p, x):
  return norm(p["norm"], dense(p["dense"], x))


def pconv(p, x):
  y, quarter = x.copy(), x.shape[-1] // 4
  y[..., :quarter] = conv(p["conv"], x[..., :quarter])
  return y


def mixconv(p, x):
  groups = zip((3, 5, 7, 9), np.split(x, 4, axis=-1), strict=True)
  mixed = [
    np.einsum("btck,kc->btc", patches(group, size), p[f"k{size}"]["kernel"][:, 0])
    for size, group in groups
  ]
  return np.concatenate(mixed, axis=-1)


def star(p, x):
  return dense(p["out"], dense(p["gate"], x).clip(0, 6) * dense(p["value"], x))


def fusion(p, local, global_, pool=np.std):
  votes = conv(p["eca"], pool(local + global_, axis=1)[..., None])
  share = special.expit(votes[..., 0] - votes[..., 1])[:, None]
  return share * local + (1 - share) * global_


def downsample(p, x):
  return norm(p["norm"], conv(p["conv"], x, stride=2))


def stage(p, x):
  local = x + star(p["local_star"], norm(p["local_norm"], pconv(p["pconv"], x)))
  global_ = x + star(p["global_star"], norm(p["global_norm"], mixconv(p["mixconv"], x)))
  return downsample(p["downsample"], fusion(p["fusion"], local, global_))


def wipid(p, windows, stages):
  """Logits, embedding and reconstruction of `[B, A, S, T]`."""
  x = windows.reshape(len(windows), -1, windows.shape[-1]).swapaxes(1, 2)
  restored = autoencoder(p["autoencoder"], x)
  x = pwconv(p["pwconv"], restored)
  for index in range(stages):
    x = stage(p[f"stage{index + 1}"], x)
  embedding = x.mean(axis=1)
  reconstruction = restored.swapaxes(1, 2).reshape(windows.shape)
  return dense(p["head"], embedding), embedding, reconstruction
