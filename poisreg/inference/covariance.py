"""The covariance of the estimates, and the one place that reads `dispersion=`, `vcov=` and `cluster=`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypedDict

import numpy as np
import pandas as pd
from scipy import sparse

from poisreg import limits
from poisreg.design.block import Block
from poisreg.design.design import Design
from poisreg.errors import ArgumentError, choose, suggestion, warn
from poisreg.fitting.generalised import GlmModel
from poisreg.fitting.model import Model
from poisreg.inference import robust

KINDS = ("model", "HC0", "HC1", "HC2", "HC3")
_MANY_COLUMNS = 300


class ErrorOptions(TypedDict, total=False):
    """How standard errors are found. Every method that uses one takes these keywords."""

    dispersion: float | str | None  # a number, "pearson" or "deviance"
    vcov: Any  # "model", "HC0" to "HC3", or a matrix
    cluster: Any  # one or two column names
    data: Any  # the frame that holds the clusters, for a fit that was pickled


@dataclass(eq=False)
class Covariance:
    """block + scale * (left @ right.T, symmetrised), over all parameters. It is never formed unless asked for."""

    right: np.ndarray
    diagonal: np.ndarray  # of `block`
    scale: float = 1.0
    left: np.ndarray | None = None  # None where it equals `right`
    block: Any = None  # sparse; None where it is diagonal
    dispersion: float = 1.0
    df: float = np.inf  # of Wald statistics: t where finite, else z
    robust: str = ""  # names errors that are not the model's own
    interval_df: float = np.inf  # as in R, intervals use t for a linear model and z for the others

    def _left(self) -> np.ndarray:
        return self.right if self.left is None else self.left

    def variances(self) -> np.ndarray:
        return np.asarray(self.scale * np.add.reduce(self._left() * self.right, axis=1) + self.diagonal)

    def _symmetric(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        product = self.scale * left @ right.T
        return np.asarray((product + product.T) / 2)

    def among(self, columns: np.ndarray) -> np.ndarray:
        limits.require_memory(
            4.0 * len(columns) ** 2,
            f"The covariance of {len(columns):,} coefficients",
            "The standard errors alone are in std_errors and summary().",
        )
        found = self._symmetric(self._left()[columns], self.right[columns])
        if self.block is not None:
            return np.asarray(found + self.block[columns][:, columns].toarray())
        found[np.diag_indices(len(columns))] += self.diagonal[columns]
        return found

    def of(self, combinations: np.ndarray) -> np.ndarray:
        """The covariance of `combinations @ beta`."""
        weighted = combinations * self.diagonal if self.block is None else combinations @ self.block
        found = self._symmetric(combinations @ self._left(), combinations @ self.right)
        return np.asarray(found + weighted @ combinations.T)

    def distance(self, columns: np.ndarray, values: np.ndarray) -> float:
        """The Wald statistic of these parameters' `values`; NaN if their covariance is singular."""
        if len(columns) > _MANY_COLUMNS and (self.block is None or sparse.triu(self.block, 1).nnz == 0):
            return self._distance_over_diagonal(columns, values)
        limits.require_dense(len(columns), "A Wald test with these errors")
        return quadratic_form(values, self.among(columns))

    def _distance_over_diagonal(self, columns: np.ndarray, values: np.ndarray) -> float:
        """Solves V x = values for V = D + U C U', in t = C U'x and the few entries of x where D is zero."""
        diagonal, sides = self.diagonal[columns], np.hstack([self._left()[columns], self.right[columns]])
        wide, width = diagonal > 0, self.right.shape[1]
        scaled, few = sides[wide] / diagonal[wide, None], sides[~wide]
        if len(few) > width:
            return np.nan
        inner = np.kron([[0, 2 / self.scale], [2 / self.scale, 0]], np.eye(width)) + sides[wide].T @ scaled
        system = np.block([[inner, -few.T], [few, np.zeros((len(few), len(few)))]])
        t, x = np.split(np.linalg.solve(system, np.append(values[wide] @ scaled, values[~wide])), [2 * width])
        return float(values[wide] @ (values[wide] / diagonal[wide] - scaled @ t) + values[~wide] @ x)

    def by_row(self, design: Design) -> Callable[[Block, Sequence[Any]], np.ndarray]:
        """Gives each row's variance of sum(gradient * predictor). A gradient of None leaves its predictor out."""
        sides = [design.raw(side) for side in (self.right, self.left) if side is not None]
        diagonal = design.raw(self.diagonal)[0] if len(design.diagonal) else None

        def variances(block: Block, gradients: Sequence[Any]) -> np.ndarray:
            rows = [robust.combined_rows(block, raws, gradients) for raws in sides]
            found = self.scale * np.einsum("ij,ij->i", rows[0], rows[-1])
            if diagonal is not None and gradients[0] is not None:
                found += block.times(diagonal) * np.square(gradients[0])
            return np.asarray(np.maximum(found, 0))

        return variances


