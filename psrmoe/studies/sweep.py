"""Run a sweep's runs side by side, on workers that each have one GPU or one CPU core."""

import collections
import concurrent.futures
import itertools
import logging
import os
import queue
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from psrmoe import runs
from psrmoe.base import devices
from psrmoe.base.errors import InputError
from psrmoe.base.files import write_text
from psrmoe.data.table import DATA_SETS, load_dataset
from psrmoe.runs.folder import METRICS
from psrmoe.runs.task import Task
from psrmoe.studies.plans import Plan, PlannedRun, failure_file, save_plan
from psrmoe.studies.worker import Order, Worker
from psrmoe.training import pace

log = logging.getLogger(__name__)

_BYTES_A_RUN = 2 << 30
# One thread a run: cores are then used best, and their number changes no result.
_ONE_CORE = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1", "PJRT_NPROC": "1"}


def worker_environments(
    backend: str, count: int, jobs: int | None, data_bytes: int = 0
) -> list[dict[str, str]]:
    """What to add to the environment of each worker, for `count` devices of JAX's `backend`."""
    if backend == "gpu":
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = itertools.cycle(
            (visible.split(",") if visible else [*map(str, range(count))])[:count]
        )
        shared = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} if jobs and jobs > count else {}
        return [{"CUDA_VISIBLE_DEVICES": next(gpus), **shared} for _ in range(jobs or count)]
    if backend != "cpu":
        return [{}]  # A TPU's chips serve one process.
    fit = psutil.virtual_memory().available // (_BYTES_A_RUN + 2 * data_bytes)
    return [_ONE_CORE] * (jobs or max(1, min(devices.cores(), fit)))


def jobs_of(planned: Sequence[PlannedRun], most: int) -> list[list[PlannedRun]]:
    """The runs in their order, with up to `most` seeds of a row in one job."""
    jobs: list[list[PlannedRun]] = []
    latest: dict[str, list[PlannedRun]] = {}
    for run in planned:
        if run.row not in latest or len(latest[run.row]) == most:
            jobs.append([])
            latest[run.row] = jobs[-1]
        latest[run.row].append(run)
    return jobs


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
                own = runs.RunFolder(run.workdir(folder))
                stored = own.record() if own.started() else None
                own.check(Task.of(run.config, data, stored).record(stored=stored))
            except InputError as error:
                problems[run.name] = str(error)
    return problems, largest


class _Workers:
    def __init__(self, folder: Path, environments: list[dict[str, str]]) -> None:
        self._folder, self._all = folder, list(map(Worker, environments))
        self._free: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        self._stopped = False
        for worker in self._all:
            self._free.put(worker)

    def stop(self) -> None:
        self._stopped = True
        for worker in self._all:
            worker.stop()

    def _order(self, run: PlannedRun) -> Order:
        failure_file(self._folder, run.name).unlink(missing_ok=True)
        (output := self._folder / "logs" / f"{run.name}.log").write_bytes(b"")
        return Order(run.spec, run.overrides, str(run.workdir(self._folder)), str(output))

    def train(self, job: Sequence[PlannedRun]) -> tuple[list[str | None], float]:
        """For each run the cause if it fails, and the seconds that they took."""
        started, orders, worker = time.monotonic(), list(map(self._order, job)), self._free.get()
        causes = [worker.train(orders)] * len(job)
        # One seed may have diverged, or they may not fit in memory together.
        if causes[0] and len(job) > 1:
            causes = [causes[0] if self._stopped else worker.train([order]) for order in orders]
        self._free.put(worker)
        return causes, time.monotonic() - started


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
    backend, count = devices.accelerators()
    environments = worker_environments(backend, count, jobs, data_bytes)
    together = pace.pace_for(backend).runs
    log.info(
        f"{len(planned)} runs: {len(planned) - len(left) - len(failures)} finished already, "
        f"{len(left)} to go, on {len(environments)} workers. Their output is in {folder / 'logs'}."
    )
    workers, pool = (
        _Workers(folder, environments),
        concurrent.futures.ThreadPoolExecutor(len(environments)),
    )
    try:
        futures = {pool.submit(workers.train, job): job for job in jobs_of(left, together)}
        counts = itertools.count(1)
        for future in concurrent.futures.as_completed(futures):
            causes, seconds = future.result()
            for run, failure in zip(futures[future], causes, strict=True):
                if failure:
                    failures[run.name] = failure
                    write_text(failure_file(folder, run.name), failure)
                outcome = f"FAILED: {failure}" if failure else f"finished in {seconds:.0f} s"
                log.info(f"[{next(counts)}/{len(left)}] {run.label}, seed {run.seed}: {outcome}")
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        workers.stop()
    return failures
