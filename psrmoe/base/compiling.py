"""How XLA compiles psrmoe's programs: with which options, and in the background."""

import concurrent.futures
import functools
from typing import Any

import jax

from psrmoe.base import devices

# Otherwise a GPU sums in an order that varies, and times its kernels to choose among them anew at
# each compile. Either would let a resumed run differ from one that was left alone.
_REPEATABLE = {"xla_gpu_deterministic_ops": True}
# Kernels that do not depend on each other run side by side, as each is too small to fill a GPU.
_SIDE_BY_SIDE = {"xla_gpu_command_buffer_scheduling_mode": "CONCURRENT"}
# The older emitters compile in half the time. A later XLA lacks them.
_QUICK = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}
RUN_ONCE = {**_QUICK, "xla_backend_optimization_level": 0}


def options(brief: bool = False) -> dict[str, Any]:
    """For the default back end. A `brief` program runs for less time than it takes to compile."""
    on_cpu = _QUICK | {"xla_backend_optimization_level": 1} if brief else {}
    return {"cpu": on_cpu, "gpu": _REPEATABLE | _SIDE_BY_SIDE}.get(jax.default_backend(), {})


@functools.cache
def _pool() -> concurrent.futures.ThreadPoolExecutor:
    return concurrent.futures.ThreadPoolExecutor(devices.cores(), "compile")


def in_background(
    lowered: jax.stages.Lowered, settings: dict[str, Any]
) -> concurrent.futures.Future[jax.stages.Compiled]:
    """XLA does not hold Python's lock, so the next program is traced while this one compiles."""
    return _pool().submit(lowered.compile, settings)
