"""The terms of minus the log-likelihood beyond its quadratic approximation, for many changes of beta in one pass.

A change b moves each row's predictors by X b. The row's likelihood is a power series in those moves, with a term for
each product of them, such as mean * mean * zero. Its coefficients are derivatives of the row's information. They are
taken by differences, so that a likelihood needs no formulas for them.
"""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, reduce
from math import factorial, prod
from typing import NamedTuple, TypeAlias

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.design.blocks import Blocks
from poisreg.design.sums import add
from poisreg.design.threads import in_order
from poisreg.engine.poles import has_pole, predictor_units
from poisreg.engine.problem import Problem
from poisreg.predictors import Etas, Predictor

Product: TypeAlias = tuple[Predictor, ...]  # of the moves of these predictors, in alphabetical order
Precision: TypeAlias = type[np.floating]
RowsByChange: TypeAlias = Callable[[Block], Mask]  # chooses some rows for each change: rows x changes

_SHAPE: Predictor = "dispersion"
_LONGEST_FACTOR = 3  # a product of up to six moves is made of two halves, so only such halves are worth keeping
_PIECE_ENTRIES = 2**19  # of each matrix of moves; a dozen such are in use at once, and should stay near the cache
_ROWS_SIDE_BY_SIDE = 32  # NumPy finds the maxima of a few long rows several times faster than of many short ones
_SPACING = 0.004  # of the differences, in a predictor's unit; the third derivative then has five digits, the sixth two


class HigherTerms(NamedTuple):
    """Each array has one entry or column for each change of beta."""

    sums: dict[int, Floats]  # of the terms of each degree from 3 on
    gradient: Floats  # by beta, of the terms up to half the degree and one more
    largest_move: Floats  # of any row's predictor, in its unit
    quadratic: Floats  # these rows' share of change' information change

    @classmethod
    def zeros(cls, shape: tuple[int, ...], degree: int) -> "HigherTerms":
        """For a matrix of changes of this shape."""
        _, changes = shape
        sums: dict[int, Floats] = {order: np.zeros(changes) for order in range(3, degree + 1)}
        return cls(sums, np.zeros(shape), np.zeros(changes), np.zeros(changes))

    def put(self, chosen: list[int] | Mask, terms: "HigherTerms") -> None:
        """Overwrites those of some changes."""
        for degree, total in terms.sums.items():
            self.sums[degree][chosen] = total
        self.gradient[:, chosen] = terms.gradient
        self.largest_move[chosen] = terms.largest_move
        self.quadratic[chosen] = terms.quadratic


class RowSeries(NamedTuple):
    """Some rows, each with its coefficient of each product of moves."""

    rows: Block
    coefficients: dict[Product, Floats]
    mean_units: Floats | None  # beside a pole; elsewhere the unit is 1

    def of_rows(self, chosen: slice | Integers) -> "RowSeries":
        coefficients = {product: values[chosen] for product, values in self.coefficients.items()}
        return RowSeries(self.rows[chosen], coefficients, None if self.mean_units is None else self.mean_units[chosen])


class _Sums(NamedTuple):
    """Over some rows."""

    by_degree: dict[int, Floats]
    scores: dict[Predictor, Floats]  # by the columns of Z, for the predictors that differ between rows
    shape_scores: Floats
    largest_move: Floats

    def merged(self, other: "_Sums") -> "_Sums":
        return _Sums(
            add(self.by_degree, other.by_degree),
            add(self.scores, other.scores),
            self.shape_scores + other.shape_scores,
            np.maximum(self.largest_move, other.largest_move),
        )


