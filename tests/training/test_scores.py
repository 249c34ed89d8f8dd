import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sklearn

from psrmoe.training import scores


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=60))
@example([(0, 0), (1, 0), (2, 2), (2, 0)])  # Class 1 is never predicted.
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scores_match_scikit_learn(pairs):
    truth, predicted = np.array(pairs).T
    confusion = scores.confusion_matrix(truth, predicted, 5)
    np.testing.assert_array_equal(
        confusion, sklearn.confusion_matrix(truth, predicted, labels=range(5))
    )
    assert scores.accuracy(confusion) == pytest.approx(sklearn.accuracy_score(truth, predicted))
    f1 = sklearn.f1_score(truth, predicted, average="macro", zero_division=0)
    assert scores.macro_f1(confusion) == pytest.approx(f1)
    true_negatives, false_positives = sklearn.multilabel_confusion_matrix(truth, predicted)[:, 0].T
    fpr = np.mean(false_positives / np.maximum(false_positives + true_negatives, 1))
    assert scores.macro_fpr(confusion) == pytest.approx(fpr)


@given(st.integers(0, 220))
def test_the_interval_matches_scipy(correct):
    expected = stats.binomtest(correct, 220).proportion_ci(method="wilson")
    assert scores.wilson_interval(correct / 220, 220) == pytest.approx(tuple(expected), abs=1e-6)
