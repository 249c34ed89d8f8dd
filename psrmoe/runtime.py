"""The process around a run: its cache folder, its memory, and JAX's global settings."""

import contextlib
import importlib.util
import io
import os
import subprocess
import sys
from pathlib import Path

from psrmoe import allocator
from psrmoe.errors import InputError

_MOST_CPU_DEVICES = 16
# Without -P, a child would import from the current folder, and run any `numpy.py` that lies there.
PYTHON = (sys.executable, "-P")


def child_environment() -> dict[str, str]:
    """Under which a child imports the libraries that this process has, and this very psrmoe."""
    here = os.getcwd()
    paths = [path for path in sys.path if os.path.abspath(path) != here]
    return os.environ | {"PYTHONPATH": os.pathsep.join([*paths, str(Path(__file__).parents[1])])}


def cache_dir() -> Path:
    """Where downloads, prepared data and compiled programs are kept."""
    import platformdirs

    folder = os.environ.get("PSRMOE_CACHE") or platformdirs.user_cache_dir("psrmoe")
    path = Path(folder).expanduser().absolute()
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot use {path} as the cache: {error.strerror}. Set PSRMOE_CACHE to a folder."
        ) from None
    return path


def quiet_stdout() -> contextlib.AbstractContextManager:
    """Drop what a library prints about its own progress."""
    return contextlib.redirect_stdout(io.StringIO())


def may_have_accelerator() -> bool:
    if platforms := os.environ.get("JAX_PLATFORMS"):
        return platforms != "cpu"
    return any(importlib.util.find_spec(name) for name in ("jax_plugins", "libtpu"))


def accelerators() -> tuple[str, int]:
    """JAX's back end and device count. Another process asks, as asking takes hold of them."""
    if not may_have_accelerator():
        return "cpu", 0
    script = "import jax; print(jax.default_backend(), jax.local_device_count())"
    environment = child_environment() | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    answer = subprocess.run(
        [*PYTHON, "-c", script], capture_output=True, text=True, env=environment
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


def use_all_cores(batch_size: int = 32) -> None:
    """On a CPU, give each core a device of its own. Call it before JAX computes anything.

    These networks' operations are too small for XLA to share well among threads, so one device
    is hardly faster on two cores than on one. Under pmap, each core runs whole windows instead.
    The device count divides `batch_size`. A count that the user has set is left alone.
    """
    use_cores(cores(), batch_size)


def use_cores(count: int, batch_size: int) -> None:
    """`use_all_cores`, for a process that has `count` cores and this share of each batch."""
    import jax

    allocator.tune()
    chosen = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if chosen or jax.config.values["jax_num_cpu_devices"] >= 0 or may_have_accelerator():
        return
    most = max(1, min(count, _MOST_CPU_DEVICES, batch_size // 2))
    devices = max(n for n in range(1, most + 1) if batch_size % n == 0)
    jax.config.update("jax_num_cpu_devices", devices)


def cache_compiled_programs() -> None:
    """Turn on JAX's persistent compilation cache, in the user's own place if they have set one."""
    import jax

    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)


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