class Expansion:
    """The series about `beta`, up to the `degree` 4 or 6. Its terms are found for each column of `changes`."""

    def __init__(self, problem: Problem, beta: Floats, degree: int, precision: Precision) -> None:
        self._problem = problem
        self._predictors = problem.predictors(beta)
        self._degree = degree
        self._precision = np.float64 if has_pole(problem.family) else precision  # or tiny predictors' powers underflow
        self._shape_span = problem.design.spans.get(_SHAPE, slice(0))

    def terms(self, changes: Floats) -> HigherTerms:
        """In a pass over all rows, which keeps nothing."""
        sums_in = self._summing(changes, self._degree, left_out=None)

        def sums_in_block(block: Block) -> _Sums:
            return reduce(_Sums.merged, map(sums_in, _pieces(self.series_of(block), changes)))

        return self._finished(self._problem.blocks.reduce(sums_in_block, merge=_Sums.merged))

    def kept_series(self, blocks: Blocks) -> RowSeries:
        """Of rows in memory whose likelihood has no pole, for one call of `terms_of` after another."""
        rows = blocks.in_memory()
        parts = blocks.reduce(lambda block: [(len(block), self.series_of(block).coefficients)], merge=operator.add)
        # A block lacks the products whose coefficients are all 0 in it.
        coefficients: dict[Product, Floats] = defaultdict(lambda: np.zeros(len(rows), self._precision))
        start = 0
        for length, of_block in parts:
            for product, values in of_block.items():
                coefficients[product][start : start + length] = values
            start += length
        return RowSeries(self._in_precision(rows), dict(coefficients), mean_units=None)

    def terms_of(
        self, series: RowSeries, changes: Floats, degree: int, threads: int | None, left_out: RowsByChange | None = None
    ) -> HigherTerms:
        """Of some rows, without those that are `left_out`. Up to the degree 3 the gradient is not found, and is 0."""
        sums_in = self._summing(changes, degree, left_out)
        pieces = _pieces(series, changes)
        sums = map(sums_in, pieces) if threads == 1 else in_order(sums_in, pieces, threads)
        return self._finished(reduce(_Sums.merged, sums))

    def series_of(self, block: Block) -> RowSeries:
        family = self._problem.family
        eta = self._predictors(block)
        coefficients = _coefficients(self._problem, block, eta, self._degree)
        return RowSeries(
            self._in_precision(block),
            {product: values.astype(self._precision) for product, values in coefficients.items()},
            predictor_units(family, eta["mean"]) if has_pole(family) else None,
        )

    def _in_precision(self, rows: Block) -> Block:
        precision = self._precision
        return replace(rows, numeric=rows.numeric.astype(precision), multipliers=rows.multipliers.astype(precision))

    def _summing(self, changes: Floats, degree: int, left_out: RowsByChange | None) -> Callable[[RowSeries], _Sums]:
        expanded = self._problem.design.expand(changes)
        expanded = {name: part.astype(self._precision) for name, part in expanded.items() if name != _SHAPE}
        shape_moves = changes[self._shape_span].sum(axis=0).astype(self._precision)  # zeros in a model without a shape

        def sums_in(series: RowSeries) -> _Sums:
            rows, coefficients, mean_units = series
            row_moves = {name: rows.times(part) for name, part in expanded.items()}
            moves = _Moves(row_moves, shape_moves, left_out(rows) if left_out else None)
            by_degree: dict[int, Floats] = {order: np.zeros(changes.shape[1]) for order in range(2, degree + 1)}
            for product, values in coefficients.items():
                if len(product) <= degree:
                    by_degree[len(product)] += moves.total(values, product)
            # A gradient enters the profile as its square, so its own terms are needed to only half the degree.
            low_degrees = range(3, degree // 2 + 2)
            low_terms = {product: values for product, values in coefficients.items() if len(product) in low_degrees}
            scores = {
                name: rows.transposed_times_matrix(moves.scores(low_terms, name)) for name in expanded if low_degrees
            }
            return _Sums(by_degree, scores, moves.shape_scores(low_terms), _largest_move(moves, mean_units))

        return sums_in

    def _finished(self, sums: _Sums) -> HigherTerms:
        design = self._problem.design
        gradient = np.zeros((design.size, len(sums.largest_move)))
        for name, scores in sums.scores.items():
            gradient[design.spans[name]] = design.codings[name].T @ scores
        gradient[self._shape_span] = sums.shape_scores
        higher = {degree: total for degree, total in sums.by_degree.items() if degree > 2}
        return HigherTerms(higher, gradient, sums.largest_move, quadratic=2 * sums.by_degree[2])


def _pieces(series: RowSeries, changes: Floats) -> Iterator[RowSeries]:
    """Stretches of the rows. Each should outweigh the sums by cell that it returns."""
    length = max(_PIECE_ENTRIES // (changes.shape[1] + len(series.coefficients)), series.rows.layout.width)
    return (series.of_rows(slice(start, start + length)) for start in range(0, len(series.rows), length))


class _Moves:
    """How each change of beta moves the predictors of some rows. A shape such as theta moves alike in all rows."""

    def __init__(self, of_rows: dict[Predictor, Floats], of_shape: Floats, is_left_out: Mask | None) -> None:
        self.of_rows = of_rows  # rows x changes
        self.of_shape = of_shape
        self._products: dict[Product, Floats] = {(name,): moves for name, moves in of_rows.items()}
        if is_left_out is not None:
            # The product of no moves is 1 in the rows that count. In the others every product is 0.
            self._products[()] = (~is_left_out).astype(of_shape.dtype)
            for moves in of_rows.values():
                moves *= self._products[()]

    def product(self, product: Product) -> Floats:
        """Rows x changes, for a product without the shape."""
        if product in self._products:
            return self._products[product]
        half = len(product) // 2
        values = self.product(product[:half]) * self.product(product[half:])
        if len(product) <= _LONGEST_FACTOR:
            self._products[product] = values
        return values

    def total(self, coefficients: Floats, product: Product) -> Floats:
        """The sum over the rows of one term, for each change."""
        of_rows = _without_shape(product)
        totals = coefficients @ self.product(of_rows) if of_rows or () in self._products else coefficients.sum()
        return totals * self.of_shape ** product.count(_SHAPE)

    def scores(self, terms: dict[Product, Floats], name: Predictor) -> Floats:
        """Rows x changes: the derivative of each row's terms by its move of one predictor."""
        # Terms that differ only in their power of the shape share one product of the rows' moves.
        by_shape_power: dict[Product, dict[int, Floats]] = defaultdict(dict)
        for product, coefficients in _differentiated(terms, name).items():
            by_shape_power[_without_shape(product)][product.count(_SHAPE)] = coefficients
        scores = None
        for product, coefficients_by_power in by_shape_power.items():
            term = self._polynomial_in_shape(coefficients_by_power)
            if product or () in self._products:
                term = term * self.product(product)
            scores = term if scores is None else np.add(scores, term, out=scores)
        return np.zeros_like(self.of_rows[name]) if scores is None else scores

    def shape_scores(self, terms: dict[Product, Floats]) -> Floats:
        """The derivative of all rows' terms by the move of the shape."""
        scores = np.zeros(len(self.of_shape))
        for product, coefficients in _differentiated(terms, _SHAPE).items():
            scores += self.total(coefficients, product)
        return scores

    def _polynomial_in_shape(self, coefficients_by_power: dict[int, Floats]) -> Floats:
        """Rows x changes, or one column for all changes if the shape is not in it."""
        if list(coefficients_by_power) == [0]:
            return coefficients_by_power[0][:, None]
        powers = np.array([self.of_shape**power for power in coefficients_by_power])
        return np.array(list(coefficients_by_power.values())).T @ powers


def _without_shape(product: Product) -> Product:
    return tuple(name for name in product if name != _SHAPE)


def _differentiated(terms: dict[Product, Floats], name: Predictor) -> dict[Product, Floats]:
    """The derivative of a polynomial by one predictor's move, as c m^k gives k c m^(k - 1)."""
    derivative = {}
    for product, coefficients in terms.items():
        if name in product:
            place = product.index(name)
            derivative[product[:place] + product[place + 1 :]] = product.count(name) * coefficients
    return derivative


def _coefficients(problem: Problem, block: Block, eta: Etas, degree: int) -> dict[Product, Floats]:
    """Each row's coefficient of each product. It lacks the few above degree 4 that need two predictors varied."""
    steps, from_values = _differences(degree)
    at_centre = problem.likelihood.observed_terms(block, eta).information
    coefficients: dict[Product, Floats] = {
        tuple(sorted(pair)): information / (2 if pair[0] == pair[1] else 1)
        for pair, information in at_centre.items()
        if information.any()
    }
    for name in eta:
        spacing = _SPACING * (predictor_units(problem.family, eta[name]) if name == "mean" else 1.0)
        nearby = [problem.likelihood.observed_terms(block, eta | {name: eta[name] + step * spacing}) for step in steps]
        for pair, information in at_centre.items():
            derivatives = from_values @ np.array([terms.information[pair] - information for terms in nearby])
            if not derivatives.any():  # as between the two parts of a hurdle model
                continue
            for order, derivative in enumerate(derivatives, start=1):
                product = tuple(sorted(pair + (name,) * order))
                factorials = prod(map(factorial, Counter(product).values()))
                coefficients.setdefault(product, derivative / (factorials * spacing**order))
    return coefficients


@cache
def _differences(degree: int) -> tuple[Floats, Floats]:
    """Steps to either side, and the matrix that turns a function's rises there into its first derivatives."""
    orders = np.arange(1, degree - 1)
    steps = np.array([-1.0, 1.0, -2.0, 2.0])[: len(orders)]
    return steps, np.linalg.inv(steps[:, None] ** orders / np.cumprod(orders))


def _largest_move(moves: _Moves, mean_units: Floats | None) -> Floats:
    largest = np.abs(moves.of_shape)
    for name in moves.of_rows:
        squares = moves.product((name, name))
        if name == "mean" and mean_units is not None:
            squares = squares / np.square(mean_units)[:, None]
        largest = np.maximum(largest, np.sqrt(_column_maxima(squares)))
    return largest.astype(float)


def _column_maxima(matrix: Floats) -> Floats:
    """`matrix.max(axis=0)` for entries that are not negative."""
    rows, columns = matrix.shape
    whole_groups, left_over = np.split(matrix, [rows - rows % _ROWS_SIDE_BY_SIDE])
    maxima = whole_groups.reshape(-1, _ROWS_SIDE_BY_SIDE * columns).max(axis=0, initial=0)
    return np.vstack([maxima.reshape(-1, columns), left_over]).max(axis=0)
