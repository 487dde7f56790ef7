"""The closed-form models against scikit-learn and SciPy."""

import jax
import numpy as np
from scipy import special, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from wipid_jax.models import closed_form, discriminants
from wipid_jax.models.discriminants import Labelled

LDA = closed_form.LinearDiscriminant(None).classify
PACKETS = np.random.default_rng(0).gamma(2, size=(3, 50, 9)).astype(np.float32)


def labelled(seed, counts=(40, 25, 30, 15)):
  """Overlapping people of unequal numbers, with correlated features."""
  fixed = np.random.default_rng(0)
  means, mixing = fixed.normal(size=(len(counts), 6)), fixed.normal(size=(6, 6))
  person = np.repeat(range(len(counts)), counts)
  noise = np.random.default_rng([1, seed]).normal(size=(len(person), 6))
  return (means[person] + noise) @ mixing + 5, person


def test_mean_and_deviation_agree_with_numpy():
  expected = np.hstack([PACKETS.mean(axis=1), PACKETS.std(axis=1)])
  found = jax.jit(closed_form.mean_and_deviation)(PACKETS)
  np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_profile_statistics_agree_with_scipy():
  expected = [
    [
      *(*profile, profile.mean(), profile.std()),
      *(np.abs(profile - profile.mean()).mean(), stats.pmean(profile, 2)),
      *(np.ptp(profile), stats.skew(profile), stats.kurtosis(profile, fisher=False)),
    ]
    for profile in PACKETS.mean(axis=1, dtype=np.float64)
  ]
  found = jax.jit(closed_form.profile_statistics)(PACKETS)
  np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_stray_packet_barely_moves_the_robust_statistics():
  stray = PACKETS.copy()
  stray[:, 7] += 50
  robust = jax.jit(closed_form.robust_mean_and_deviation)
  plain = jax.jit(closed_form.mean_and_deviation)
  moved = [
    np.abs(summary(stray) - summary(PACKETS)).max() for summary in (robust, plain)
  ]
  assert moved[0] < moved[1] / 10


def test_lda_gives_the_probabilities_of_scikit_learn():
  train, (probes, _) = labelled(0), labelled(1)
  theirs = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto").fit(*train)
  out = jax.jit(LDA)(discriminants.fit_lda(*train, 4), probes)
  found = special.softmax(out.logits, axis=1)
  np.testing.assert_allclose(found, theirs.predict_proba(probes), atol=1e-4)


def test_lda_never_names_a_person_left_out_of_the_fit():
  features, person = labelled(0)
  fitted = discriminants.fit_lda(features[person != 1], person[person != 1], 4)
  logits = jax.jit(LDA)(fitted, features).logits
  assert set(np.argmax(logits, axis=1).tolist()) == {0, 2, 3}


def test_svm_gives_the_decisions_of_scikit_learns_best_on_validation():
  train, validation, (probes, _) = labelled(0), labelled(1), labelled(2)
  machines = [
    make_pipeline(StandardScaler(), OneVsRestClassifier(SVC(C=c, gamma="auto")))
    for c in (1, 10, 100, 1000)
  ]
  theirs = max(machines, key=lambda m: m.fit(*train).score(*validation))
  fitted = discriminants.fit_svm(
    Labelled(*train, None, 0), Labelled(*validation, None, 0), 4
  )
  found = jax.jit(closed_form.SupportVectorMachine(None).classify)(
    fitted, probes
  ).logits
  np.testing.assert_allclose(found, theirs.decision_function(probes), atol=5e-3)


def test_whitening_makes_each_persons_scatter_round():
  random = np.random.default_rng(0)
  person = np.arange(400) % 4
  session = np.arange(400) // 200
  noise = random.normal(size=(400, 6)) @ (np.eye(6) + 0.5)
  features = noise + (3 * person + 2 * session)[:, None]
  fitted = discriminants.fit_statistics(Labelled(features, person, session, 400), 4)
  out = jax.jit(closed_form.Whitened(None).classify)(fitted, features)
  weights = np.repeat([1, 0.4], 3)  # Of means and deviations.
  apart = np.asarray(out.embedding)[:, :6] / weights - fitted["means"][person, session]
  np.testing.assert_allclose(np.cov(apart.T), np.eye(6), atol=0.04)
