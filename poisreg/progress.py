"""A progress bar that appears only once work has run for a while."""

from collections.abc import Iterable, Iterator, Sized
from itertools import chain
from time import monotonic
from typing import TypeVar

Item = TypeVar("Item")

DELAY_SECONDS = 2.0


def progress(items: Iterable[Item], description: str) -> Iterator[Item]:
    # tqdm has its own delay, but importing and building a bar takes longer than a small fit.
    deadline = monotonic() + DELAY_SECONDS
    remaining = iter(items)
    for done, item in enumerate(remaining):
        if monotonic() > deadline:
            from tqdm import tqdm

            total = len(items) if isinstance(items, Sized) else None
            yield from tqdm(chain([item], remaining), description, total, leave=False, initial=done)
            return
        yield item