def quadratic_form(values: np.ndarray, covariance: np.ndarray) -> float:
    """values' covariance^-1 values, or NaN if the covariance is singular."""
    if not len(values):
        return 0.0
    units = np.sqrt(np.diag(covariance))
    correlation = covariance / units / units[:, None]
    if not np.isfinite(correlation).all():
        return np.nan
    spectrum, vectors = np.linalg.eigh(correlation)
    return float(np.sum(np.square((values / units) @ vectors) / spectrum)) if spectrum[0] > 1e-14 else np.nan


def model_based(model: Model, dispersion: float, df: float = np.inf) -> Covariance:
    inverse = model.solution.inverse
    diagonal = dispersion * inverse.diagonal
    return Covariance(inverse.root, diagonal, dispersion, dispersion=dispersion, df=df, interval_df=_interval_df(model))


def _interval_df(model: Model) -> float:
    return model.df_residual if model.is_linear else np.inf


def is_robust(options: Mapping[str, Any]) -> bool:
    for keyword in options:
        if keyword not in ErrorOptions.__annotations__:
            hint = suggestion(keyword, ErrorOptions.__annotations__)
            raise ArgumentError(f"There is no argument {keyword}.{hint}")
    kind = options.get("vcov")
    is_model = kind is None or (isinstance(kind, str) and choose("vcov", kind, KINDS) == "model")
    is_sandwich = not is_model or options.get("cluster") is not None
    if is_sandwich and options.get("dispersion") is not None:
        raise ArgumentError("Robust errors do not depend on the dispersion. Give dispersion= or them, not both.")
    return is_sandwich


def resolve(model: Model, options: Mapping[str, Any]) -> Covariance:
    if not is_robust(options):
        given = options.get("dispersion")
        has_t = model.estimates_dispersion and (given is None or model.is_linear)
        return model_based(model, dispersion_of(model, given), model.df_error if has_t else np.inf)
    kind, cluster = options.get("vcov"), options.get("cluster")
    df = _interval_df(model)
    if not (kind is None or isinstance(kind, str)):
        if cluster is not None:
            raise ArgumentError("A matrix given as vcov is used as it is, so cluster= has no meaning beside it.")
        return _given(model, kind, df)
    kind = choose("vcov", kind or "model", KINDS)
    left, block, label = robust.sandwich(model, kind, cluster, options.get("data"))
    block = sparse.csr_array(block) if block is not None else None
    diagonal = np.zeros(len(left)) if block is None else block.diagonal()
    found = Covariance(model.solution.inverse.root, diagonal, 1.0, left, block, model.dispersion, df, label, df)
    if (found.variances()[model.regular] < 0).any():
        warn("With so few clusters some two-way variances are negative, and their standard errors are NaN.")
    return found


def dispersion_of(model: Model, given: object) -> float:
    if given is None:
        return model.dispersion
    if not isinstance(model, GlmModel):
        raise ArgumentError('This model has no dispersion parameter. Use dist="negbin", or vcov="HC0".')
    if isinstance(given, str):
        is_pearson = choose("dispersion", given, ("pearson", "deviance")) == "pearson"
        if not model.df_residual:
            raise ArgumentError("The fit is saturated: no residual degrees of freedom are left for a dispersion.")
        return (model.pearson if is_pearson else model.deviance) / model.df_residual
    if isinstance(given, bool) or not (isinstance(given, Real) and 0 < float(given) < np.inf):
        raise ArgumentError(f'dispersion must be a positive number, "pearson" or "deviance", not {given!r}.')
    return float(given)


def _given(model: Model, matrix: Any, df: float) -> Covariance:
    names, size = model.names, len(model.estimates)
    if isinstance(matrix, pd.DataFrame) and names.is_unique and set(matrix.index) == set(matrix.columns) == set(names):
        matrix = matrix.loc[names, names]
    try:
        values = np.array(matrix, dtype=float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape != (len(names), len(names)):
        raise ArgumentError(f'vcov must be "model", "HC0" to "HC3", or a {len(names)} x {len(names)} matrix.')
    whole = np.zeros((size, size))
    whole[np.ix_(model.public, model.public)] = values
    whole[~model.regular], whole[:, ~model.regular] = 0, 0
    if not np.isfinite(whole).all() or (np.diag(whole) < 0).any():
        raise ArgumentError("The matrix given as vcov is no covariance: it has missing values or negative variances.")
    if len(hidden := np.setdiff1d(np.flatnonzero(model.regular), model.public)):
        # The matrix leaves out log(theta), which keeps its model-based law given the coefficients.
        (column,), shown = hidden, np.intersect1d(np.flatnonzero(model.regular), model.public)
        own = model_based(model, 1.0).among(np.append(shown, column))
        slopes = np.linalg.solve(own[:-1, :-1], own[:-1, -1])
        whole[shown, column] = whole[column, shown] = whole[np.ix_(shown, shown)] @ slopes
        whole[column, column] = own[-1, -1] + slopes @ (whole[shown, column] - own[:-1, -1])
    return Covariance(np.eye(size), np.zeros(size), 1.0, whole, None, model.dispersion, df, "from the given matrix", df)


def standard_errors(model: Model, covariance: Covariance) -> np.ndarray:
    """Over all parameters; NaN where there is no finite estimate."""
    return np.where(model.regular, np.sqrt(covariance.variances()), np.nan)
