"""Run a sweep's runs side by side, each in a process of its own on one GPU or one CPU core."""

import collections
import concurrent.futures
import logging
import os
import queue
import subprocess
import threading
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from psrmoe import runs
from psrmoe.base import devices, processes
from psrmoe.base.errors import InputError
from psrmoe.base.files import write_text
from psrmoe.data.table import DATA_SETS, load_dataset
from psrmoe.runs.folder import METRICS
from psrmoe.runs.task import Task
from psrmoe.studies.plans import Plan, PlannedRun, failure_file, save_plan

log = logging.getLogger(__name__)

_BYTES_A_RUN = 2 << 30
# One thread a run: cores are then used best, and their number changes no result.
_ONE_CORE = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1", "PJRT_NPROC": "1"}


def worker_environments(jobs: int | None, data_bytes: int = 0) -> list[dict[str, str]]:
    """What to add to the environment of each of the runs that go side by side."""
    backend, count = devices.accelerators()
    if backend == "gpu":
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = visible.split(",") if visible else map(str, range(count))
        return [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus][: min(count, jobs or count)]
    if backend != "cpu":
        return [{}]  # A TPU's chips serve one process.
    fit = psutil.virtual_memory().available // (_BYTES_A_RUN + 2 * data_bytes)
    return [_ONE_CORE] * (jobs or max(1, min(devices.cores(), fit)))


def share_of(plans: Sequence[Plan], shard: tuple[int, int]) -> list[PlannedRun]:
    """A shard's runs, seed by seed. A run that several sweeps share counts once."""
    every = {run.name: run for plan in plans for run in plan.runs}.values()
    ordered = sorted(every, key=lambda run: run.seed)
    return ordered[shard[0] % shard[1] :: shard[1]]


def state_of(folder: Path, name: str, planned: PlannedRun | None = None) -> str:
    """`finished`, `not started`, `unfinished`, or `failed: ` and the cause.

    A `planned` run has finished when all of it can be read, and any other when it has scores.
    """
    run = runs.RunFolder(folder / "runs" / name)
    if (run.path / METRICS).exists() and not (planned and run.lacking(planned.config.train.refit)):
        return "finished"
    if (failure := failure_file(folder, name)).exists():
        return f"failed: {failure.read_text(encoding='utf-8')}"
    return "unfinished" if run.started() else "not started"


def _check_data(planned: Sequence[PlannedRun], folder: Path) -> tuple[dict[str, str], int]:
    """The runs whose data is at fault, with the cause, and the largest data set's size in bytes.

    So each data set is downloaded once, and a finished run is never skipped for other data.
    """
    by_source, largest = collections.defaultdict(list), 0
    problems: dict[str, str] = {}
    for run in planned:
        settings = run.config.data
        by_source[repr([settings[key] for key in ("name", *DATA_SETS[settings.name].keys)])].append(
            run
        )
    for group in by_source.values():
        try:
            data = load_dataset(group[0].config.data)
        except InputError as error:
            problems |= {run.name: str(error) for run in group}
            continue
        largest = max(largest, sum(example.samples.nbytes for example in data.examples))
        for run in group:
            try:
                own = runs.RunFolder(folder / "runs" / run.name)
                stored = own.record() if own.started() else None
                own.check(Task.of(run.config, data, stored).record(stored=stored))
            except InputError as error:
                problems[run.name] = str(error)
    return problems, largest


class _Workers:
    def __init__(self, folder: Path, environments: list[dict[str, str]]) -> None:
        self._folder, self._stopped = folder, threading.Event()
        self._free: queue.SimpleQueue[dict[str, str]] = queue.SimpleQueue()
        for environment in environments:
            self._free.put(environment)

    def stop(self) -> None:
        self._stopped.set()

    def train(self, run: PlannedRun) -> tuple[str | None, float]:
        """The cause if the run fails, and the seconds that it took."""
        output, started = self._folder / "logs" / f"{run.name}.log", time.monotonic()
        # The worker's stdin closes when this process ends, even by a kill, and it then stops.
        command = [*processes.PYTHON, "-m", "psrmoe.main", *run.command(self._folder), "--tethered"]
        environment = self._free.get()
        failure_file(self._folder, run.name).unlink(missing_ok=True)
        with (
            output.open("wb") as file,
            subprocess.Popen(
                command,
                env=processes.child_environment() | environment,
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=subprocess.STDOUT,
            ) as process,
        ):
            while process.poll() is None and not self._stopped.wait(0.05):
                pass
        self._free.put(environment)
        text = output.read_text(encoding="utf-8", errors="replace").strip()
        _, said, message = text.rpartition("error: ")
        last_words = message if said else text.rpartition("\n")[2]
        cause = last_words if process.returncode > 0 else f"killed by signal {-process.returncode}"
        return cause if process.returncode else None, time.monotonic() - started


def run_sweep(
    plans: Sequence[Plan], folder: Path, shard: tuple[int, int] = (0, 1), jobs: int | None = None
) -> dict[str, str]:
    """Finish every run of the shard that can be finished. Returns why each of the others failed."""
    planned = share_of(plans, shard)
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    for plan in plans:
        save_plan(plan, folder)
    failures, data_bytes = _check_data(planned, folder)
    for name, cause in failures.items():
        write_text(failure_file(folder, name), cause)
    left = [
        r for r in planned if r.name not in failures and state_of(folder, r.name, r) != "finished"
    ]
    environments = worker_environments(jobs, data_bytes)
    log.info(
        f"{len(planned)} runs: {len(planned) - len(left) - len(failures)} finished already, "
        f"{len(left)} to go, {len(environments)} at a time. Their output is in {folder / 'logs'}."
    )
    workers, pool = (
        _Workers(folder, environments),
        concurrent.futures.ThreadPoolExecutor(len(environments)),
    )
    try:
        futures = {pool.submit(workers.train, run): run for run in left}
        for count, future in enumerate(concurrent.futures.as_completed(futures), start=1):
            run, (failure, seconds) = futures[future], future.result()
            if failure:
                failures[run.name] = failure
                write_text(failure_file(folder, run.name), failure)
            outcome = f"FAILED: {failure}" if failure else f"finished in {seconds:.0f} s"
            log.info(f"[{count}/{len(left)}] {run.label}, seed {run.seed}: {outcome}")
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        workers.stop()
    return failures
