"""Work on several threads. NumPy releases the GIL, so with BLAS held to one thread they use every core."""

import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from poisreg.machine import usable_cores

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

    from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREADS_FROM_ENTRIES = 2**20  # about a millisecond of work, which repays handing it to threads

_THREAD_NAME = "poisreg-pool"
_limiting_blas = threading.Lock()


def in_order(function: Callable[[Item], Result], items: Iterable[Item], threads: int | None) -> Iterator[Result]:
    """`map` on threads; None means one for each core. Results keep their order, so no sum depends on timing."""
    # NumPy's error state belongs to a thread, so the caller's does not reach the pool.
    quiet_function = np.errstate(all="ignore")(function)
    with single_threaded_blas():
        items = list(items)
        try:
            results = _started(quiet_function, items, threads)
        except RuntimeError:  # no thread can start in a browser, or once the main thread has ended
            _pool.cache_clear()  # and with it the work that was queued
            results = map(quiet_function, items)
        yield from results


def _started(function: Callable[[Item], Result], items: list[Item], threads: int | None) -> Iterator[Result]:
    """The results to come. What `function` raises comes with them, and not from this call."""
    threads = threads or usable_cores()
    # A worker that waited for its own pool could wait for ever.
    is_in_pool = threading.current_thread().name.startswith(_THREAD_NAME)
    return map(function, items) if threads == 1 or is_in_pool else _pool(threads).map(function, items)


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


@cache
def _blas() -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(threads: int) -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor  # even this fails once the main thread has ended

    return ThreadPoolExecutor(threads, thread_name_prefix=_THREAD_NAME)


# A forked process inherits the pools, but not their threads.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
