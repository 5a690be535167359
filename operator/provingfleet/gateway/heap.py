"""Keeps glibc from holding on to the memory that requests have passed through.

grpcio reads a request in small pieces, on any of its threads, and copies each piece before it joins
them. glibc gives each thread a heap of its own and keeps what is freed there, so that every heap
would grow to the size of a request or two. With another C library, nothing is done.
"""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8


def share_among_threads() -> None:
    """Let each thread use what another has freed. Call this before the first one starts."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def give_back() -> None:
    """Return the free pages to the system, also those that lie between pages in use."""
    if _GLIBC:
        _GLIBC.malloc_trim(ctypes.c_size_t(0))
