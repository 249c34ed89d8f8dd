"""How XLA compiles psrmoe's programs: with which options, and in the background."""

import concurrent.futures
import functools
from typing import Any

import jax

from psrmoe.base import devices

RUN_ONCE = {"xla_backend_optimization_level": 0}
_ON_A_GPU = {
    # Otherwise a GPU sums in an order that varies, and each compile times kernels to choose among
    # them. Either would let a resumed run differ from one that was left alone.
    "xla_gpu_deterministic_ops": True,
    # Kernels that do not depend on each other run side by side, as none of them fills a GPU.
    "xla_gpu_command_buffer_scheduling_mode": "CONCURRENT",
}


def options() -> dict[str, Any]:
    """For the default back end."""
    return dict(_ON_A_GPU) if jax.default_backend() == "gpu" else {}


@functools.cache
def _pool() -> concurrent.futures.ThreadPoolExecutor:
    # One compile keeps two cores busy. More at a time would only hold more memory.
    return concurrent.futures.ThreadPoolExecutor(max(1, devices.cores() // 2), "compile")


def in_background(lowered: jax.stages.Lowered) -> concurrent.futures.Future[jax.stages.Compiled]:
    """XLA does not hold Python's lock, so the next program is traced while this one compiles."""
    return _pool().submit(lowered.compile, options())
