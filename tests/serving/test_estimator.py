import pickle

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from psrmoe import Classifier, InputError
from psrmoe.data import simulated

X = np.concatenate([e.samples[:10_240].reshape(-1, 1024) for e in simulated.load().examples[::4]])
CLASSES = np.repeat(np.arange(4), 10)


@pytest.mark.parametrize(
    "names",
    [[10, -3, 2, 7], ["unknown", "A", "a", ""], [1.0, 2.0, 3.0, 4.0], [True, False, False, False]],
)
def test_any_labels_come_back_as_they_were_given(names):
    y = np.array(names)[CLASSES]
    pipeline = make_pipeline(FunctionTransformer(np.negative), Classifier("spectrum", steps=100))
    predicted = pipeline.fit(X[::2].tolist(), y[::2].tolist()).predict(X[1::2])
    assert predicted.dtype == y.dtype and np.mean(predicted == y[1::2]) > 0.9
    assert pipeline.classes_.tolist() == sorted(set(names))


def test_a_clone_trains_alike_and_a_pickle_predicts_alike():
    first = Classifier("spectrum", 100, overrides={"train.batch_size": 6})
    with pytest.raises(NotFittedError):
        first.predict(X)
    probabilities = first.fit(X, CLASSES).predict_proba(X)
    assert is_classifier(first) and first.score(X, CLASSES) == 1
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-12)
    for other in clone(first).fit(X, CLASSES), pickle.loads(pickle.dumps(first)):
        np.testing.assert_array_equal(other.predict_proba(X), probabilities)
    assert (
        first.set_params(random_state=1).fit(X, CLASSES).predict_proba(X) != probabilities
    ).any()
    with pytest.raises(InputError, match="X has 1000 features"):
        first.predict(X[:, :1000])


@pytest.mark.parametrize(
    ("settings", "windows", "y", "message"),
    [
        ({}, X[..., None], CLASSES, "dim 3"),
        ({}, X * np.nan, CLASSES, "NaN"),
        ({}, X, CLASSES[1:], "inconsistent numbers of samples"),
        ({}, X, 0 * CLASSES, "only one class"),
        ({}, X, CLASSES + 0.5, "continuous"),
        ({}, X[:, :100], CLASSES, "too short for RGAF-Net"),
        ({"steps": 0}, X, CLASSES, "steps must be a whole number"),
        ({"model": "svm"}, X, CLASSES, "Unknown model 'svm'"),
        ({"protocol": "mine"}, X, CLASSES, "Unknown protocol"),
        ({"overrides": {"data.window": 512}}, X, CLASSES, "takes its window from X"),
    ],
)
def test_bad_arguments_name_the_cause(settings, windows, y, message):
    with pytest.raises(InputError, match=message):
        Classifier(**settings).fit(windows, y)
