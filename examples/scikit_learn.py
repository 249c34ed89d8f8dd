"""Cross-validate on windows, with whole recordings held out."""

import numpy as np
from sklearn.model_selection import GroupKFold, cross_val_score

import psrmoe
from psrmoe.data.simulated import FAULTS, simulate

rng, labels = np.random.default_rng(0), [*FAULTS] * 2
X = np.concatenate([simulate(FAULTS[x], 1797, 20_480, rng).reshape(20, 1024) for x in labels])
y = np.repeat(labels, 20)
# Windows of one recording are alike, so they must not lie on both sides of a fold.
groups = np.repeat(np.arange(len(labels)) // len(FAULTS), 20)

classifier = psrmoe.Classifier("spectrum", steps=150)
scores = cross_val_score(classifier, X, y, groups=groups, cv=GroupKFold(2), error_score="raise")
print(f"Accuracy: {scores.mean():.1%}")
