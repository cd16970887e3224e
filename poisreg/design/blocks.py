"""A model's rows as blocks. Every pass over the data is a sum over them.

Each partition is cut into blocks that fit in the processor's cache. They are merged in row order, and their size
does not depend on the number of threads, so neither does any result.
"""

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from math import ceil
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from poisreg.arrays import Mask
from poisreg.design.block import Block, end_to_end
from poisreg.design.partitions import InMemory, Partitions
from poisreg.design.small_block import written_out_if_small
from poisreg.design.sums import add
from poisreg.design.threads import in_order, single_threaded_blas
from poisreg.errors import DataError

Result = TypeVar("Result")

_BLOCK_ENTRIES = 2**19  # 4 MB of doubles, so that a block's arrays stay near the cache
_WORKING_COLUMNS = 8  # about so many vectors (eta, mu, W and the like) are formed for a block
_FEWEST_ROWS = 2048  # with fewer, a block's fixed costs outweigh what the cache saves
_FEWEST_WIDE_ROWS = 64  # the same where a visit forms wide matrices, whose memory matters more
# OpenBLAS starts no threads for a smaller Z, or for fewer multiplications in Z'WZ. Limiting it would only cost time.
_UNTHREADED_ENTRIES = 8192
_UNTHREADED_MULTIPLICATIONS = 2**18


class Blocks:
    """All rows of a model, in memory or on Dask."""

    def __init__(self, partitions: Partitions[Block]) -> None:
        self._partitions = partitions
        self._only_block: Block | None = None
        if isinstance(partitions, InMemory) and _block_length(partitions.item) == len(partitions.item):
            self._only_block = written_out_if_small(partitions.item)
        self.is_small = self._only_block is not None
        self._is_too_small_for_threads = self._only_block is not None and _is_too_small_for_threads(self._only_block)

    def reduce(
        self,
        visit: Callable[..., Result],
        *companions: "Blocks",
        merge: Callable[[Result, Result], Result] = add,
        width: int = 0,
    ) -> Result:
        """Merge `visit(block)` over all blocks, in row order.

        `companions` are other models' blocks of the same rows, which `visit` gets as further arguments. `width` is
        the number of columns of any matrix that `visit` forms; blocks shrink to suit it.
        """
        block = self._only_block
        if block is not None and not companions and (not width or _block_length(block, width) == len(block)):
            if self._is_too_small_for_threads:
                return visit(block)
            with single_threaded_blas():
                return visit(block)
        over_partition = partial(_reduce_partition, visit, merge, width, self.threads)
        with self.busy():
            if self.is_small:
                return self._beside(companions).reduce(over_partition, merge)
            return self._beside(companions).reduce(partial(_unless_empty, over_partition), merge)

    def map(self, visit: Callable[[Block], Result]) -> Iterator[Result]:
        """`visit(block)` for each block, in row order. The rows must be in memory."""
        return over_blocks(visit, self._only_block or self.in_memory(), threads=self.threads)

    def gathered(self, is_chosen: Callable[[Block], Mask]) -> Block:
        """Some of the rows as one block in memory, for a model without random effects."""
        return end_to_end(self.reduce(lambda block: [block[is_chosen(block)]], merge=operator.add))

    def changed(self, change: Callable[..., Block], *companions: "Blocks") -> "Blocks":
        """The same rows with another response, other weights or other offsets: `change(block, *companion_blocks)`.

        `change` gets a whole partition at once, which may have no rows.
        """
        return Blocks(self._beside(companions).map(partial(_change_partition, change)))

    @property
    def threads(self) -> int | None:
        """How many the work on these rows may use; None for one on each core."""
        return self._partitions.threads

    def in_memory(self) -> Block:
        """All rows as one block, for models that take no Dask frame."""
        assert isinstance(self._partitions, InMemory)
        return self._partitions.item

    def busy(self) -> AbstractContextManager[None]:
        """Holds BLAS to one thread, over a run of passes and the algebra between them.

        Its idle threads spin, and would take cores from the next pass. On a shared machine each product would also
        wait until all of them have had their turn.
        """
        return nullcontext() if self._is_too_small_for_threads else single_threaded_blas()

    def _beside(self, companions: Sequence["Blocks"]) -> Partitions[tuple[Block, ...]]:
        return self._partitions.zip(*(companion._partitions for companion in companions))


def over_blocks(
    visit: Callable[..., Result],
    rows: Block,
    *companions: Block | NDArray[np.generic],
    width: int = 0,
    threads: int | None,
) -> Iterator[Result]:
    """The results of `visit` on the blocks of one partition. It also gets those rows of each of the `companions`."""
    length = _block_length(rows, width)
    if length == len(rows):
        return iter([visit(rows, *companions)])

    def visit_from(start: int) -> Result:
        stretch = slice(start, start + length)
        return visit(rows[stretch], *(companion[stretch] for companion in companions))

    return in_order(visit_from, range(0, len(rows), length), threads)


def _block_length(rows: Block, width: int = 0) -> int:
    """How many of these rows go into each block."""
    layout = rows.layout
    # A block should also outweigh the tables of sums that it returns.
    shortest = _FEWEST_WIDE_ROWS if width else max([_FEWEST_ROWS, *layout.table_sizes])
    longest = max(shortest, _BLOCK_ENTRIES // (layout.numeric_width + _WORKING_COLUMNS + width))
    if len(rows) <= longest:
        return len(rows)
    pairs_of_blocks = ceil(len(rows) / (2 * longest))  # an even number leaves neither of two cores idle
    return ceil(len(rows) / (2 * pairs_of_blocks))


def _is_too_small_for_threads(rows: Block) -> bool:
    if len(rows.groupings) > 1:  # crossed groups have a dense matrix of their own, however few the rows are
        return False
    entries = len(rows) * rows.layout.width
    return entries <= _UNTHREADED_ENTRIES and entries * rows.layout.width <= _UNTHREADED_MULTIPLICATIONS


def _reduce_partition(
    visit: Callable[..., Result],
    merge: Callable[[Result, Result], Result],
    width: int,
    threads: int | None,
    blocks: tuple[Block, ...],
) -> Result:
    _require_same_length(blocks)
    return functools.reduce(merge, over_blocks(visit, *blocks, width=width, threads=threads))


def _unless_empty(function: Callable[[tuple[Block, ...]], Any], blocks: tuple[Block, ...]) -> Any:
    """A filter can leave some of Dask's partitions without rows, which a visit need not expect."""
    return function(blocks) if any(len(block) for block in blocks) else None


def _change_partition(change: Callable[..., Block], blocks: tuple[Block, ...]) -> Block:
    _require_same_length(blocks)
    return change(*blocks)


def _require_same_length(blocks: tuple[Block, ...]) -> None:
    if any(len(block) != len(blocks[0]) for block in blocks):
        raise DataError("The fits are not on the same rows of one Dask frame.")
