"""Lets a process use its freed memory again, where each gate would otherwise fault in new pages."""

import ctypes
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3


def keep_freed_memory() -> None:
    """Keep up to 128 MiB. It changes the whole process, so only a node's own should call it."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_TRIM_THRESHOLD, 128 << 20)
        libc.mallopt(_TOP_PAD, 16 << 20)
