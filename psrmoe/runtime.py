"""The process around a run: its cache folder, its memory, and JAX's global settings."""

import contextlib
import ctypes
import importlib.util
import io
import mmap
import os
import platform
from pathlib import Path

from psrmoe.errors import InputError

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_MADV_HUGEPAGE = 14
_HEAP_BYTES = 1536 << 20
_MOST_CPU_DEVICES = 16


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


def tune_allocator() -> None:
    """Have glibc reuse large blocks, from one heap of huge pages.

    XLA's CPU back end allocates its scratch memory anew at every call. By default glibc hands a
    large block back to the kernel, so that every step faults in its pages again. And compiling
    leaves the heap in fragments, over which a step misses the TLB unless the pages are huge.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    libc.mallopt(_M_ARENA_MAX, 1)
    libc.malloc.restype = ctypes.c_void_p
    # Only addresses are reserved. Memory is taken as it is used.
    if block := libc.malloc(ctypes.c_size_t(_HEAP_BYTES)):
        start = ctypes.c_void_p(block - block % mmap.PAGESIZE)
        libc.madvise(start, ctypes.c_size_t(_HEAP_BYTES), _MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(block))


def _may_have_accelerator() -> bool:
    if platforms := os.environ.get("JAX_PLATFORMS"):
        return platforms != "cpu"
    return any(importlib.util.find_spec(name) for name in ("jax_plugins", "libtpu"))


def use_all_cores(batch_size: int = 32) -> None:
    """On a CPU, give each core a device of its own. Call it before JAX computes anything.

    These networks' operations are too small for XLA to share well among threads, so one device
    is hardly faster on two cores than on one. Under pmap, each core runs whole windows instead.
    The device count divides `batch_size`. A count that the user has set is left alone.
    """
    import jax

    tune_allocator()
    chosen = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if chosen or jax.config.values["jax_num_cpu_devices"] >= 0 or _may_have_accelerator():
        return
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    most = max(1, min(cores, _MOST_CPU_DEVICES, batch_size // 2))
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
