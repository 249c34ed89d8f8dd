"""Scores of a classifier, from its confusion matrix. All are fractions."""

import math

import numpy as np

_Z_95 = 1.959964


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Counts with the true class down and the predicted class across."""
    cells = np.bincount(
        (truth.astype(np.int64) * classes + predicted).ravel(), minlength=classes**2
    )
    return cells.reshape(classes, classes)


def _mean_ratio(numerator: np.ndarray, denominator: np.ndarray, confusion: np.ndarray) -> float:
    """As scikit-learn averages: over the classes that occur or are predicted, with 0/0 as 0."""
    present = (confusion.sum(axis=0) + confusion.sum(axis=1)) > 0
    return float(np.mean((numerator / np.maximum(denominator, 1))[present]))


def accuracy(confusion: np.ndarray) -> float:
    return float(confusion.trace() / confusion.sum())


def macro_f1(confusion: np.ndarray) -> float:
    """The mean over classes of 2 TP / (2 TP + FP + FN)."""
    both = confusion.sum(axis=0) + confusion.sum(axis=1)
    return _mean_ratio(2 * confusion.diagonal(), both, confusion)


def macro_fpr(confusion: np.ndarray) -> float:
    """The mean over classes of FP / (FP + TN)."""
    false_positives = confusion.sum(axis=0) - confusion.diagonal()
    return _mean_ratio(false_positives, confusion.sum() - confusion.sum(axis=1), confusion)


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """Wilson's 95% interval for a share of `count` trials."""
    spread = _Z_95**2 / count
    centre = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half))
