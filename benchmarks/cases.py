"""The cases. Each names psrmoe's form of a job, and every form of its peer."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import psrmoe
from benchmarks import jobs, machine, ours, scaling, timing
from benchmarks.peers import numpy_maps

VIEW = jobs.PAEDNET


@dataclasses.dataclass(frozen=True)
class Options:
    rounds: int = 5
    eager_only: bool = False
    scaling: bool = False


@dataclasses.dataclass(frozen=True)
class Contest:
    ours: timing.Call
    peers: dict[str, timing.Call]
    # More fields for the row, given our time.
    extras: Callable[[float], dict[str, Any]] = lambda seconds: {}
    repeats: int = 1  # Of the job, in one call


def _windows(count: int, samples: int = 1024) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((count, samples), np.float32)


def _similarity_map(count: int, options: Options) -> Contest:
    x, embedding = _windows(count), (VIEW.delay, VIEW.dimension)
    return Contest(
        lambda: psrmoe.similarity_map(x, *embedding).block_until_ready(),
        {"NumPy": lambda: numpy_maps.similarity_map(x, *embedding)},
    )


def _lag_map(in_torch: bool, options: Options) -> Contest:
    """The windows are shared among the devices, as they are in training and prediction."""
    x, sizes = _windows(128), (VIEW.delay, VIEW.dimension, VIEW.rows, VIEW.lags)
    peers: dict[str, timing.Call] = {"NumPy": lambda: numpy_maps.lag_map(x, *sizes)}
    if in_torch:
        from benchmarks.peers import forms

        peers = forms.lag_maps(x, VIEW, options.eager_only)

    def extras(seconds: float) -> dict[str, Any]:
        plain = {"one": lambda: psrmoe.lag_map(x, *sizes).block_until_ready()}
        return {"one_device_s": timing.interleave(plain, options.rounds)["one"].seconds}

    mapped = jax.pmap(lambda x: psrmoe.lag_map(x, *sizes))
    shares = x.reshape(math.gcd(len(x), jax.device_count()), -1, x.shape[1])
    return Contest(lambda: mapped(shares).block_until_ready(), peers, extras)


def _matmul_peak() -> float:
    """The best FLOP/s of a large float32 matmul on one device. CPU devices share all cores."""
    size = 2048 if jax.default_backend() == "cpu" else 8192
    x, square = jax.device_put(_windows(size, size)), jax.jit(lambda x: x @ x)
    seconds = min(timing.timed(lambda: square(x).block_until_ready()) for _ in range(15))
    return 2 * size**3 / seconds * (1 if jax.default_backend() == "cpu" else jax.device_count())


def _step(job: jobs.Job, options: Options) -> Contest:
    step = ours.Steps(job)

    def extras(seconds: float) -> dict[str, Any]:
        more: dict[str, Any] = {"matmul_peak_flops": _matmul_peak()}
        if options.scaling:
            more["scaling"] = scaling.measure(job, options.rounds)
        if peers:
            more["share_of_peak"] = forms.step_flops(job) / seconds / more["matmul_peak_flops"]
        return more

    peers = {}
    if machine.has_torch():
        from benchmarks.peers import forms

        peers = forms.every_steps(job, options.eager_only, step.length)
    return Contest(step, peers, extras, step.length)


def _predict(job: jobs.Job, options: Options) -> Contest:
    setup, x = ours.Setup(job), _windows(256, job.window)
    model = setup.model(setup.network.initial_weights(0))

    def extras(seconds: float) -> dict[str, Any]:
        one = timing.interleave({"one": lambda: model.probabilities(x[:1])}, options.rounds)
        return {"latency_s": one["one"].seconds}

    peers = {}
    if machine.has_torch():
        from benchmarks.peers import forms

        peers = forms.predictors(job, model.weights, x, options.eager_only)
    return Contest(lambda: model.probabilities(x), peers, extras)


CASES: dict[str, Callable[[Options], Contest]] = {
    "similarity_map": functools.partial(_similarity_map, 8),
    "similarity_map_128": functools.partial(_similarity_map, 128),
    "lag_map": functools.partial(_lag_map, False),
    "lag_map_torch": functools.partial(_lag_map, True),
    "denoiser_step": functools.partial(_step, jobs.DENOISER),
    "classifier_step": functools.partial(_step, jobs.PAEDNET),
    "densenet_step": functools.partial(_step, jobs.DENSENET),
    "rgafnet_step": functools.partial(_step, jobs.RGAFNET),
    "paednet_predict": functools.partial(_predict, jobs.PAEDNET),
    "rgafnet_predict": functools.partial(_predict, jobs.RGAFNET),
    "denoiser_step_full": functools.partial(_step, jobs.FULL_VIEW),
}


def measure(name: str, options: Options) -> dict[str, Any]:
    """One row: our median time against that of the peer's fastest form."""
    contest = CASES[name](options)
    timings = timing.interleave({"ours": contest.ours, **contest.peers}, options.rounds)
    timings = {
        form: timing.Timing(t.seconds / contest.repeats, t.first_s) for form, t in timings.items()
    }
    own = timings.pop("ours")
    row: dict[str, Any] = {"case": name, "peer": None, "ours_s": own.seconds}
    row |= {"peer_s": None, "ratio": None, "ours_compile_s": max(0, own.first_s - own.seconds)}
    row["ours_peak_bytes"] = timing.peak_bytes(contest.ours, "jax")
    if timings:
        best = min(timings, key=lambda form: timings[form].seconds)
        peer = timings[best]
        row |= {"peer": best, "peer_s": peer.seconds, "ratio": peer.seconds / own.seconds}
        row["peer_compile_s"] = max(0, peer.first_s - peer.seconds)
        row["peer_peak_bytes"] = timing.peak_bytes(contest.peers[best], best)
        row["peer_forms_s"] = {form: t.seconds for form, t in timings.items()}
    return row | contest.extras(own.seconds)
