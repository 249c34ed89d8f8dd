"""This process's cores, accelerators and memory."""

import contextlib
import importlib.util
import os
import subprocess
from pathlib import Path
from typing import Any

from psrmoe.base import processes
from psrmoe.base.errors import InputError

_MOST_CPU_DEVICES = 16
# LLVM unrolls a loop over few channels, and then vectorises the one around it with slow gathers.
_NO_UNROLLING = (
    "--xla_backend_extra_options=xla_cpu_disable_loop_unrolling,xla_cpu_disable_slp_vectorizer"
)


def may_have_accelerator() -> bool:
    if platforms := os.environ.get("JAX_PLATFORMS"):
        return platforms != "cpu"
    return any(importlib.util.find_spec(name) for name in ("jax_plugins", "libtpu"))


def accelerators() -> tuple[str, int]:
    """JAX's back end and device count. Another process asks, as asking takes hold of them."""
    if not may_have_accelerator():
        return "cpu", 0
    script = "import jax; print(jax.default_backend(), jax.local_device_count())"
    environment = processes.child_environment() | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    answer = subprocess.run(
        [*processes.PYTHON, "-c", script], capture_output=True, text=True, env=environment
    )
    if answer.returncode:
        raise InputError(f"JAX cannot start: {answer.stderr.strip().rpartition(chr(10))[2]}")
    backend, count = answer.stdout.split()[-2:]
    return backend, int(count)


def cores() -> int:
    """The CPU cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def most_that_divide(batch_size: int, available: int) -> int:
    """How many of the `available` devices can take equal shares of a batch."""
    return max(n for n in range(1, available + 1) if batch_size % n == 0)


def _tune_cpu_compiler() -> None:
    """XLA takes this only from the environment, as JAX starts. A user's own setting stays."""
    given = os.environ.get("XLA_FLAGS", "").strip()
    names_a_file = given and not given.startswith("-")
    if not (names_a_file or "xla_backend_extra_options" in given):
        os.environ["XLA_FLAGS"] = f"{given} {_NO_UNROLLING}".strip()


def use_all_cores(batch_size: int = 32) -> None:
    """On a CPU, give each core a device of its own, unless JAX has computed something already.

    These networks' operations are too small for XLA to share well among threads, so one device
    is hardly faster on two cores than on one. Under pmap, each core runs whole windows instead.
    The device count divides `batch_size`. A count that the user has set is left alone. It also
    adds an option for the CPU's compiler to `XLA_FLAGS`.
    """
    use_cores(cores(), batch_size)


def use_cores(count: int, batch_size: int) -> None:
    """`use_all_cores`, for a process that has `count` cores and this share of each batch."""
    import jax

    if may_have_accelerator():
        return
    _tune_cpu_compiler()
    chosen = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if chosen or jax.config.values["jax_num_cpu_devices"] >= 0:
        return
    most = max(1, min(count, _MOST_CPU_DEVICES, batch_size // 2))
    with contextlib.suppress(RuntimeError):  # JAX has started, and its devices are fixed.
        jax.config.update("jax_num_cpu_devices", most_that_divide(batch_size, most))


def host() -> Any:
    """The CPU's device, or the first one where JAX_PLATFORMS leaves the CPU out."""
    import jax

    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return jax.local_devices()[0]


def device_memory() -> int:
    """The bytes that each local device can use."""
    import jax
    import psutil

    if stats := jax.local_devices()[0].memory_stats():
        return stats["bytes_limit"]
    free = psutil.virtual_memory().available
    # In a container, the kernel still reports the host's memory.
    with contextlib.suppress(OSError, ValueError):
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free // jax.local_device_count()
