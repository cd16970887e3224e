"""Some rows of a model, and the three products with their part of Z: Zb, Z'v and Z'WZ."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.groupings import Grouping
from poisreg.design.layout import Indicators, Layout
from poisreg.design.products import WIDE, SumByCode, inner_products, sum_by_code
from poisreg.predictors import Predictor

RowChoice = slice | Integers | Mask
_CANCELS = 1e-9  # a sum that is this small beside its terms is their rounding error


@dataclass(eq=False, slots=True)
class Block:
    """Z's part of some rows, with their response, weights and offsets."""

    layout: Layout
    numeric: Floats  # columns x rows
    codes: list[Integers]  # for each group of factors, each row's cell
    multipliers: Floats  # columns x rows: the numbers that interact with factors
    offsets: dict[Predictor, Floats]  # of the predictors that have any
    y: Floats
    weights: Floats | None = None  # R's prior weights, times any trials
    trials: Floats | None = None  # of a response cbind(successes, failures)
    exposure: Floats | None = None  # multiplies the mean, under a link where no offset can
    groupings: tuple[Grouping, ...] = ()  # the random part of a mixed model
    _sums_by_group: dict[int, SumByCode] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: RowChoice) -> "Block":
        """A slice of rows is a view of their numbers, and not a copy."""

        def chosen(column: Floats | None) -> Floats | None:
            return None if column is None else column[rows]

        return Block(
            self.layout,
            _columns(self.numeric, rows),
            # Codes are stored small. NumPy would widen them anew in every take and bincount.
            [codes[rows].astype(np.intp, copy=False) for codes in self.codes],
            _columns(self.multipliers, rows),
            {predictor: offset[rows] for predictor, offset in self.offsets.items()},
            self.y[rows],
            chosen(self.weights),
            chosen(self.trials),
            chosen(self.exposure),
            tuple(grouping[rows] for grouping in self.groupings),
        )

    def without_absorbed(self) -> "Block":
        """The same rows, for products with the formula's own columns."""
        return replace(self, layout=self.layout.without_absorbed)

    def without_predictors(self) -> "Block":
        """The same rows for a likelihood alone, which are quicker to choose from."""
        return replace(self, numeric=self.numeric[:0], codes=[], multipliers=self.multipliers[:0], offsets={})

    def row_weights(self) -> Floats:
        return self.weighted(np.ones(len(self)))

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def exposed(self, rates: Floats) -> Floats:
        """Values for a unit of exposure as values for the exposure of each row."""
        return rates if self.exposure is None else rates * self.exposure

    def rates_and_weights(self) -> tuple[Floats, Floats | None]:
        """The response and weights of a GLM. A count y of mean t mu is to it the rate y / t with the weight t."""
        if self.exposure is None:
            return self.y, self.weights
        return self.y / self.exposure, self.weighted(self.exposure)

    def times(self, coefficients: Floats) -> Floats:
        """Z times a vector, or times a matrix (which gives rows x columns), in the precision of `coefficients`."""
        layout = self.layout
        if layout.numeric_width == 1:  # matmul is slow on a single column
            product = np.multiply.outer(self.numeric[0], coefficients[0])
        else:
            product = self.numeric.T @ coefficients[: layout.numeric_width]
        for run, span in zip(layout.runs, layout.spans, strict=True):
            by_row = coefficients[span].take(self.codes[run.group], axis=0)
            product += self._multiplied(by_row.T, run).T
        return product

    def times_without_rounding(self, coefficients: Floats, sizes: Floats) -> Floats:
        """As `times`, but exactly 0 where the terms cancel. `sizes` bounds the terms within each coefficient."""
        product = self.times(coefficients)
        absolute = replace(self, numeric=np.abs(self.numeric), multipliers=np.abs(self.multipliers))
        product[np.abs(product) < _CANCELS * absolute.times(sizes)] = 0
        return product

    def as_sparse(self) -> sparse.csr_array:
        """Z itself."""
        parts = [sparse.csr_array(self.numeric.T)]
        for run in self.layout.runs:
            values = self._multiplied(np.ones(len(self)), run)
            places = (np.arange(len(self)), self.codes[run.group])
            parts.append(sparse.csr_array((values, places), shape=(len(self), self.layout.cells[run.group])))
        return sparse.hstack(parts, format="csr")

    def transposed_times(self, values: Floats) -> Floats:
        """Z'v."""
        numeric_sums = self.numeric @ values
        if not self.layout.runs:
            return numeric_sums
        cell_sums = [self._sum_by_cell(run.group)(self._multiplied(values, run)) for run in self.layout.runs]
        return np.concatenate([numeric_sums, *cell_sums])

    def transposed_times_matrix(self, matrix: Floats) -> Floats:
        """Z'V, for V of rows x columns."""
        parts: list[Floats] = [self.numeric @ matrix]
        column_starts = np.arange(len(self) + 1)
        for run in self.layout.runs:
            values = self._multiplied(np.ones(len(self), matrix.dtype), run)
            shape = (self.layout.cells[run.group], len(self))
            parts.append(sparse.csc_array((values, self.codes[run.group], column_starts), shape=shape) @ matrix)
        return np.vstack(parts, dtype=float)

    def cross(self, weights: Floats, in_single_precision: bool = False) -> list[Floats]:
        """The parts of Z'WZ on and below its diagonal. They add over blocks, and `Layout.assemble` joins them."""
        runs = self.layout.runs
        if self.layout.numeric_width >= WIDE and (weights >= 0).all():
            sums = [self._symmetric_product(weights, np.float32 if in_single_precision else np.float64)]
            if not runs:
                return sums
            weighted = self.numeric * weights
        else:
            weighted = self.numeric * weights
            sums = [inner_products(weighted, self.numeric)]
        for place, run in enumerate(runs):
            sums.append(self._sum_columns_by_cell(run.group, self._multiplied(weighted, run)))
            run_weights = self._multiplied(weights, run)
            for other in runs[: place + 1]:
                sums.append(self._two_way_table(run.group, other.group, self._multiplied(run_weights, other)))
        return sums

    def _symmetric_product(self, weights: Floats, precision: type[np.floating]) -> Floats:
        """The numeric columns' part, for weights that are not negative. BLAS computes only half of A A'."""
        scaled = self.numeric.astype(precision)
        scaled *= np.sqrt(weights).astype(precision)
        return (scaled @ scaled.T).astype(float)

    def _multiplied(self, values: Floats, run: Indicators) -> Floats:
        return values if run.multiplier is None else values * self.multipliers[run.multiplier]

    def _sum_by_cell(self, group: int) -> SumByCode:
        if group not in self._sums_by_group:
            self._sums_by_group[group] = sum_by_code(self.codes[group], self.layout.cells[group])
        return self._sums_by_group[group]

    def _sum_columns_by_cell(self, group: int, columns: Floats) -> Floats:
        """Cells x columns."""
        cells = self.layout.cells[group]
        if cells <= len(columns):
            # For many columns and few cells, one matrix product beats a sum for each column.
            indicators = (self.codes[group] == np.arange(cells)[:, None]).astype(float)
            return inner_products(indicators, columns)
        sum_by_cell = self._sum_by_cell(group)
        sums = np.empty((len(columns), cells))
        for place, column in enumerate(columns):
            sums[place] = sum_by_cell(column)
        return sums.T

    def _two_way_table(self, first: int, second: int, values: Floats) -> Floats:
        """The sums by the cells of two groups. For one group with itself, only the diagonal."""
        if first == second:
            return self._sum_by_cell(first)(values)
        height = self.layout.cells[first]
        width = self.layout.cells[second]
        joint_codes = np.multiply(self.codes[first], width, dtype=np.intp)
        joint_codes += self.codes[second]
        return sum_by_code(joint_codes, height * width)(values).reshape(height, width)


def end_to_end(blocks: list[Block]) -> Block:
    """The rows of several blocks, which have no groupings."""
    first = blocks[0]

    def joined(columns: list[Floats | None]) -> Floats | None:
        present = [column for column in columns if column is not None]
        return np.concatenate(present) if present else None

    return Block(
        first.layout,
        np.hstack([block.numeric for block in blocks]),
        [np.concatenate(codes) for codes in zip(*(block.codes for block in blocks), strict=True)],
        np.hstack([block.multipliers for block in blocks]),
        {predictor: np.concatenate([block.offsets[predictor] for block in blocks]) for predictor in first.offsets},
        np.concatenate([block.y for block in blocks]),
        joined([block.weights for block in blocks]),
        joined([block.trials for block in blocks]),
        joined([block.exposure for block in blocks]),
    )


def _columns(matrix: Floats, chosen: RowChoice) -> Floats:
    """`matrix[:, chosen]`. `take` is quicker, and keeps each row of the matrix in one piece."""
    if isinstance(chosen, np.ndarray) and chosen.dtype != bool:
        return matrix.take(chosen, axis=1)
    return matrix[:, chosen]
