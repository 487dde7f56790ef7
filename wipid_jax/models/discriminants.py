"""Fits the arrays of closed-form models to features `[N, F]` of K people, in NumPy."""

import warnings
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from wipid_jax.batch import Array

Fitted = dict[str, np.ndarray]


class Labelled(NamedTuple):
  """Features `[N, F]`, each row's person and session, and how many do not overlap."""

  features: np.ndarray
  person: np.ndarray
  session: np.ndarray
  windows: int


# Few windows leave directions unobserved, not constant: the shrinkage falls from the
# first value to the second as the windows for each channel rise over this range.
_SHRINKAGE, _WINDOWS_A_CHANNEL = (0.3, 0.002), (0.25, 1.25)
# A channel's deviation follows what someone does, more than its mean does.
_WEIGHT_OF_DEVIATIONS = 0.4
# Someone who shifts their stance moves along the directions in which people differ.
_SHARE_OF_BETWEEN = 0.02
_SVM_PENALTIES = (1, 10, 100, 1000)
_NEVER = -1e9  # The logit of a person who is left out of the fit.


def nonzero(spread: np.ndarray) -> np.ndarray:
  """A spread to divide by: a feature that never changed must not be magnified."""
  largest = spread.max() or 1.0
  return np.where(spread > 1e-5 * largest, spread, largest)


def matrix_power(covariance: np.ndarray, power: float) -> np.ndarray:
  values, vectors = np.linalg.eigh(covariance)
  return vectors * np.maximum(values, 1e-12 * values.max()) ** power @ vectors.T


def person_means(features: np.ndarray, person: np.ndarray, people: int) -> np.ndarray:
  """`[K, F]`; zero for a person with no rows."""
  sums = np.zeros((people, features.shape[1]))
  np.add.at(sums, person, features)
  return sums / np.maximum(np.bincount(person, minlength=people), 1)[:, None]


def middle_of_people(features: np.ndarray, person: np.ndarray) -> np.ndarray:
  """`[F]`. The mean of all rows would leave whoever has most without a direction."""
  return person_means(features, person, person.max() + 1)[np.unique(person)].mean(
    axis=0
  )


def residuals(features: np.ndarray, person: np.ndarray) -> np.ndarray:
  """Each row less its person's mean."""
  return features - person_means(features, person, person.max() + 1)[person]


def fit_statistics(train: Labelled, people: int) -> Fitted:
  """A projection under which one person's windows scatter equally in all directions.

  Unlike LDA's it keeps every direction, since people enrolled later differ in others.
  The features are each channel's mean, and then each one's deviation. A person has a
  mean for each session.
  """
  features, person, session, windows = train
  pairs, pair = np.unique(np.c_[person, session], axis=0, return_inverse=True)
  apart, channels = residuals(features, pair), features.shape[1] // 2
  spread = nonzero(apart.std(axis=0))
  between = features - apart - features.mean(axis=0)
  scatter = apart.T @ apart + _SHARE_OF_BETWEEN * between.T @ between
  correlation = scatter / len(apart) / np.outer(spread, spread)
  plenty = (windows - len(pairs)) / channels
  shrinkage = np.exp(np.interp(plenty, _WINDOWS_A_CHANNEL, np.log(_SHRINKAGE)))
  shrunk = (1 - shrinkage) * correlation + shrinkage * np.eye(len(spread))
  offset = middle_of_people(features, person)
  scale = matrix_power(shrunk, -0.5) / spread[:, None]
  centres = person_means((features - offset) @ scale, pair, len(pairs))
  means = np.zeros((people, np.bincount(pairs[:, 0]).max(), len(spread)))
  for own in np.unique(person):
    means[own] = np.resize(centres[pairs[:, 0] == own], means.shape[1:])
  lift = np.sqrt([len(spread)])
  emphasis = np.repeat([1, _WEIGHT_OF_DEVIATIONS], channels)
  embedding = {"emphasis": emphasis, "lift": lift}
  return {"offset": offset, "scale": scale, "means": means, **embedding}


def fit_lda(features: np.ndarray, person: np.ndarray, people: int) -> Fitted:
  """LDA with Ledoit-Wolf shrinkage. The embedding keeps every direction."""
  from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

  counts = np.bincount(person, minlength=people)
  covariance = np.eye(features.shape[1])
  if residuals(features, person).any():
    with warnings.catch_warnings(action="ignore"):  # Of people with one window.
      lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
      covariance = lda.fit(features, person).covariance_
  offset, whiten = middle_of_people(features, person), matrix_power(covariance, -0.5)
  means = person_means(features - offset, person, people) @ whiten
  prior = np.where(counts > 0, np.log(np.maximum(counts, 1)), _NEVER)
  bias = prior - np.sum(means**2, axis=1) / 2
  return {"offset": offset, "scale": whiten, "means": means, "bias": bias}


def apply_lda(fitted: Mapping[str, Array], features: Array) -> tuple[Array, Array]:
  """Logits `[N, K]` and embeddings `[N, F]`, in NumPy or under `jax.jit`."""
  embeddings = (features - fitted["offset"]) @ fitted["scale"]
  return embeddings @ fitted["means"].T + fitted["bias"], embeddings


def fit_svm(train: Labelled, validation: Labelled, people: int) -> Fitted:
  """One RBF machine a person, with the penalty that does best on `validation`."""
  from sklearn.metrics.pairwise import rbf_kernel
  from sklearn.svm import SVC

  features, person, *_ = train
  offset, scale = middle_of_people(features, person), 1 / nonzero(features.std(axis=0))
  x, gamma = (features - offset) * scale, 1 / features.shape[1]
  kernel = rbf_kernel(x, gamma=gamma)
  held_out = rbf_kernel((validation.features - offset) * scale, x, gamma=gamma)

  def machines(penalty: float) -> tuple[np.ndarray, np.ndarray]:
    weights, bias = np.zeros((len(x), people)), np.full(people, _NEVER)
    for own in np.unique(person):
      svc = SVC(C=penalty, kernel="precomputed").fit(kernel, person == own)
      weights[svc.support_, own], bias[own] = svc.dual_coef_[0], svc.intercept_[0]
    return weights, bias

  weights, bias = max(
    map(machines, _SVM_PENALTIES),
    key=lambda m: np.mean((held_out @ m[0] + m[1]).argmax(axis=1) == validation.person),
  )
  used = weights.any(axis=1)
  machine = {"support": x[used], "weights": weights[used], "bias": bias}
  return {"offset": offset, "scale": scale, "gamma": np.array(gamma), **machine}
