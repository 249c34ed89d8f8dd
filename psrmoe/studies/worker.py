"""A sweep's worker process, which takes one job after another, and the sweep's handle on it.

A job is one line of JSON on its stdin, and the answer one line on its stdout. Its stdin closes when
the sweep ends, even by a kill, and it then stops.
"""

import contextlib
import gc
import json
import logging
import os
import queue
import subprocess
import sys
import threading
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from psrmoe.base import allocator, cache, devices, processes, progress
from psrmoe.base.errors import explain


class Order(NamedTuple):
    """One run. Those of a job differ only in their seeds."""

    spec: str
    overrides: Mapping[str, str]
    workdir: str
    log: str


class Worker:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._process: subprocess.Popen[str] | None = None

    def train(self, orders: Sequence[Order]) -> str | None:
        """The cause, if the job fails. Any later job then gets a new process."""
        with Path(orders[0].log).open("ab") as output:
            process = self._process = self._process or subprocess.Popen(
                [*processes.PYTHON, "-m", __name__],
                env=processes.child_environment() | dict(self._environment),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                text=True,
            )
        assert process.stdin and process.stdout
        with contextlib.suppress(OSError, ValueError):  # It has died, or has been stopped.
            print(json.dumps(orders), file=process.stdin, flush=True)
        if (answer := process.stdout.readline()) == "null\n":
            return None
        self.stop()
        process.stdout.close()
        if answer:
            return json.loads(answer)
        if process.wait() < 0:
            return f"killed by signal {-process.returncode}"
        text = Path(orders[0].log).read_text(encoding="utf-8", errors="replace")
        return text.strip().rpartition("\n")[2]

    def stop(self) -> None:
        process, self._process = self._process, None
        if process and process.stdin:
            with contextlib.suppress(OSError):
                process.stdin.close()
            process.wait()


def _write_to(path: str) -> None:
    """Send there all that this process prints, from Python or from a library's own code."""
    sys.stdout.flush()
    with Path(path).open("ab") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())


def _train(orders: Sequence[Order]) -> None:
    import jax

    from psrmoe import experiment, runs
    from psrmoe.configs.loading import load_config
    from psrmoe.studies import summary

    cache.cache_compiled_programs()
    experiment.run_together(
        [(load_config(o.spec, o.overrides), o.workdir, o.overrides) for o in orders]
    )
    for order in orders:
        _write_to(order.log)
        if order is not orders[0]:
            print(f"It trained together with other seeds. See {orders[0].log}.")
        folder = runs.RunFolder(order.workdir)
        print("\n" + summary.summarize(folder.record()["config"], folder.metrics() or {}))
    jax.clear_caches()  # The next job finds its programs in the cache on disk.
    gc.collect()


def _serve() -> None:
    jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            jobs.put(json.loads(line))
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    progress.show_messages(logging.INFO)
    gc.set_threshold(100_000)
    devices.use_cores(1, 1)
    allocator.keep_freed_memory()
    while True:
        orders, cause = [Order(*order) for order in jobs.get()], None
        _write_to(orders[0].log)
        try:
            _train(orders)
        except Exception as error:
            if cause := explain(error):
                print(f"error: {cause}")
            else:
                traceback.print_exc()
                cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        sys.stdout.flush()
        print(json.dumps(cause), file=answers, flush=True)


if __name__ == "__main__":
    _serve()
