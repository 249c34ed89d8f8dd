"""Time several forms of one job, interleaved, so that a busy moment slows all of them alike."""

import ctypes
import dataclasses
import platform
import statistics
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

import psutil

# A call returns only when its result is ready.
Call = Callable[[], Any]
# Thread pools spin for a while after their last job, and would slow the next form down.
_SETTLE_S = 0.15
_TURN_S = 0.3


@dataclasses.dataclass(frozen=True)
class Timing:
    seconds: float  # The median call
    first_s: float  # The first call, which compiles


def timed(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def interleave(forms: Mapping[str, Call], rounds: int) -> dict[str, Timing]:
    """Each form takes `rounds` turns. A turn is one untimed call, then at least two timed ones."""
    first = {name: timed(call) for name, call in forms.items()}
    samples: dict[str, list[float]] = {name: [] for name in forms}
    for _ in range(rounds):
        for name, call in forms.items():
            time.sleep(_SETTLE_S)
            call()
            turn: list[float] = []
            while len(turn) < 2 or sum(turn) < _TURN_S:
                turn.append(timed(call))
            samples[name] += turn
    return {name: Timing(statistics.median(samples[name]), first[name]) for name in forms}


def _peak_resident_bytes(call: Call) -> int:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)  # Or the call would reuse freed memory, unseen.
    process, done = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.0005):
            samples.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        call()
    finally:
        done.set()
        watcher.join()
    return max(*samples, process.memory_info().rss) - samples[0]


def peak_bytes(call: Call, form: str) -> int:
    """The memory that a call takes: the process's growth on a CPU, or an accelerator's own peak."""
    if form == "jax":
        import jax

        if stats := jax.local_devices()[0].memory_stats():
            return stats["peak_bytes_in_use"]
    if form.startswith("PyTorch"):
        from torch import cuda

        if cuda.is_available():
            cuda.reset_peak_memory_stats()
            call()
            return cuda.max_memory_allocated()
    return _peak_resident_bytes(call)
