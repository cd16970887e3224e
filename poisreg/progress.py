"""A progress bar that appears only once work has run for a while, and only where someone may be watching."""

import sys
from collections.abc import Iterable, Iterator, Sized
from itertools import chain
from time import monotonic
from typing import TypeVar

_Item = TypeVar("_Item")

DELAY_SECONDS = 2.0  # about when a user starts to wonder; for shorter work a bar would only flicker
_NOTEBOOK_KERNELS = ("ipykernel", "pyodide_kernel", "marimo")  # the packages whose streams show in a notebook's cell


def progress(items: Iterable[_Item], description: str) -> Iterator[_Item]:
    """Yield the items, and show a bar for those that remain after the delay."""
    # tqdm has a delay of its own, but importing it and building a bar takes longer than a small fit.
    deadline = monotonic() + DELAY_SECONDS
    iterator = iter(items)
    for done_count, item in enumerate(iterator):
        if monotonic() > deadline and _is_watched(sys.stderr):
            total = len(items) if isinstance(items, Sized) else None
            yield from _with_bar(chain([item], iterator), description, total, done_count)
            return
        yield item


def _is_watched(stream: object) -> bool:
    """Whether a stream is a terminal or a notebook's. It may also be a log, closed, or None as under pythonw."""
    if type(stream).__module__.startswith(_NOTEBOOK_KERNELS):
        return True
    is_terminal = getattr(stream, "isatty", None)
    return is_terminal is not None and not getattr(stream, "closed", False) and is_terminal()


def _with_bar(items: Iterable[_Item], description: str, total: int | None, done_count: int) -> Iterable[_Item]:
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # or tqdm would start a thread, and warn where it cannot

    return Bar(items, desc=description, total=total, initial=done_count, leave=False)
