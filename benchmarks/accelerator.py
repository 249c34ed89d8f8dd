"""Everything that is measured on an accelerator, into one JSON. docs/speed.md has the method.

It needs no data. Programs compile side by side in several processes, and are then timed in turn.
"""

import argparse
import concurrent.futures
import contextlib
import dataclasses
import json
import multiprocessing
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The processes share one GPU.
os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")

from benchmarks import jobs, machine, processes, timing
from psrmoe.base import devices

_JOBS = {
    "denoiser_step": jobs.DENOISER,
    "classifier_step": jobs.PAEDNET,
    "rgafnet_step": jobs.RGAFNET,
    "denoiser_step_full": jobs.FULL_VIEW,
}
_TINY = {"window": 256, "rows": 4, "lags": 16, "batch_size": 2, "samples_a_class": 3000}
_TINY |= {"steps": 6, "denoiser_steps": 2}


class Form(NamedTuple):
    case: str
    job: jobs.Job
    name: str  # Of a form of the experts' convolution, or of the peer's layout
    length: int  # Steps a call
    runs: int = 1
    mode: str = "ours"  # Or how PyTorch runs: "eager" or "compiled"


def _forms(sizes: dict[str, Any], seeds: int, length: int, modes: list[str]) -> Iterator[Form]:
    from psrmoe.layers.conv_gpu import MIX_FORMS, mix_form

    for case, job in _JOBS.items():
        job, full = job.but(**sizes), job.view == "full"
        steps = min(length, 5) if full else length
        for name in MIX_FORMS if case == "denoiser_step" else [mix_form.value]:
            yield Form(case, job, name, steps)
        if job.stage == "classifier" and not sizes:  # A tiny check has its whole runs for these.
            yield Form(case, job, mix_form.value, steps, seeds)
            yield Form(case, job, mix_form.value, 1)
        # The full view is timed last and alone, where compiling would add a minute.
        for mode in modes[: 1 if full else None]:
            from benchmarks.peers.training import layouts

            yield from (Form(case, job, name, steps, mode=mode) for name in layouts(job))


def _prepare(form: Form, quiet: Any) -> timing.Call:
    """A form that is ready to be timed. It holds no more of the device's memory than it needs."""
    if form.mode == "ours":
        from benchmarks import ours
        from psrmoe.layers.conv_gpu import mix_form

        with mix_form(form.name):
            (call := ours.Steps(form.job, form.runs, form.length)).planned_bytes()
        return call
    import torch

    from benchmarks.peers import forms

    with quiet:  # cuDNN chooses its kernels by timing them.
        forms.steps(form.job, form.name, False, 1)()
        torch.cuda.empty_cache()
    return forms.steps(form.job, form.name, form.mode == "compiled", form.length, warm=True)


