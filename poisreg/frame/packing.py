"""Packs a partition's variables into a block: the numeric columns of Z side by side, and one code for each group."""

from functools import partial

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.design.threads import over_columns
from poisreg.errors import DataError, quoted, suggestion
from poisreg.formula.levels import labelled, on_levels
from poisreg.formula.values import Matrix, numbers
from poisreg.frame.columns import ModelColumns, Product
from poisreg.frame.rows import ModelRows
from poisreg.frame.variables import Variables

_SMALL_CODES_FROM_ROWS = 2**14  # with fewer, the memory saved does not repay widening the codes for each use


def pack(columns: ModelColumns, threads: int | None, variables: Variables) -> ModelRows:
    """The block shares no memory with the user's data."""
    rows = len(variables.selection)
    response = variables.response
    codes = over_columns(partial(_joint_codes, variables, columns), range(len(columns.groups)), rows, threads)
    if columns.absorbed:
        codes += variables.absorbed_codes or [factor.codes_of(variables.absorbed) for factor in columns.absorbed]
    block = Block(
        columns.design.layout,
        _numeric_columns(variables, columns.numeric, threads),
        codes,
        _numeric_columns(variables, columns.multipliers, threads),
        {predictor: offset.copy() for predictor, offset in variables.offsets.items()},
        y=np.full(rows, np.nan) if response.y is None else response.y.copy(),
        weights=_copied(response.weights),
        trials=response.trials,
        exposure=_copied(variables.exposure),
    )
    return ModelRows(block, variables.selection, threads)


def _copied(values: Floats | None) -> Floats | None:
    return None if values is None else values.copy()


def _numeric_columns(variables: Variables, products: list[Product], threads: int | None) -> Floats:
    """Columns x rows."""
    rows = len(variables.selection)
    matrix = np.empty((len(products), rows))

    def fill(place: int) -> None:
        if not products[place]:
            matrix[place] = 1  # the intercept
            return
        first, *others = products[place]
        matrix[place] = _column_of(variables, *first)
        for other in others:
            matrix[place] *= _column_of(variables, *other)

    over_columns(fill, range(len(products)), rows, threads)
    return matrix


def _column_of(variables: Variables, label: str, column: int) -> Floats:
    value = variables.values[label]
    return variables.selection.at_kept(value.values[column] if isinstance(value, Matrix) else numbers(value))


def _joint_codes(variables: Variables, columns: ModelColumns, group: int) -> Integers:
    """Each row's cell in the table of a group's factors, of which the first varies fastest."""
    rows = len(variables.selection)
    cells = columns.design.layout.cells[group]
    smallest_signed_type = np.min_scalar_type(-cells - 1)
    codes = np.zeros(rows, np.intp if rows < _SMALL_CODES_FROM_ROWS else smallest_signed_type)
    for label in reversed(columns.groups[group]):
        levels = columns.types[label].levels
        factor = on_levels(labelled(variables.selection.at_kept(variables.values[label])), levels)
        if factor.unseen:
            unseen = factor.levels[len(levels) :]
            raise DataError(
                f"{label} has new levels that the fit has not seen: {quoted(unseen)}."
                f"{suggestion(unseen[0], levels)} Its levels are {quoted(levels, 10)}."
            )
        codes *= len(levels)
        codes += factor.codes
    return codes
