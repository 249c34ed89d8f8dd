"""Print the two tables of docs/diagnosis.md: for `psrmoe diagnose`, and for `psrmoe predict`.

    python -m tools.check_diagnosis DATA_FOLDER [--workdir DIR] [--only diagnose|predict]

DATA_FOLDER has five_rigs.csv and the recordings that it lists. The second table trains 27 models,
which takes an hour on two cores. They are kept in DIR, and are not trained again.
"""

import argparse
import collections
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import psrmoe
from psrmoe import edge, runs
from psrmoe.data import arrays, sources
from psrmoe.physics.bearing import PARTS
from psrmoe.physics.diagnosis import LIMITS, Limits, faulty_parts
from psrmoe.physics.survey import Survey
from psrmoe.runs.continuation import stored_config
from psrmoe.runs.task import Task
from tools import rigs

RIGS = {"cwru": "CWRU", "hit": "HIT", "uestc": "UESTC", "formats": "MFPT", "ims": "IMS"}
MODELS = {
    "PaEDNet": "paednet:own",
    "RGAF-Net": "rgafnet:own",
    "`spectrum`": "baseline:spectrum,own",
}
# The SNR in dB, and the exponent of the noise's power spectrum
NOISES = {"Clean": (np.inf, 0), "White, -6 dB": (-6, 0), "Rumble, -12 dB": (-12, -2)}
_SETTINGS = {"data.split": "time", "noise.test_snr_db": -6, "noise.test_draws": 1}
_CHOSEN_ON = "Clean", "White, -6 dB"
_GRID = np.geomspace(0.05, 1, 40), np.geomspace(0.05, 1, 40)
_ERROR_COST = 3  # A wrong part or a false alarm, against a fault that is missed
_MARGIN = 1.25  # Over the highest score of noise, as a thousand recordings miss its rarest
_RUMBLE_HZ = 300  # Above this, the rumble falls off.


class Case(NamedTuple):
    rig: str
    noise: str
    label: str
    survey: Survey


def noisy(x: np.ndarray, rate_hz: float, snr_db: float, slope: float, seed: int) -> np.ndarray:
    white = np.fft.rfft(np.random.default_rng(seed).standard_normal(len(x)))
    shape = np.maximum(np.fft.rfftfreq(len(x), 1 / rate_hz), _RUMBLE_HZ) ** (slope / 2)
    noise = np.fft.irfft(white * shape, len(x))
    return x + noise * (x.std() / noise.std() * 10 ** (-snr_db / 20))


def cases(data: Path) -> Iterator[Case]:
    for seed, source in enumerate(sources.find([data / "five_rigs.csv"], None, None, None)):
        recording = source.read()
        for noise, kind in NOISES.items():
            x = noisy(recording.samples, recording.rate_hz, *kind, seed)
            found = psrmoe.diagnose(x, recording.rate_hz, source.rpm, source.orders)
            yield Case(RIGS[source.path.parent.name], noise, source.label, found.survey)


def outcome(case: Case, limits: Limits) -> str:
    if not (named := faulty_parts(case.survey, limits)):
        return "quiet" if case.label == rigs.HEALTHY else "missed"
    if case.label == rigs.HEALTHY:
        return "false alarm"
    return "named" if PARTS[named[0]] == case.label else "wrong"


def chance_score() -> float:
    """The highest score of any part in a thousand recordings of noise, some with knocks."""
    rng, orders, scores = np.random.default_rng(0), psrmoe.orders_from_geometry(9, 8, 39), [0.0]
    for size, knocks in itertools.product([12_000, 48_000] * 250, (0, 0.003)):
        x = rng.standard_normal(size) * np.where(rng.random(size) < knocks, 40, 1)
        scores += [f.score for f in psrmoe.diagnose(x, 12_000, 1750, orders).survey.parts.values()]
    return max(scores)


