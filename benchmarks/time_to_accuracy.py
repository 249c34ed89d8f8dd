"""From a cold start to 90% on CWRU's validation windows at -6 dB.

Both sides are new processes with an empty cache. They train the same networks on the same windows
by the same short recipe, and are scored as often on the same validation windows. Neither
side saves checkpoints or averages its weights, which is why ours does not use `Trainer`.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from psrmoe.runs.setup import Experiment

GOAL = 0.9
PEER_LIMIT = 12
_SCORE_EVERY = 100
_RECIPE = {"train.denoiser_steps": "50", "train.steps": "1000", "noise.train_snr_db": "-6"}
_RESIZED = 224


def _experiment() -> "Experiment":
    from psrmoe.configs.loading import load_config
    from psrmoe.runs.setup import Experiment

    return Experiment.prepare(load_config("paednet:cwru", _RECIPE | {"noise.clean_share": "0"}))


def _ours() -> Iterator[float]:
    """Train, and yield the validation accuracy now and then."""
    import psrmoe

    psrmoe.use_all_cores()
    from psrmoe.training import parallel, stages

    experiment = _experiment()
    network, sampler = experiment.network, experiment.sampler
    weights, validation = network.initial_weights(0), experiment.validation_draws()
    for number, stage in enumerate(experiment.stages()):
        state = parallel.replicate(stages.initial_state(network, stage, weights))
        step, scorer = stages.make_step(network, stage), stages.make_scorer(network, stage)
        for i in range(1, stage.steps + 1):
            state, _ = step(state, sampler.draw(32, number, i))
            if stage.name == "classifier" and i % _SCORE_EVERY == 0:
                yield float(np.mean([scorer(state.weights, d)["accuracy"] for d in validation]))
        weights = np.array(state.weights)


def _customary() -> Iterator[float]:
    """The same with full maps from NumPy, resized to 224 x 224, and PyTorch in its best layout."""
    import torch
    from torch.nn import functional

    from benchmarks.peers import numpy_maps, torch_paednet
    from benchmarks.peers.forms import DEVICE

    experiment, rng = _experiment(), np.random.default_rng(0)
    sampler, train = experiment.sampler, experiment.task.config.train
    model = torch_paednet.PaEDNet(len(experiment.task.data.labels), grouped=True).to(DEVICE)
    model.classifier.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def maps(windows: np.ndarray, noisy: bool) -> torch.Tensor:
        x = numpy_maps.standardize(windows)
        x = x + rng.standard_normal(x.shape, np.float32) * np.float32(10 ** (6 / 20) * noisy)
        full = torch.from_numpy(numpy_maps.similarity_map(numpy_maps.standardize(x), 7, 20))
        return functional.interpolate(full[:, None], _RESIZED, mode="bilinear")[:, 0].to(DEVICE)

    def denoiser_loss(draw: Any) -> torch.Tensor:
        noisy, clean = maps(draw.windows, True), maps(draw.windows, False)
        return torch_paednet.denoiser_loss(model.get_submodule("denoiser"), noisy, clean)

    def classifier_loss(draw: Any) -> torch.Tensor:
        labels = torch.from_numpy(draw.label).long().to(DEVICE)
        return functional.cross_entropy(model(maps(draw.windows, True)), labels)

    validation = [(maps(d.windows, True), d.label) for d in experiment.validation_draws()]
    recipe: list[tuple[str, int, Callable]] = [
        ("denoiser", train.denoiser_steps, denoiser_loss),
        ("classifier", train.steps, classifier_loss),
    ]
    for number, (name, steps, loss) in enumerate(recipe):
        model.eval().requires_grad_(False)
        part = model.get_submodule(name).requires_grad_(True)
        optimizer = torch.optim.AdamW(part.parameters(), fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, train.learning_rate, steps, pct_start=train.warmup_share
        )
        for i in range(1, steps + 1):
            part.train()
            optimizer.zero_grad()
            loss(sampler.draw(32, number, i)).backward()
            optimizer.step()
            schedule.step()
            if name == "classifier" and i % _SCORE_EVERY == 0:
                with torch.no_grad():
                    guesses = [model.eval()(x).argmax(1).cpu().numpy() == y for x, y in validation]
                yield float(np.mean(guesses))


def _race(side: str, limit_s: float | None) -> tuple[float, float]:
    """The seconds that `side` ran, and its best accuracy by then."""
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as scores:
        from psrmoe.base import cache

        # Downloads are not part of the race.
        data = os.environ.get("PSRMOE_DATA") or str(cache.cache_dir() / "downloads")
        start = time.perf_counter()
        try:
            subprocess.run(
                [sys.executable, "-m", "benchmarks.time_to_accuracy", side],
                cwd=Path(__file__).parents[1],
                env=os.environ | {"PSRMOE_CACHE": empty, "PSRMOE_DATA": os.path.abspath(data)},
                stdout=scores,
                timeout=limit_s,
                check=True,
            )
        except subprocess.TimeoutExpired:
            print(f"Stopped the peer after {limit_s:.0f} s.", file=sys.stderr)
        seconds = time.perf_counter() - start
        scores.seek(0)
        return seconds, max(map(float, scores), default=0.0)


def measure() -> dict[str, Any]:
    from psrmoe.data import cwru, download

    download.fetch(cwru.files("load0"))
    ours_s, accuracy = _race("ours", None)
    if accuracy < GOAL:
        raise SystemExit(f"psrmoe reached only {accuracy:.1%}, so there is no time to report.")
    peer_s, peer_accuracy = _race("customary", PEER_LIMIT * ours_s)
    return {
        "case": "time_to_accuracy",
        "peer": "NumPy maps at 224 x 224, then PyTorch",
        "ours_s": ours_s,
        "peer_s": peer_s,
        "ratio": peer_s / ours_s,
        "lower_bound": peer_accuracy < GOAL,
        "ours_accuracy": accuracy,
        "peer_accuracy": peer_accuracy,
    }


if __name__ == "__main__":
    for score in {"ours": _ours, "customary": _customary}[sys.argv[1]]():
        print(score, flush=True)
        if score >= GOAL:
            break
