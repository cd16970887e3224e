"""Work on several threads. NumPy releases the GIL, so with BLAS held to one thread they use every core."""

import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREADS_FROM_ENTRIES = 2**20  # about a millisecond of work, which repays handing it to threads

_limiting_blas = threading.Lock()


def in_order(function: Callable[[Item], Result], items: Iterable[Item], threads: int | None) -> Iterator[Result]:
    """`map` on threads; None means one for each core. Results keep their order, so no sum depends on timing."""
    if threads is None:
        threads = _available_cores()
    # NumPy's error state belongs to a thread, so the caller's does not reach the pool.
    quiet_function = np.errstate(all="ignore")(function)
    with single_threaded_blas():
        if threads == 1:
            yield from map(quiet_function, items)
        else:
            yield from _pool(threads).map(quiet_function, items)


def over_columns(
    function: Callable[[Item], Result], columns: Collection[Item], rows: int, threads: int | None
) -> list[Result]:
    """`map` over columns of so many rows, on threads only if they are long enough to repay them."""
    if rows * len(columns) > _THREADS_FROM_ENTRIES:
        return list(in_order(function, columns, threads))
    return list(map(function, columns))


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread, unless an outer call or another thread already does.

    Only the thread that set a limit can lift it: MKL keeps a limit for each thread, and for OpenBLAS threadpoolctl
    ignores the others. So one thread at a time sets it, and lifts it without waiting for concurrent fits.
    """
    if not _limiting_blas.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _limiting_blas.release()


def _available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _blas() -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="poisreg")


# A forked process inherits the pools, but not their threads.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
