"""Tune glibc's heap for XLA's CPU back end, which allocates its scratch memory anew at every call.

Nothing here acts until `tune` is called, or under another C library.
"""

import contextlib
import ctypes
import mmap
import platform
from collections.abc import Iterator

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_MADV_HUGEPAGE = 14
_HEAP_BYTES = 1536 << 20
# A block this large is taken to come from the heap's untouched top.
_LARGER_THAN_ANY_HOLE = 512 << 20

_libc: ctypes.CDLL | None = None
_plugs: list[int] = []


def tune() -> None:
    """Keep freed memory, in one heap of huge pages. Call it before JAX starts its threads.

    By default glibc hands a large block back to the kernel, and every step faults it in again.
    """
    global _libc
    if _libc or platform.libc_ver()[0] != "glibc":
        return
    _libc = ctypes.CDLL(None)
    _libc.malloc.argtypes, _libc.malloc.restype = [ctypes.c_size_t], ctypes.c_void_p
    _libc.free.argtypes = [ctypes.c_void_p]
    _libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
    _libc.mallopt(_M_MMAP_MAX, 0)
    _libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    _libc.mallopt(_M_ARENA_MAX, 1)
    # Only addresses are reserved. Memory is taken as it is used.
    if block := _libc.malloc(_HEAP_BYTES):
        _libc.madvise(block - block % mmap.PAGESIZE, _HEAP_BYTES, _MADV_HUGEPAGE)
        _libc.free(block)


def _plug_holes(libc: ctypes.CDLL) -> None:
    top = libc.malloc(_LARGER_THAN_ANY_HOLE) or 0
    libc.free(top)
    budget = _HEAP_BYTES
    for size in 1 << 20, 1 << 16, 1 << 12, 1 << 10:
        while budget > 0 and (block := libc.malloc(size)):
            _plugs.append(block)
            budget -= size
            if block >= top:
                break


def _unplug() -> None:
    while _libc and _plugs:
        _libc.free(_plugs.pop())


def compact() -> None:
    """Make the calls that follow run in one compact piece of memory.

    Compiling leaves hundreds of megabytes of holes. glibc would deal a step's buffers out among
    them in turn, so that they are seldom in the cache. The holes are held until the next compile.
    """
    _unplug()
    if _libc:
        _plug_holes(_libc)


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Wrap a call that compiles: lend it the holes, and `compact` after it."""
    _unplug()
    yield
    compact()
