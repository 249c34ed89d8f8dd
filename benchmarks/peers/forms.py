"""Every form of each PyTorch peer: eager or compiled, in either layout, grouped or all experts."""

import functools
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import timing
from benchmarks.jobs import Job
from benchmarks.peers import training
from benchmarks.peers.training import DEVICE
from benchmarks.peers.weights import copy_weights

Weights = Mapping[str, np.ndarray]
# Past this many variants of one function, torch.compile would fall back to eager.
torch._dynamo.config.recompile_limit = 64


def with_weights(job: Job, layout: str, weights: Weights) -> nn.Module:
    copy_weights(weights, peer := training.network(job, layout))
    return peer


def _modes(eager_only: bool) -> dict[str, bool]:
    return {"eager": False} | ({} if eager_only else {"compiled": True})


def steps(job: Job, layout: str, compiled: bool, length: int, warm: bool = False) -> timing.Call:
    """Each call takes `length` steps, and waits for them. A `warm` one has compiled already."""
    peer, feed = training.network(job, layout), training.Feed(job, job.recordings())
    step = training.stepper(job, peer, feed, job.steps, compiled)
    for _ in range(warm * (training.WARM_UP + 1)):
        step()

    def call() -> None:
        for _ in range(length):
            step()
        if DEVICE == "cuda":
            torch.cuda.synchronize()

    return call


def every_steps(job: Job, eager_only: bool, length: int) -> dict[str, timing.Call]:
    return {
        f"PyTorch: {mode}, {layout}": steps(job, layout, compiled, length)
        for mode, compiled in _modes(eager_only).items()
        for layout in training.layouts(job)
    }


def step_flops(job: Job) -> int:
    """The matmul and convolution work of a step: all of the loss, and twice more what learns."""
    peer = training.network(job, training.layouts(job)[0])
    part, draw = training.learning_part(job, peer), training.Feed(job, job.recordings()).draw()
    given: list[tuple] = []
    with torch.no_grad():
        with (
            FlopCounterMode(display=False) as whole,
            part.register_forward_pre_hook(lambda _, x: given.append(x)),
        ):
            training.loss(job, peer, *draw)
        with FlopCounterMode(display=False) as learning:
            part(*given[0])
    return whole.get_total_flops() + 2 * learning.get_total_flops()


def predictor(logits: Callable, windows: np.ndarray, chunk: int) -> Callable[[], np.ndarray]:
    """Raw windows to probabilities, `chunk` at a time."""

    @torch.no_grad()
    def predict() -> np.ndarray:
        chunks = torch.from_numpy(windows).to(DEVICE).split(chunk)
        return torch.cat([logits(x) for x in chunks]).softmax(-1).cpu().numpy()

    return predict


def predictors(
    job: Job, weights: Weights, windows: np.ndarray, eager_only: bool
) -> dict[str, timing.Call]:
    """Each form at the chunk size that suits it best. Compiling also folds BatchNorm."""
    from torch._inductor import config

    config.freezing = True
    forms: dict[str, timing.Call] = {}
    for layout in training.layouts(job):
        logits = functools.partial(training.logits, job, with_weights(job, layout, weights).eval())
        sizes = {str(n): predictor(logits, windows, n) for n in (16, 64, len(windows))}
        timings = timing.interleave(sizes, rounds=1)
        chunk = int(min(timings, key=lambda size: timings[size].seconds))
        for mode, compiled in _modes(eager_only).items():
            function = torch.compile(logits, dynamic=False) if compiled else logits
            forms[f"PyTorch: {mode}, {layout}, by {chunk}"] = predictor(function, windows, chunk)
    return forms


def lag_maps(windows: np.ndarray, job: Job, eager_only: bool) -> dict[str, timing.Call]:
    x = torch.from_numpy(windows).to(DEVICE)

    def form(compiled: bool) -> timing.Call:
        kernel = torch.compile(training.view, dynamic=False) if compiled else training.view
        return lambda: kernel(job, x)[0, 0, 0].item()

    return {f"PyTorch: {mode}": form(compiled) for mode, compiled in _modes(eager_only).items()}
