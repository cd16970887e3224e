"""Where blocks come from. Every pass over the data is a sum over the blocks of a source."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import reduce
from typing import Any

from poisreg.design.block import Block
from poisreg.design.sums import add
from poisreg.design.threads import in_order, single_threaded_blas

Visit = Callable[..., Any]
Merge = Callable[[Any, Any], Any]

_BLOCK_ENTRIES = 2**19  # a block's working arrays stay near the cache
_WORKING_COLUMNS = 8
_FEWEST_ROWS = 2048


def _block_rows(rows: Block, width: int) -> int:
    layout = rows.layout
    most = _BLOCK_ENTRIES // (layout.dense + _WORKING_COLUMNS + width)
    if not width:
        # A block must outweigh the tables that it returns.
        most = max(most, _FEWEST_ROWS, *layout.table_sizes)
    count = -(-len(rows) // max(most, 64))
    return len(rows) if count <= 1 else -(-len(rows) // (count + count % 2))


def over_blocks(visit: Visit, columns: Sequence[Any], width: int, threads: int | None) -> Iterator[Any]:
    """Visit one stretch of rows block by block. `columns` is a Block, then anything else of its length."""
    step = _block_rows(columns[0], width)
    if step == len(columns[0]):
        return iter([visit(*(column.gathered() if isinstance(column, Block) else column for column in columns))])
    stretches = (slice(start, start + step) for start in range(0, len(columns[0]), step))
    return in_order(lambda rows: visit(*(column[rows] for column in columns)), stretches, threads)


class Blocks(ABC):
    is_small = False  # a single block

    @abstractmethod
    def reduce(self, visit: Visit, *companions: Any, merge: Merge = add, width: int = 0) -> Any:
        """Merge `visit(block, ...)` over all blocks, in row order.

        `companions` are sources of the same kind and rows, whose slices `visit` gets too. `width` is the
        number of columns in any matrix that `visit` forms; blocks shrink to suit it.
        """

    def busy(self) -> AbstractContextManager[None]:
        """Held over a run of passes: idle BLAS threads spin, and would take cores from the next pass."""
        return single_threaded_blas()

    def changed(self, change: Callable[[Block], Block]) -> "Blocks":
        """The same rows, with another response, other weights or other offsets."""
        return _Changed(self, change)


@dataclass
class _Changed(Blocks):
    original: Blocks
    change: Callable[[Block], Block]

    def __post_init__(self) -> None:
        self.is_small = self.original.is_small

    def reduce(self, visit: Visit, *companions: Any, merge: Merge = add, width: int = 0) -> Any:
        def visit_changed(block: Block, *others: Block) -> Any:
            return visit(self.change(block), *others)

        return self.original.reduce(visit_changed, *companions, merge=merge, width=width)

    def busy(self) -> AbstractContextManager[None]:
        return self.original.busy()


class InMemory(Blocks):
    def __init__(self, data: Block, threads: int | None = None) -> None:
        self.is_small = _block_rows(data, 0) == len(data)
        self.data, self.threads = data.gathered() if self.is_small else data, threads

    def reduce(self, visit: Visit, *companions: Any, merge: Merge = add, width: int = 0) -> Any:
        if self.is_small and not width and not companions:
            return visit(self.data)
        columns = [self.data, *(companion.data for companion in companions)]
        return reduce(merge, over_blocks(visit, columns, width, self.threads))

    def busy(self) -> AbstractContextManager[None]:
        return nullcontext() if self.is_small else super().busy()
