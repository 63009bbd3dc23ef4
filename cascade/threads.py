"""How many threads the native code and NumPy use."""

import math
import operator
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from pathlib import Path, PurePosixPath

from cascade.errors import OptionError, check_type

MAX_THREADS = 1024
_default: int | None = None


def set_num_threads(n: int | None) -> None:
    """Set the default for training and detection. None or 0 means every core that it may use."""
    global _default
    _default = thread_count(n) if n else None


def thread_count(asked: int | None = None) -> int:
    if asked is not None:
        check_type("threads", asked, Integral, "a whole number")
        if operator.index(asked) < 1:
            raise OptionError(f"threads must be at least 1, not {asked}")
        return min(operator.index(asked), MAX_THREADS)
    if _default is not None:
        return _default
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, cpu_quota())


@contextmanager
def blas_on_one_thread() -> Iterator[None]:
    """NumPy would give a large matrix product a thread for each core, whatever we were granted."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        yield


@cache
def cpu_quota(root: str = "/") -> int:
    """The cores' worth of time that Linux grants this process, as `docker run --cpus` sets it.

    Threads beyond it would use up each period's time early, and then all be paused.
    """
    quota = MAX_THREADS
    for line in _words(Path(root, "proc/self/cgroup")):
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 1 of control groups names its controllers, and version 2 none.
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        own = PurePosixPath(group.lstrip("/"))
        for path in (own, *own.parents):
            folder = Path(root, "sys/fs/cgroup", controllers, path)
            limit = [word for name in files for word in _words(folder / name)]
            if len(limit) == 2 and all(map(str.isdigit, limit)):  # no limit is "max" or -1
                quota = min(quota, math.ceil(int(limit[0]) / int(limit[1])))
    return quota


def _words(path: Path) -> list[str]:
    try:
        return os.fsdecode(path.read_bytes()).split()
    except OSError:
        return []
