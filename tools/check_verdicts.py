"""Measure a CWRU model's verdicts: on its own test part, on other loads, and on foreign files.

    python tools/check_verdicts.py RUN DATA_FOLDER

RUN is a run on CWRU at load 0. DATA_FOLDER has cwru/, and the other rigs that docs/data.md lists.
"""

import argparse
import collections
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

import psrmoe
from psrmoe import edge, runs
from psrmoe.data import cwru, pu, simulated
from psrmoe.reading import mat
from psrmoe.runs.continuation import stored_config
from psrmoe.runs.task import Task
from psrmoe.training.conditions import Condition

# The group, the true label if there is one, the samples and their rate
Case = tuple[str, str | None, np.ndarray, float]


def _as_wav(x: np.ndarray, rate_hz: float) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        fast, path = edge.resample(x, rate_hz, 48_000), Path(folder, "x.wav")
        soundfile.write(path, 0.9 * fast / np.abs(fast).max(), 48_000, "PCM_16")
        return psrmoe.read_recording(path).samples


def own_cases(task: Task) -> Iterator[Case]:
    rng, rate_hz = np.random.default_rng(0), task.data.rate_hz
    for number, start, stop in task.split.test:
        example = task.data.examples[number]
        x = example.samples[start:stop]
        yield "test part", example.label, x, rate_hz
        for snr_db in 0, -6:
            noise = rng.standard_normal(len(x)) * x.std() * 10 ** (-snr_db / 20)
            yield f"test part at {snr_db} dB", example.label, x + noise, rate_hz
        for kind in "pink", "impulsive":
            (noisy,) = Condition(kind, 0.0, 1, seed=0).apply(x[None], np.zeros(1, int))
            yield f"test part with {kind} noise at 0 dB", example.label, noisy, rate_hz
        yield "test part as 48 kHz 16-bit WAV", example.label, _as_wav(x, rate_hz), 48_000


def other_loads(data: Path) -> Iterator[Case]:
    for load in 1, 2, 3:
        for label, first in cwru.FIRST_FILE.items():
            number, group = first + load, f"load {load}"
            rate_hz = cwru.NORMAL_RATE_HZ if label == "normal" else cwru.RATE_HZ
            if (path := data / "cwru" / f"{number}.mat").exists():
                yield group, label, mat.read_variables(path)[f"X{number:03d}_DE_time"], rate_hz
            elif excerpt := next(data.glob(f"cwru-normal-excerpts/{number}_*.mat"), None):
                yield (
                    group,
                    label,
                    next(iter(mat.read_variables(excerpt).values())).ravel(),
                    rate_hz,
                )


def other_rigs(data: Path) -> Iterator[Case]:
    files: list[tuple[Path, int | None, float | None]] = [
        *(
            (path, None, None)
            for path in sorted([*data.glob("uestc/*.mat"), *data.glob("formats/*.mat")])
        ),
        *((path, c, 20_000) for path in data.glob("formats/2004.*") for c in range(4)),
        *((path, c, 25_600) for path in data.glob("formats/acc_*.csv") for c in (4, 5)),
    ]
    for path, channel, rate in files:
        recording = psrmoe.read_recording(path, channel, rate)
        yield "other rigs", None, recording.samples, recording.rate_hz
    for path in data.glob("pu-excerpt/*.mat"):
        rows = mat.read_variables(path)[path.stem]
        for label in np.unique(rows[:, -1]):
            yield "other rigs", None, rows[rows[:, -1] == label, :-1].ravel(), pu.RATE_HZ


def synthetic() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    for seconds in 1, 10:
        t = np.arange(12_000 * seconds) / 12_000
        white = rng.standard_normal(len(t))
        for x in (
            white,
            rng.uniform(size=len(t)),
            signal.lfilter([1], [1, -0.9], white),
            white.cumsum(),
        ):
            yield "noise", None, x, 12_000
        for hz in 50, 60, 400, 3000:
            hum = np.sin(2 * np.pi * hz * t)
            yield "a hum", None, hum, 12_000
            yield "a hum", None, hum + 0.3 * np.sign(hum) + 0.3 * white, 12_000
    for example in simulated.load().examples[::4]:
        yield "the simulated rig", None, example.samples, simulated.RATE_HZ


def tally(run: Path, data: Path) -> dict[str, collections.Counter]:
    """For each group: how many files are `right`, `wrong`, `unknown` or `refused`."""
    model, task = psrmoe.load(run), Task.of(stored_config(runs.RunFolder(run).record()))
    counts: dict[str, collections.Counter] = collections.defaultdict(collections.Counter)
    for group, label, samples, rate_hz in (
        *own_cases(task),
        *other_loads(data),
        *other_rigs(data),
        *synthetic(),
    ):
        try:
            verdict = model.diagnose(samples, rate_hz).verdict
            counts[group][{label: "right", edge.UNKNOWN: "unknown"}.get(verdict, "wrong")] += 1
        except psrmoe.InputError:
            counts[group]["refused"] += 1
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("run", type=Path)
    parser.add_argument("data", type=Path)
    for group, count in tally(**vars(parser.parse_args())).items():
        print(f"{group}: {', '.join(f'{n} {outcome}' for outcome, n in count.items())}")