@contextlib.contextmanager
def _noting_failure(row: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # One form that a machine cannot run should not cost the rest.
        row["error"] = f"{type(error).__name__}: {str(error)[-600:]}"


def _time_forms(forms: list[Form], quiet: Any, ready: Any) -> list[dict[str, Any]]:
    rows, calls = [{k: v for k, v in f._asdict().items() if k != "job"} for f in forms], {}
    for i, form in enumerate(forms):
        with _noting_failure(rows[i]):
            start, calls[i] = time.perf_counter(), _prepare(form, quiet)
            rows[i]["prepare_s"] = time.perf_counter() - start
    ready.wait()
    for i in list(calls):
        with quiet, _noting_failure(rows[i]):
            seconds = timing.interleave({"": calls.pop(i)}, rounds=1)[""].seconds
            rows[i]["step_s"] = seconds / forms[i].length / forms[i].runs
    return rows


def _ratios(rows: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """By case: the product's form against the peer's fastest, alone and with seeds together."""
    from psrmoe.layers.conv_gpu import mix_form

    ratios = {}
    for case in _JOBS:
        timed = [row for row in rows if row["case"] == case and "step_s" in row]
        if peers := [row for row in timed if row["mode"] != "ours"]:
            peer = min(peers, key=lambda row: row["step_s"])
            ratios[case] = {"peer": f"{peer['mode']}, {peer['name']}", "peer_s": peer["step_s"]} | {
                f"{row['runs']} at a time": peer["step_s"] / row["step_s"]
                for row in timed
                if row["name"] == mix_form.value and row["length"] > 1
            }
    return ratios


class _WholeRuns:
    def __init__(self, job: jobs.Job, seeds: int, folder: str, tiny: bool) -> None:
        self._tiny = tiny  # It then compiles each program once, and repeats no run.
        self._job, self._seeds, self._folder = dataclasses.asdict(job), [*range(seeds)], folder
        self.results: dict[str, Any] = {}

    def _run(self, name: str, module: str, arguments: dict[str, Any], cache: str = "") -> Any:
        with _noting_failure(row := self.results.setdefault(name, {})):
            row["seconds"], row["result"] = processes.timed_main(
                module,
                {"job": self._job, "seeds": [0]} | arguments,
                JAX_COMPILATION_CACHE_DIR=f"{self._folder}/{'' if self._tiny else cache} cache",
            )
        return row.get("result")

    def _ours(self, name: str, cache: str, workdir: str = "", **arguments: Any) -> Any:
        arguments["folder"] = f"{self._folder}/{workdir or name}"
        return self._run(name, "benchmarks.whole_run", arguments, cache)

    def untimed(self) -> list[Callable[[], Any]]:
        def resume() -> None:  # Each process compiles for itself, as on another host.
            self._ours("killed", "killed", killed=True)
            self._ours("resumed", "resumed", "killed", check=True)

        def fill_cache() -> None:
            self._ours("compiling together", "together", seeds=self._seeds)

        return [resume] if self._tiny else [resume, fill_cache]

    def timed(self, layout: str | None) -> dict[str, Any]:
        alone, resumed = self._ours("cold", "alone"), self.results["resumed"].get("result")
        if not self._tiny:
            self._ours("warm", "alone")
        self._ours("together, warm", "together", seeds=self._seeds)
        peers = [("PyTorch", [0])] * (not self._tiny) + [("PyTorch, in turn", self._seeds)]
        for name, seeds in peers * bool(layout):
            self._run(name, "benchmarks.peers.whole_run", {"layout": layout, "seeds": seeds})
        exact = bool(alone and resumed and alone["sha256"] == resumed["sha256"])
        return {"whole_runs": self.results, "resume_is_exact": exact}


def _time_side_by_side(
    forms: list[Form], meanwhile: list[Callable[[], Any]]
) -> list[dict[str, Any]]:
    """The forms are timed when all are ready, and the work to be done `meanwhile` has ended."""
    workers, spawning = min(devices.cores(), len(forms)), multiprocessing.get_context("spawn")
    with (
        spawning.Manager() as manager,
        concurrent.futures.ThreadPoolExecutor() as threads,
        concurrent.futures.ProcessPoolExecutor(workers, spawning) as pool,
    ):
        quiet, ready = manager.Lock(), manager.Barrier(workers + 1)
        timed = [pool.submit(_time_forms, forms[i::workers], quiet, ready) for i in range(workers)]
        for future in timed:  # One that crashes must not leave the others waiting.
            future.add_done_callback(lambda done: ready.abort() if done.exception() else None)
        concurrent.futures.wait(map(threads.submit, meanwhile))
        with contextlib.suppress(threading.BrokenBarrierError):
            ready.wait()
        return [row for future in timed for row in future.result()]


def measure(tiny: bool) -> Iterator[dict[str, Any]]:
    """The results, part by part."""
    sizes, seeds, length = (_TINY, 2, 2) if tiny else ({}, 8, 50)
    modes = ["eager", "compiled"][: (1 if tiny else 2) * machine.has_torch()]
    # Those that take longest to prepare are dealt out first.
    forms = sorted(
        _forms(sizes, seeds, length, modes), key=lambda f: (f.mode == "eager", f.mode, f.job.stage)
    )
    with tempfile.TemporaryDirectory() as folder:
        whole = _WholeRuns(jobs.PAEDNET.but(**sizes), seeds, folder, tiny)
        rows = _time_side_by_side([f for f in forms if f.job.view != "full"], whole.untimed())
        yield {"ratios": _ratios(rows), "steps": rows}
        eager = [r for r in rows if (r["case"], r["mode"]) == ("classifier_step", "eager")]
        yield whole.timed(
            min(eager, key=lambda row: row.get("step_s", 1e9))["name"] if eager else None
        )
    # These each take gigabytes, so they have the device to themselves.
    rows += _time_side_by_side([f for f in forms if f.job.view == "full"], [])
    yield {"ratios": _ratios(rows), "steps": rows} | machine.describe()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, default=Path("accelerator.json"), metavar="FILE")
    parser.add_argument(
        "--tiny", action="store_true", help="only check that it works, on any device"
    )
    arguments, start = parser.parse_args(), time.perf_counter()
    if not arguments.json.absolute().parent.is_dir():
        parser.error(f"there is no folder {arguments.json.parent}")
    if not arguments.tiny and devices.accelerators()[0] == "cpu":
        parser.error("JAX finds no accelerator. On a CPU, use benchmarks/run.py, or --tiny.")
    os.environ["PSRMOE_PACE"] = "accelerator"
    results: dict[str, Any] = {}
    for part in measure(arguments.tiny):
        results |= part | {"seconds": time.perf_counter() - start}
        arguments.json.write_text(json.dumps(results, indent=1) + "\n")
    print(json.dumps({key: value for key, value in results.items() if key != "steps"}, indent=1))


if __name__ == "__main__":
    main()
