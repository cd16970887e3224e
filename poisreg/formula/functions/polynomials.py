"""R's `poly`: orthogonal or raw polynomials, in one variable or in several.

formulaic learns the orthogonal polynomials of a fit's rows, and evaluates them on any rows. It needs all the rows at
once to learn, so for a fit to a Dask frame the same polynomials come from a QR that merges over the partitions.
"""

from math import comb, prod

import numpy as np
from formulaic import transforms

from poisreg import limits
from poisreg.arrays import Floats, merged_triangle
from poisreg.errors import FormulaError
from poisreg.formula.learning import CallContext
from poisreg.formula.text import numbered_labels
from poisreg.formula.values import Matrix, check_lengths, is_true, numbers, whole_number, without_missing

_ROWS_AT_ONCE = 16_384  # the powers of so many rows stay in the processor's cache
_NOTHING_NEW = 1e-11  # a power is rounding noise if no more than this share of it is orthogonal to the lower ones
_LOST_ORTHOGONALITY = 1e-4  # rounding noise gives about 1, and a high degree on skewed values far less than this
_TOO_FEW_VALUES = "the degree must be less than the number of distinct values"


def poly(call: CallContext, x: object, *others: object, degree: object = None, raw: object = False) -> Matrix:
    if degree is None and others and len(numbers(others[-1])) == 1:  # as in poly(x, 2)
        degree = others[-1]
        others = others[:-1]
    variables = [x, *others]
    check_lengths(*variables)
    is_raw = is_true(raw, "raw")
    degree_limit = limits.POLYNOMIAL_DEGREE if is_raw else limits.ORTHOGONAL_DEGREE
    highest = 1 if degree is None else whole_number(degree, "degree", 1, degree_limit)
    limits.require_columns(call.label, len(numbers(x)), comb(highest + len(variables), highest) - 1)

    def basis(variable_call: CallContext, variable: object) -> Floats:
        """One row for each degree from 1 to the highest."""
        if is_raw:
            return np.stack([numbers(variable) ** power for power in range(1, highest + 1)])
        return _orthogonal_basis(variable_call, numbers(variable), highest)

    bases = call.map_items(basis, variables)
    return _products(bases, highest) if others else Matrix(bases[0], numbered_labels(highest))


def _products(bases: list[Floats], highest: int) -> Matrix:
    """Products of the variables' polynomials, up to a total degree. A column is named by its degrees, as in "2.1"."""
    combinations: list[tuple[int, ...]] = [()]
    for _ in bases:  # the variable in front varies fastest
        combinations = [(first, *rest) for rest in combinations for first in range(highest + 1 - sum(rest))]
    del combinations[0]  # the constant
    columns = []
    for degrees in combinations:
        columns.append(prod(basis[degree - 1] for basis, degree in zip(bases, degrees, strict=True) if degree > 0))
    return Matrix(np.array(columns), tuple(".".join(map(str, degrees)) for degrees in combinations))


def _orthogonal_basis(call: CallContext, values: Floats, degree: int) -> Floats:
    moments = call.moments(values)
    if not np.isfinite(moments.squares):
        raise FormulaError("some values are infinite")
    # The result is the same for any origin and unit of x. These keep its powers from overflowing.
    x = (values - moments.mean) / (moments.high - moments.low or 1.0) * 2

    state = call.state
    # formulaic's transforms record what they learn in the dict that is passed as `_state`, and reuse what it holds.
    if call.label in state.polynomials:
        return transforms.poly(x, degree, _state=state.polynomials[call.label]).T
    if state.is_partition or call.label in state.summaries.triangles:
        return _basis_from_triangle(x, degree, call.triangle(lambda: _triangle_of_powers(x, degree)))
    learnt: dict[str, object] = {}
    basis: Floats = transforms.poly(x, degree, _state=learnt).T
    _check_orthonormal(basis[:, ~np.isnan(x)])
    state.polynomials[call.label] = learnt
    return basis


def _check_orthonormal(basis: Floats) -> None:
    """A polynomial of too high a degree is zero at every x but for rounding, which is orthogonal to nothing."""
    degree, rows = basis.shape
    errors_among_columns = basis @ basis.T - np.eye(degree)
    cosines_with_constant = basis.sum(axis=1) / np.sqrt(rows)
    errors = np.append(errors_among_columns, cosines_with_constant)
    if not (np.abs(errors) < _LOST_ORTHOGONALITY).all():  # true of NaN too
        raise FormulaError(_TOO_FEW_VALUES)


def _triangle_of_powers(x: Floats, degree: int) -> Floats:
    """The R of the QR of the columns 1, x, ..., x^degree."""
    present = without_missing(x)
    chunks = np.split(present, range(_ROWS_AT_ONCE, len(present), _ROWS_AT_ONCE))
    triangles = [merged_triangle(np.vander(chunk, degree + 1, increasing=True)) for chunk in chunks]
    return merged_triangle(*triangles)


def _basis_from_triangle(x: Floats, degree: int, R: Floats) -> Floats:
    """The monic orthogonal polynomials p[k] have the lengths |R[k, k]|. Their recurrence is Golub and Welsch's (1969).

    p[k + 1] = (x - alpha[k]) p[k] - beta[k] p[k - 1]
    alpha[k] = R[k, k + 1] / R[k, k] - R[k - 1, k] / R[k - 1, k - 1]        beta[k] = (R[k, k] / R[k - 1, k - 1])^2
    """
    alpha, lengths = recurrence_from_triangle(R)
    if len(lengths) <= degree or (lengths <= _NOTHING_NEW * np.linalg.norm(R, axis=0)).any():
        raise FormulaError(_TOO_FEW_VALUES)
    p = [np.ones_like(x), x - alpha[0]]
    for k in range(1, degree):
        beta = (lengths[k] / lengths[k - 1]) ** 2
        p.append((x - alpha[k]) * p[k] - beta * p[k - 1])
    return np.array(p[1:]) / lengths[1:, None]


def recurrence_from_triangle(R: Floats) -> tuple[Floats, Floats]:
    """The alpha of `_basis_from_triangle`, and the lengths of the polynomials."""
    above_diagonal = np.diag(R, 1)
    return np.diff(above_diagonal / np.diag(R)[: len(above_diagonal)], prepend=0.0), np.abs(np.diag(R))
