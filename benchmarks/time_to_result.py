"""From a new process and an empty cache to a tested PaEDNet with its paper's score at -6 dB.

docs/speed.md says how each side's steps and schedule were chosen.
"""

import dataclasses
import json
import os
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import jobs, processes, timing
from psrmoe.configs.paednet import QUICK

GOAL, SNR_DB, SEEDS = 0.9398, -6.0, (0, 1, 2)
_RECIPES: dict[str, dict[str, Any]] = {
    "AdamW": QUICK
    | {"optimizer": "adamw", "steps": 1500, "learning_rate": 3e-3, "steady_share": 0.5},
    "our recipe": QUICK,
}
Race = Callable[[int, str], tuple[float, float]]  # From a seed and an empty folder


def _ours(seed: int, empty: str) -> tuple[float, float]:
    from psrmoe.base import cache

    # Downloads are not part of the race.
    data = os.path.abspath(os.environ.get("PSRMOE_DATA") or cache.cache_dir() / "downloads")
    seconds, _ = processes.timed_module(
        *("psrmoe.main", "train", "--config=paednet:quick", f"--workdir={empty}/run"),
        *(f"--config.seed={seed}", f"--config.noise.test_snr_db={SNR_DB:g}"),
        PSRMOE_CACHE=empty,
        PSRMOE_DATA=data,
    )
    return seconds, json.loads(Path(empty, "run/metrics.json").read_text())["test"][0]["accuracy"]


def _fastest_form(steps: int) -> dict[str, Any]:
    """The peer's best layout, and whether compiling it from an empty cache pays within `steps`."""
    with tempfile.TemporaryDirectory() as empty:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = empty
        from benchmarks.peers import forms, training

        job = jobs.PAEDNET.but(optimizer="adamw")
        eager = {layout: forms.steps(job, layout, False, 5) for layout in training.layouts(job)}
        timings = timing.interleave(eager, rounds=3)
        layout = min(timings, key=lambda name: timings[name].seconds)
        compiled = timing.interleave({"": forms.steps(job, layout, True, 5)}, rounds=3)[""]
    saved = steps / 5 * (timings[layout].seconds - compiled.seconds)
    return {"layout": layout, "compiled": saved > compiled.first_s}


def _peer(recipe: dict[str, Any], settings: dict[str, Any]) -> Race:
    job = dataclasses.asdict(jobs.PAEDNET.but(**recipe))

    def race(seed: int, empty: str) -> tuple[float, float]:
        arguments = settings | {"job": job, "seeds": [seed], "snrs_db": [SNR_DB]}
        seconds, (accuracy,) = processes.timed_main(
            "benchmarks.peers.whole_run", arguments, TORCHINDUCTOR_CACHE_DIR=empty
        )
        return seconds, accuracy

    return race


def cwru_files() -> dict[str, int]:
    from psrmoe.data import cwru, download

    paths = download.fetch(files := cwru.files("load0"))
    factor = int(cwru.NORMAL_RATE_HZ / cwru.RATE_HZ)
    return {str(paths[f.name].absolute()): 1 if i else factor for i, f in enumerate(files)}


def measure() -> dict[str, Any]:
    form = _fastest_form(_RECIPES["AdamW"]["steps"])
    races = {
        name: _peer(recipe, form | {"files": cwru_files()}) for name, recipe in _RECIPES.items()
    }
    races["ours"] = _ours
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in races}
    for seed in SEEDS:
        for name, race in races.items():
            with tempfile.TemporaryDirectory() as empty:
                results[name].append(race(seed, empty))
    sides = {
        name: {
            "seconds": statistics.mean(seconds for seconds, _ in own),
            "accuracy": statistics.mean(accuracy for _, accuracy in own),
            "each_seed": own,
        }
        for name, own in results.items()
    }
    ours_s, peer_s = (float(sides[name]["seconds"]) for name in ("ours", "AdamW"))  # type: ignore[arg-type]
    return {
        "case": "time_to_result",
        "peer": f"PyTorch: {'compiled' if form['compiled'] else 'eager'}, {form['layout']}, AdamW",
        "ours_s": ours_s,
        "peer_s": peer_s,
        "ratio": peer_s / ours_s,
        "sides": sides,
        "short_of_goal": [name for name, side in sides.items() if side["accuracy"] < GOAL],  # type: ignore[operator]
    }
