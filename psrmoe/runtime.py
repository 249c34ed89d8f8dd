"""The process around a run: its cache folder, its memory, and JAX's global settings."""

import contextlib
import ctypes
import io
import os
import platform
from pathlib import Path

import platformdirs

from psrmoe.errors import InputError

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def cache_dir() -> Path:
    """Where downloads, prepared data and compiled programs are kept."""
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


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. Call it before JAX starts its threads.

    XLA's CPU back end allocates a step's scratch memory anew at every call. By default glibc hands
    a block of over 32 MB back to the kernel, so that every step faults in all of its pages again.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(_M_ARENA_MAX, 1)


def cache_compiled_programs() -> None:
    """Turn on JAX's persistent compilation cache, in the user's own place if they have set one."""
    import jax

    if not jax.config.jax_compilation_cache_dir:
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
