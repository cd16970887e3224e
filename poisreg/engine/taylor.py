"""The terms of minus the log-likelihood beyond its quadratic approximation, for many changes of beta in one pass.

A change b moves each row's predictors by X b. The row's likelihood is a power series in those moves, with a term for
each product of them, such as mean * mean * zero. Its coefficients are derivatives of the row's information. They are
taken by differences, so that a likelihood needs no formulas for them.
"""

from collections import Counter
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

_SPACING = 0.004  # of the differences, in a predictor's unit; the third derivative then has five digits, the sixth two
_UNITS_TO_POLE = 3.0  # beside a pole the terms shrink about so many times more slowly than an exponential's


class HigherTerms(NamedTuple):
    """Each array has one entry or column for each change of beta."""

    sums: dict[int, Floats]  # of the terms of each degree from 3 on
    gradient: Floats  # by beta, of the terms whose own square is still within the degree
    largest_move: Floats  # of any row's predictor, in its unit


def higher_terms(problem: Problem, beta: Floats, changes: Floats, degree: int, precision: Precision) -> HigherTerms:
    """The series about `beta`, up to the `degree` 4 or 6, for each column of `changes`."""
    design = problem.design
    predictors = problem.predictors(beta)
    if _has_pole(problem.family):
        precision = np.float64  # its predictor may be so small that the powers underflow
    expanded = {name: part.astype(precision) for name, part in design.expand(changes).items()}

    def terms_in(block: Block) -> tuple[dict[int, Floats], dict[Predictor, Floats], Floats]:
        eta = predictors(block)
        coefficients = _coefficients(problem, block, eta, degree)
        coefficients = {product: values.astype(precision) for product, values in coefficients.items()}
        rows = replace(block, numeric=block.numeric.astype(precision), multipliers=block.multipliers.astype(precision))
        products = _Products({(name,): rows.times(part) for name, part in expanded.items()})
        scores = _scores(coefficients, products, degree // 2 + 1)
        score_sums = {name: rows.transposed_times_matrix(score) for name, score in scores.items()}
        return _sums_by_degree(coefficients, products), score_sums, _largest_move(problem.family, eta, products)

    def merged(first: tuple, second: tuple) -> tuple:
        return *add(first[:2], second[:2]), np.maximum(first[2], second[2])

    width = changes.shape[1] * np.dtype(precision).itemsize // np.dtype(float).itemsize
    sums, score_sums, largest_move = problem.blocks.reduce(terms_in, merge=merged, width=width)
    gradient = np.vstack([coding.T @ score_sums[name] for name, coding in design.codings.items()])
    return HigherTerms(sums, gradient, largest_move)


class _Products(dict[Product, Floats]):
    """Rows x changes. It starts with the moves themselves, and forms each product when it is first asked for."""

    def __missing__(self, product: Product) -> Floats:
        self[product] = self.unkept(product)
        return self[product]

    def unkept(self, product: Product) -> Floats:
        half = len(product) // 2
        return self[product[:half]] * self[product[half:]]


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


def _has_pole(family: Family) -> bool:
    return isinstance(family.link, Power) or family.is_restricted


def _unit(family: Family, name: Predictor, eta: Etas) -> Floats | float:
    """The move over which a row's likelihood bends: 1 on a log or logit scale, and less the nearer a pole is."""
    if name != "mean" or not _has_pole(family):
        return 1.0
    distances = np.abs(eta[name])
    for boundary in family.boundaries:
        distances = np.minimum(distances, np.abs(eta[name] - family.linkfun(boundary)))
    return distances / _UNITS_TO_POLE


def _sums_by_degree(coefficients: dict[Product, Floats], products: _Products) -> dict[int, Floats]:
    sums: dict[int, Floats] = {}
    for product, values in coefficients.items():
        powers = products[product] if product in products else products.unkept(product)
        sums[len(product)] = sums.get(len(product), 0.0) + (values @ powers).astype(float)
    return sums


def _scores(coefficients: dict[Product, Floats], products: _Products, degree: int) -> dict[Predictor, Floats]:
    """For each predictor, the derivative by its move of each row's terms up to a degree."""
    scores: dict[Predictor, Floats] = {}
    for product, values in coefficients.items():
        if len(product) > degree:
            continue
        for name, power in Counter(product).items():
            place = product.index(name)
            term = (power * values)[:, None] * products[product[:place] + product[place + 1 :]]
            if name in scores:
                scores[name] += term
            else:
                scores[name] = term
    return scores


def _largest_move(family: Family, eta: Etas, products: _Products) -> Floats:
    largest = []
    for name in eta:
        squares = products[name, name]
        if name == "mean" and _has_pole(family):
            squares = squares / np.square(_unit(family, name, eta))[:, None]
        largest.append(squares.max(axis=0))
    return np.sqrt(np.max(largest, axis=0), dtype=float)
