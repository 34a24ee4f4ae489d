"""A process's use of memory."""

import ctypes
import resource
import sys
from contextlib import suppress
from pathlib import Path


def keep_freed_memory() -> None:
    """glibc returns each large temporary to the system, which slows a training down."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, 2**28)
        mallopt(mmap_threshold, 2**25)


def peak_mb() -> float:
    """This process's own peak. On Linux, getrusage counts its parent's too, so it comes second."""
    with suppress(OSError, IndexError):  # sandboxes such as gVisor leave the line out
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit
