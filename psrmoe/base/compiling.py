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
_ON_A_CPU: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
# With no core to spare, threads that share one operation only get in each other's way.
_A_DEVICE_A_CORE = {
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_enable_concurrency_optimized_scheduler": False,
}


def options(local_devices: int) -> dict[str, Any]:
    """For a program on so many devices of the default back end."""
    if (backend := jax.default_backend()) == "cpu":
        return _ON_A_CPU | (_A_DEVICE_A_CORE if local_devices >= devices.cores() else {})
    return dict(_ON_A_GPU) if backend == "gpu" else {}


@functools.cache
def _pool() -> concurrent.futures.ThreadPoolExecutor:
    # One compile keeps two cores busy. More at a time would only hold more memory.
    return concurrent.futures.ThreadPoolExecutor(max(1, devices.cores() // 2), "compile")


def in_background(
    lowered: jax.stages.Lowered, local_devices: int
) -> concurrent.futures.Future[jax.stages.Compiled]:
    """XLA does not hold Python's lock, so the next program is traced while this one compiles."""
    return _pool().submit(lowered.compile, options(local_devices))
