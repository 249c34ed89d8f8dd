"""How a process of psrmoe's own allocates memory. A user's Python process is left alone."""

import ctypes
import os
import platform

# `mallopt`'s numbers for M_MMAP_MAX, M_TRIM_THRESHOLD and M_TOP_PAD, with their values
_KEEP = {-4: 0, -1: 256 << 20, -2: 64 << 20}


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks, unless the user has set how it does.

    It would hand a step's scratch memory back to the kernel if that is over 32 MB. Faulting it
    in again then takes up to a third of each step.
    """
    tuned = any(
        name.startswith(("MALLOC_MMAP", "MALLOC_TRIM", "MALLOC_TOP")) for name in os.environ
    )
    if platform.libc_ver()[0] == "glibc" and not tuned:
        for option, value in _KEEP.items():
            ctypes.CDLL(None).mallopt(option, value)