def choose_limits(seen: Sequence[Case], score: float) -> Limits:
    """The middle of the depths that cost least, which leaves a margin on both sides."""
    costs = {"missed": 1, "wrong": _ERROR_COST, "false alarm": _ERROR_COST}
    seen, grid = [c for c in seen if c.noise in _CHOSEN_ON], list(itertools.product(*_GRID))
    total = np.array(
        [sum(costs.get(outcome(c, Limits(score, *depths)), 0) for c in seen) for depths in grid]
    )
    cheap = np.array(grid)[total <= total.min() + _ERROR_COST - 1]
    return Limits(score, *np.exp(np.log(cheap).mean(axis=0)).round(2).tolist())


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _cells(results: Sequence[tuple[Case, str]]) -> Iterator[str]:
    for labels, wanted in (
        ((rigs.INNER, rigs.OUTER), "named"),
        ((rigs.BALL,), "named"),
        ((rigs.INNER, rigs.OUTER, rigs.BALL), "wrong"),
        ((rigs.HEALTHY,), "false alarm"),
    ):
        own = [result for case, result in results if case.label in labels]
        yield f"{own.count(wanted)} of {len(own)}" if own else ""


def diagnose_table(data: Path) -> str:
    every, score = list(cases(data)), math.ceil(_MARGIN * chance_score())
    chosen = {
        rig: choose_limits([c for c in every if c.rig != rig], score) for rig in RIGS.values()
    }
    rows = []
    for noise in NOISES:
        results = [(c, outcome(c, chosen[c.rig])) for c in every if c.noise == noise]
        rows.append([noise, "All", *_cells(results)])
        rows += [["", rig, *_cells([r for r in results if r[0].rig == rig])] for rig in chosen]
    header = "Noise", "Rig", "Race faults named", "Ball faults named", "Wrong part", "False alarms"
    notes = [f"Without {rig}: {limits}" for rig, limits in chosen.items()]
    notes += [f"On all five: {choose_limits(every, score)}", f"In psrmoe: {LIMITS}"]
    return "\n".join([_table(header, rows), "", *notes])


def _test_parts(run: Path, training: list[psrmoe.Recording]) -> list[psrmoe.Recording]:
    task = Task.of(stored_config(runs.RunFolder(run).record()), arrays.load(training))
    parts = [(task.data.examples[n], start, stop) for n, start, stop in task.split.test]
    return [psrmoe.Recording(e.samples[a:b], task.data.rate_hz, e.label) for e, a, b in parts]


def predict_table(data: Path, workdir: Path) -> str:
    counts: dict[str, dict[str, collections.Counter]] = collections.defaultdict(dict)
    for fold, (name, config) in itertools.product(rigs.folds(data), MODELS.items()):
        run = workdir / name.strip("`").replace("-", "").lower() / fold.name.replace(" ", "-")
        model = psrmoe.train(config, fold.training, workdir=run, overrides=_SETTINGS)
        asked, parts = dict(fold.asked), _test_parts(run, fold.training)
        for level, snr_db in ("clean", np.inf), ("at 0 dB", 0), ("at -6 dB", -6):
            asked[f"The trained bearings' test parts, {level}"] = [
                psrmoe.Recording(noisy(p.samples, p.rate_hz, snr_db, 0, i), p.rate_hz, p.label)
                for i, p in enumerate(parts)
            ]
        for group, recordings in asked.items():
            count = counts[group].setdefault(name, collections.Counter())
            for recording in recordings:
                # A file that is refused for its rate would not test `unknown`.
                samples = edge.resample(recording.samples, recording.rate_hz, model.rate_hz)
                verdict = model.diagnose(samples, model.rate_hz).verdict
                count[
                    {recording.label: "right", edge.UNKNOWN: "unknown"}.get(verdict, "wrong")
                ] += 1
    rows = [
        [
            group,
            next(iter(row.values())).total(),
            *(f"{c['right']}, {c['wrong']}" for c in row.values()),
        ]
        for group, row in sorted(counts.items())
    ]
    return _table(["Right, wrong", "Files", *MODELS], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--workdir", type=Path, default=Path("runs/check_diagnosis"))
    parser.add_argument("--only", choices=("diagnose", "predict"))
    options = parser.parse_args()
    if options.only != "predict":
        print(diagnose_table(options.data), flush=True)
    if options.only != "diagnose":
        print(predict_table(options.data, options.workdir))
