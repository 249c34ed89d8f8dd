"""How XLA compiles psrmoe's programs: with which options, and in the background."""

import concurrent.futures
import functools
from typing import Any

import jax

from psrmoe.base import devices

RUN_ONCE = {"xla_backend_optimization_level": 0}
_OPTIONS: dict[str, dict[str, Any]] = {
    # The higher levels take a third longer to compile, and these programs run no faster.
    "cpu": {"xla_backend_optimization_level": 1},
    "gpu": {
        # Otherwise a GPU sums in an order that varies, and each compile times kernels to choose
        # among them. Either would let a resumed run differ from one that was left alone.
        "xla_gpu_deterministic_ops": True,
        # Kernels that do not depend on each other run side by side, as none fills a GPU.
        "xla_gpu_command_buffer_scheduling_mode": "CONCURRENT",
    },
}


def options() -> dict[str, Any]:
    """For the default back end."""
    return dict(_OPTIONS.get(jax.default_backend(), {}))


@functools.cache
def _pool() -> concurrent.futures.ThreadPoolExecutor:
    return concurrent.futures.ThreadPoolExecutor(devices.cores(), "compile")


def in_background(
    lowered: jax.stages.Lowered, settings: dict[str, Any]
) -> concurrent.futures.Future[jax.stages.Compiled]:
    """XLA does not hold Python's lock, so the next program is traced while this one compiles."""
    return _pool().submit(lowered.compile, settings)
