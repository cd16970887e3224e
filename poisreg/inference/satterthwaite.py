"""F tests of a linear mixed model's terms, with Satterthwaite's degrees of freedom, as R's lmerTest has them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from poisreg.arrays import Floats, Integers, as_dense
from poisreg.errors import ArgumentError
from poisreg.formula.columns import TermColumns, TermVariable
from poisreg.inference.covariance import Covariance
from poisreg.inference.tails import f_tail
from poisreg.models.model import Model

SATTERTHWAITE_REMARK = "Degrees of freedom: Satterthwaite's"
_FEWEST_DF = 2.0  # below this an F statistic has no mean to match


class FTest(NamedTuple):
    statistic: float
    df: int
    df_error: float


def f_test(model: Model, covariance: Covariance, combinations: Floats, values: Floats) -> FTest:
    """Of estimates `values` of `combinations @ beta`, whose truth is 0 under the hypothesis.

    They are turned into independent t statistics. The F distribution then gets the mean of their mean square
    (Fai and Cornelius, 1996).
    """
    df = len(combinations)
    variances, directions = np.linalg.eigh(covariance.of(combinations))
    statistic = float(np.mean(np.square(values @ directions) / variances))
    t_dfs = model.df_of(directions.T @ combinations)
    assert t_dfs is not None
    if df == 1:
        return FTest(statistic, df, t_dfs.item())
    if t_dfs.min() <= _FEWEST_DF:
        return FTest(statistic, df, _FEWEST_DF)
    expected_sum = float(np.sum(t_dfs / (t_dfs - 2)))  # of the squared t statistics
    return FTest(statistic, df, 2 * expected_sum / (expected_sum - df))


def variance_table(model: Model, covariance: Covariance, type: int) -> pd.DataFrame:
    """Type 1 tests each term after those before it, type 2 after all that do not contain it, and type 3 after all."""
    terms = model.frame.columns.terms["mean"]
    rows = {}
    for place, term in enumerate(terms):
        if not term.key or not len(_estimated(model, [term])):
            continue
        containing = [other for other in terms if _contains(other, term)]
        if type == 3 or (type == 2 and not containing):  # then the two types are one test
            combinations = _at_equal_weights(model, term, containing)
        else:
            combinations = _adjusted(model, term, later=terms[place + 1 :] if type == 1 else containing)
        test = f_test(model, covariance, combinations, combinations @ model.solution.beta.astype(float))
        mean_square = test.statistic * model.dispersion
        p_value = f_tail(test.statistic, test.df, test.df_error)
        rows[term.label] = [test.df * mean_square, mean_square, test.df, test.df_error, test.statistic, p_value]
    headers = ["Sum Sq", "Mean Sq", "NumDF", "DenDF", "F value", "Pr(>F)"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=headers, dtype=float)


def _contains(larger: TermColumns, term: TermColumns) -> bool:
    """By SAS's rule: it has more factors, and the same numeric variables."""
    return term.factors < larger.factors and set(term.key) - term.factors == set(larger.key) - larger.factors


def _estimated(model: Model, terms: list[TermColumns]) -> Integers:
    columns = [column for term in terms for column in range(term.start, term.start + len(term.names))]
    return np.array(columns, np.intp)[np.isin(columns, model.solution.estimated)]


def _adjusted(model: Model, term: TermColumns, later: list[TermColumns]) -> Floats:
    """What least squares estimates for the term in the model without the `later` terms, with a unit diagonal."""
    own = _estimated(model, [term])
    after = _estimated(model, later)
    before = np.setdiff1d(model.solution.estimated, np.concatenate([own, after]))
    order = np.concatenate([before, own, after])
    design = model.problem.design
    combinations = np.zeros((len(own), design.size))
    if not len(after) and len(own) == 1:
        combinations[0, own] = 1
        return combinations
    sums = model.frame.blocks.reduce(lambda block: design.cross(block, {("mean", "mean"): np.ones(len(block))}))
    # A row of the Cholesky factor of X'X is what its column adds to those before it.
    triangle = linalg.cholesky(as_dense(design.information(sums))[np.ix_(order, order)])
    rows = slice(len(before), len(before) + len(own))
    combinations[:, order] = triangle[rows] / triangle.diagonal()[rows, None]
    return combinations


def _at_equal_weights(model: Model, term: TermColumns, containing: list[TermColumns]) -> Floats:
    """The term's effects, averaged over the levels of the factors that it interacts with."""
    if sum(len(other.names) for other in containing) > len(_estimated(model, containing)):
        raise ArgumentError(
            f"Some combinations of levels have no rows, so the average effect of {term.label} cannot be estimated, "
            "and it has no test of type 3. Use type=2."
        )
    own_variables = {variable.label: variable for variable in term.variables}
    combinations = np.zeros((len(term.names), model.parameters.size))
    for other in [term, *containing]:
        weights: Floats = np.ones((1, 1))
        for variable in other.variables:  # of which the first varies fastest
            weights = np.kron(_share_of(model, variable, own_variables.get(variable.label)), weights)
        combinations[:, other.start : other.start + len(other.names)] = weights
    return combinations[_estimated(model, [term]) - term.start]


def _share_of(model: Model, variable: TermVariable, in_term: TermVariable | None) -> Floats:
    """How a variable's columns in a larger term add to its columns in the tested one, or else to their mean."""
    if variable.coding is None:
        return np.eye(variable.width)
    columns = _coding_matrix(model, variable)
    if in_term is None:
        return columns.mean(axis=0, keepdims=True)
    own = _coding_matrix(model, in_term)
    level_count, column_count = own.shape
    if column_count == level_count:
        return np.linalg.solve(own, columns)
    # Contrasts need an intercept beside them, whose share belongs to another term.
    shares, *_ = np.linalg.lstsq(np.column_stack([np.ones(level_count), own]), columns)
    return shares[1:]


def _coding_matrix(model: Model, variable: TermVariable) -> Floats:
    """Levels x columns."""
    assert variable.coding
    matrix = np.zeros((len(model.frame.columns.types[variable.label].levels), variable.width))
    matrix[variable.coding.levels, variable.coding.columns] = variable.coding.values
    return matrix
