"""This runs native code on several cores at once. Python's global lock is free meanwhile."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait


def cores() -> int:
    """Return how many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def side_by_side(work: Callable[..., float], calls: Sequence[tuple[int, ...]]) -> list[float]:
    """Return `work(*arguments)` for each of the calls. This thread does the first one itself."""
    if len(calls) == 1:
        return [work(*calls[0])]
    others = [_workers(os.getpid()).submit(work, *arguments) for arguments in calls[1:]]
    try:
        return [work(*calls[0]), *(other.result() for other in others)]
    except KeyboardInterrupt:
        wait(others)  # they are writing to memory that is about to be freed
        raise


@functools.cache
def _workers(process: int) -> ThreadPoolExecutor:
    """Return this process's own pool, since a forked one has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="tinygrad_edu")
