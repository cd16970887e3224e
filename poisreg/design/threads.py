"""Threads over blocks. NumPy releases the GIL, so with BLAS held to one thread they use every core."""

import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

_THREADS_FROM_ENTRIES = 2**20


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="poisreg")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_limiting_blas = threading.Lock()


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


def in_order(function: Callable[[Any], Any], items: Iterable[Any], threads: int | None) -> Iterator[Any]:
    """`map` on threads. Results come in the order of the items, so sums do not depend on timing."""
    if threads is None:
        threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # NumPy's error state belongs to a thread.
    quiet = np.errstate(all="ignore")(function)
    with single_threaded_blas():
        yield from map(quiet, items) if threads == 1 else _pool(threads).map(quiet, items)


def over_columns(function: Callable[[Any], Any], columns: Collection[Any], rows: int, threads: int | None) -> list[Any]:
    """On threads only if the columns are long enough to repay them."""
    is_large = rows * len(columns) > _THREADS_FROM_ENTRIES
    return list(in_order(function, columns, threads) if is_large else map(function, columns))
