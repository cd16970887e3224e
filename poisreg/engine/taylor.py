"""The terms of minus the log-likelihood beyond its quadratic approximation, for many changes of beta in one pass.

A change b moves each row's predictors by X b. The row's likelihood is a power series in those moves, with a term for
each product of them, such as mean * mean * zero. Its coefficients are derivatives of the row's information. They are
taken by differences, so that a likelihood needs no formulas for them.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from math import factorial, prod
from typing import NamedTuple, TypeAlias

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.design.sums import add
from poisreg.engine.problem import Problem
from poisreg.families.family import Family
from poisreg.families.links import Power
from poisreg.predictors import Etas, Predictor

Product: TypeAlias = tuple[Predictor, ...]  # of the moves of these predictors, in alphabetical order
Precision: TypeAlias = type[np.floating]

_SHAPE: Predictor = "dispersion"
_LONGEST_FACTOR = 3  # a product of up to six moves is made of two halves, so only such halves are worth keeping
_ROWS_SIDE_BY_SIDE = 32  # NumPy finds the maxima of a few long rows several times faster than of many short ones
_SPACING = 0.004  # of the differences, in a predictor's unit; the third derivative then has five digits, the sixth two
_UNITS_TO_POLE = 3.0  # beside a pole the terms shrink about so many times more slowly than an exponential's


class HigherTerms(NamedTuple):
    """Each array has one entry or column for each change of beta."""

    sums: dict[int, Floats]  # of the terms of each degree from 3 on
    gradient: Floats  # by beta, of the terms up to half the degree and one more
    largest_move: Floats  # of any row's predictor, in its unit


class _BlockSums(NamedTuple):
    by_degree: dict[int, Floats]
    scores: dict[Predictor, Floats]  # by the columns of Z, for the predictors that differ between rows
    shape_scores: Floats
    largest_move: Floats

    def merged(self, other: "_BlockSums") -> "_BlockSums":
        return _BlockSums(
            add(self.by_degree, other.by_degree),
            add(self.scores, other.scores),
            self.shape_scores + other.shape_scores,
            np.maximum(self.largest_move, other.largest_move),
        )


def higher_terms(problem: Problem, beta: Floats, changes: Floats, degree: int, precision: Precision) -> HigherTerms:
    """The series about `beta`, up to the `degree` 4 or 6, for each column of `changes`."""
    design = problem.design
    predictors = problem.predictors(beta)
    if has_pole(problem.family):
        precision = np.float64  # its predictor may be so small that the powers underflow
    expanded = {name: part.astype(precision) for name, part in design.expand(changes).items() if name != _SHAPE}
    shape_span = design.spans.get(_SHAPE, slice(0))
    shape_moves = changes[shape_span].sum(axis=0).astype(precision)  # zeros in a model without a shape

    def sums_in(block: Block) -> _BlockSums:
        eta = predictors(block)
        coefficients = _coefficients(problem, block, eta, degree)
        coefficients = {product: values.astype(precision) for product, values in coefficients.items()}
        rows = replace(block, numeric=block.numeric.astype(precision), multipliers=block.multipliers.astype(precision))
        moves = _Moves({name: rows.times(part) for name, part in expanded.items()}, shape_moves)

        by_degree: dict[int, Floats] = {order: np.zeros(changes.shape[1]) for order in range(3, degree + 1)}
        for product, values in coefficients.items():
            by_degree[len(product)] += moves.total(values, product)
        # A gradient enters the profile as its square, so its own terms are needed to only half the degree.
        low_terms = {product: values for product, values in coefficients.items() if len(product) - 1 <= degree // 2}
        scores = {name: rows.transposed_times_matrix(moves.scores(low_terms, name)) for name in expanded}
        return _BlockSums(by_degree, scores, moves.shape_scores(low_terms), _largest_move(problem.family, eta, moves))

    width = changes.shape[1] * np.dtype(precision).itemsize // np.dtype(float).itemsize
    sums = problem.blocks.reduce(sums_in, merge=_BlockSums.merged, width=width)
    gradient = np.zeros(changes.shape)
    for name, scores in sums.scores.items():
        gradient[design.spans[name]] = design.codings[name].T @ scores
    gradient[shape_span] = sums.shape_scores
    return HigherTerms(sums.by_degree, gradient, sums.largest_move)


class _Moves:
    """How each change of beta moves the predictors of some rows. A shape such as theta moves alike in all rows."""

    def __init__(self, of_rows: dict[Predictor, Floats], of_shape: Floats) -> None:
        self.of_rows = of_rows  # rows x changes
        self.of_shape = of_shape
        self._products: dict[Product, Floats] = {(name,): moves for name, moves in of_rows.items()}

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
        totals = coefficients @ self.product(of_rows) if of_rows else coefficients.sum()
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
            if product:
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
    coefficients: dict[Product, Floats] = {}
    for name in eta:
        spacing = _SPACING * _unit(problem.family, name, eta)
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


def has_pole(family: Family) -> bool:
    """Whether the likelihood breaks down at some finite predictor, as at 0 under the inverse link."""
    return isinstance(family.link, Power) or family.is_restricted


def _unit(family: Family, name: Predictor, eta: Etas) -> Floats | float:
    """The move over which a row's likelihood bends: 1 on a log or logit scale, and less the nearer a pole is."""
    if name != "mean" or not has_pole(family):
        return 1.0
    distances = np.abs(eta[name])
    for boundary in family.boundaries:
        distances = np.minimum(distances, np.abs(eta[name] - family.linkfun(boundary)))
    return distances / _UNITS_TO_POLE


def _largest_move(family: Family, eta: Etas, moves: _Moves) -> Floats:
    largest = np.abs(moves.of_shape)
    for name in moves.of_rows:
        squares = moves.product((name, name))
        if name == "mean" and has_pole(family):
            squares = squares / np.square(_unit(family, name, eta))[:, None]
        largest = np.maximum(largest, np.sqrt(_column_maxima(squares)))
    return largest.astype(float)


def _column_maxima(matrix: Floats) -> Floats:
    """`matrix.max(axis=0)` for entries that are not negative."""
    rows, columns = matrix.shape
    whole_groups, left_over = np.split(matrix, [rows - rows % _ROWS_SIDE_BY_SIDE])
    maxima = whole_groups.reshape(-1, _ROWS_SIDE_BY_SIDE * columns).max(axis=0, initial=0)
    return np.vstack([maxima.reshape(-1, columns), left_over]).max(axis=0)
