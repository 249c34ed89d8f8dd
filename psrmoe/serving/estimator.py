"""psrmoe's models as a scikit-learn estimator."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from psrmoe.base import cache, devices, progress
from psrmoe.base.errors import InputError, unknown, whole_number
from psrmoe.configs import arguments
from psrmoe.configs.keys import PROTOCOLS
from psrmoe.data.dataset import Dataset, Example
from psrmoe.data.dealing import Segment
from psrmoe.data.splits import Split
from psrmoe.models import code, custom
from psrmoe.runs import finishing
from psrmoe.runs.setup import Experiment
from psrmoe.runs.task import Task
from psrmoe.serving.model import Model, narrowed

_VALIDATION_SHARE = 0.1


@contextlib.contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


def _split(classes: np.ndarray, window: int, seed: int) -> Split:
    """A tenth of each class validates. A class of one window also trains on it."""
    rng, train, validation = np.random.default_rng(seed), [], []
    for label in range(classes.max() + 1):
        own = [
            Segment(int(i), 0, window) for i in rng.permutation(np.flatnonzero(classes == label))
        ]
        count = max(1, round(_VALIDATION_SHARE * len(own)))
        validation += own[:count]
        train += own[count:] or own
    return Split("shuffled", train, validation, [])


class Classifier(ClassifierMixin, BaseEstimator):
    """Classify `[windows, samples]` of raw vibration.

    Windows of one recording are much alike, so a split that shuffles them leaks, and its scores
    are too high. Cross-validate with `GroupKFold`, with each window's bearing or recording as its
    group.

    `fit` trains with the `own` defaults, and keeps a tenth of the windows to choose and calibrate
    the weights. It writes no run folder.

    Args:
        model: A shipped model's name, your own class, or `FILE.py:CLASS`.
        steps: Training steps. By default, the protocol's. A denoiser gets a tenth as many.
        protocol: `paednet` or `rgafnet`. By default RGAF-Net has its own, and the rest PaEDNet's.
        overrides: Other config keys, as in `{"train.learning_rate": 1e-3}`.
        random_state: The seed.
        verbose: Whether to show a progress bar.
    """

    def __init__(
        self,
        model: Any = "rgafnet",
        steps: int | None = None,
        *,
        protocol: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.model, self.steps, self.protocol, self.overrides = model, steps, protocol, overrides
        self.random_state, self.verbose = random_state, verbose

    def _config(self, window: int) -> tuple[Any, code.Code | None]:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        keys = {"seed": seed, "data.window": window}
        if self.steps is not None:
            steps = whole_number("steps", self.steps)
            keys |= {"train.steps": steps, "train.denoiser_steps": max(1, steps // 10)}
        reference, loaded = code.given(self.model)
        if self.protocol not in (None, *PROTOCOLS):
            raise unknown("protocol", self.protocol, PROTOCOLS)
        protocol = self.protocol or arguments.protocol_of(str(reference))
        keys |= arguments.flat(self.overrides)
        return arguments.config_of(protocol, reference, keys, None, True), loaded

    def fit(self, X: Any, y: Any) -> "Classifier":
        """Train on windows `X` with labels `y`, of any kind that scikit-learn takes."""
        with _as_input_error():
            X, y = validate_data(self, X, y, dtype="numeric")
            check_classification_targets(y)
        labels, classes = np.unique(y, return_inverse=True)
        if len(labels) < 2:
            raise InputError("y has only one class. Two are needed.")
        config, loaded = self._config(X.shape[1])
        if config.data.window != X.shape[1] or config.train.refit:
            raise InputError(
                "A Classifier takes its window from X, and has no test part to refit on."
            )
        devices.use_all_cores(config.train.batch_size)
        names = tuple(map(str, labels))
        examples = tuple(
            Example("", x, names[c], "") for x, c in zip(narrowed(X), classes, strict=True)
        )
        split = _split(classes, X.shape[1], config.seed)
        with cache.caching_compiled_programs(), progress.showing(self.verbose):
            experiment = Experiment.on(
                Task(config, Dataset("own", names, 1.0, examples), split, None), loaded
            )
            ((weights, _),) = finishing.train([experiment], [None])
        self.classes_, self.spec_ = labels, experiment.network.spec
        self.weights_ = experiment.network.layout.unpack(weights)
        self.__dict__.pop("_model", None)
        return self

    @functools.cached_property
    def _model(self) -> Model:
        return Model(custom.checked_network(self.spec_), self.weights_, [*self.classes_], 1.0, {})

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_model"}

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated `[windows, classes]` probabilities, in the order of `classes_`."""
        check_is_fitted(self)
        with _as_input_error():
            X = validate_data(self, X, dtype="numeric", reset=False)
        probabilities = self._model.probabilities(X).astype(np.float64)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """Each window's likeliest class. Unlike `diagnose`, it never answers `unknown`."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
