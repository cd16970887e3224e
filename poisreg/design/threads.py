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


class _BlasLimit:
    """The limit is process-wide, so the first of several concurrent fits sets it and the last lifts it."""

    lock = threading.Lock()
    holders = 0
    limiter: Any = None


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    with _BlasLimit.lock:
        if not _BlasLimit.holders:
            _BlasLimit.limiter = _blas().limit(limits=1)
        _BlasLimit.holders += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.holders -= 1
            if not _BlasLimit.holders:
                _BlasLimit.limiter.restore_original_limits()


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
