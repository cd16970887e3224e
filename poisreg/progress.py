"""A progress bar that appears only once work has run for a while."""

from collections.abc import Iterable, Iterator, Sized
from itertools import chain
from time import monotonic
from typing import TypeVar

_Item = TypeVar("_Item")

DELAY_SECONDS = 2.0  # about when a user starts to wonder; for shorter work a bar would only flicker


def progress(items: Iterable[_Item], description: str) -> Iterator[_Item]:
    """Yield the items, and show a bar for those that remain after the delay."""
    # tqdm has a delay of its own, but importing it and building a bar takes longer than a small fit.
    deadline = monotonic() + DELAY_SECONDS
    iterator = iter(items)
    for done_count, item in enumerate(iterator):
        if monotonic() > deadline:
            from tqdm import tqdm

            remaining = chain([item], iterator)
            total = len(items) if isinstance(items, Sized) else None
            yield from tqdm(remaining, desc=description, total=total, initial=done_count, leave=False)
            return
        yield item
