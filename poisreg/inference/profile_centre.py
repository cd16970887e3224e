"""The maximum from which profiles set out without refits of the whole model, and the digits that they must keep."""

from functools import cached_property

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.design.partitions import InMemory
from poisreg.engine.absorb.equations import normal_equations
from poisreg.engine.cell_series import CellSeries, has_cell_series
from poisreg.engine.far_cells import Cells, FarCells
from poisreg.engine.normal_equations import Step
from poisreg.engine.poles import has_pole
from poisreg.engine.taylor import Expansion, HigherTerms, Precision, RowSeries
from poisreg.models.model import Model

ROOT_TOLERANCE = 1e-6  # of the root deviance, relative to itself: two millionths of a standard error at a 95% limit
# A p-value's relative error is half the error in the deviance, and seven of its digits are printed.
DEVIANCE_TOLERANCE = 1e-7

FEWEST_ROWS_FOR_SERIES = 500  # with fewer a series is seldom exact enough to repay its passes
_AT_MAXIMUM = 1e-10  # a Newton decrement, which leaves the centre within 1e-5 standard errors of the maximum
_STEPS_TO_MAXIMUM = 4  # of Newton's method from the fit, which is so near that one or two are usual
_HIGHEST_INFLATION = 1e18  # a variance inflation that leaves the rows' moves seven digits
_HIGHEST_INFLATION_FOR_SINGLE = 1e5  # one that leaves them five digits in single precision
_NO_INFORMATION = 1e-14  # beside the largest row's; one at its limit has none, but for rounding of either sign
_FEWEST_ROWS_TO_SKIP = 20_000  # with fewer, finding the far rows takes longer than visiting all


class Centre:
    """The exact maximum, with what the paths of all coefficients share.

    Attributes:
        maximum: The last step of Newton's method, which has the observed information.
        cells: Finds the rows that a coefficient moves far (engine/far_cells.py). None if all rows are always visited.
        quartic, sextic: The likelihood's power series about the maximum, up to the degrees 4 and 6.
    """

    def __init__(self, model: Model, maximum: Step) -> None:
        self.model = model
        self.threads = model.frame.partitions.threads
        self.maximum = maximum
        self.beta = maximum.beta + maximum.change
        self.inverse = maximum.inverse.embedded(maximum.columns, len(self.beta))
        self.cells = Cells(model.problem) if _may_skip_near_rows(model) else None
        is_well_conditioned = largest_inflation(maximum) < _HIGHEST_INFLATION_FOR_SINGLE
        precision: Precision = np.float32 if is_well_conditioned and not model.absorbed else np.float64
        self.quartic = Expansion(model.problem, self.beta, 4, precision)
        self.sextic = Expansion(model.problem, self.beta, 6, precision)

    @cached_property
    def kept_series(self) -> RowSeries:
        """Each row's series up to the degree 4, in the order of `cells`. It is kept because many passes use it."""
        assert self.cells
        return self.quartic.kept_series(self.cells.blocks)

    @cached_property
    def cell_series(self) -> CellSeries | None:
        """None if the model has none. The first use takes a pass over the rows."""
        if not (self.cells and has_cell_series(self.model.problem, self.cells)):
            return None
        return CellSeries(self.model.problem, self.cells, self.kept_series, self.threads)

    def terms_of_kept_rows(self, changes: Floats, degree: int, without: FarCells | None = None) -> HigherTerms:
        return self.quartic.terms_of(self.kept_series, changes, degree, self.threads, without and without.in_rows)


def may_have_series(model: Model) -> bool:
    """The power series needs many rows, a single maximum, and no shape on a boundary, which a profile could leave."""
    if not model.is_sum_over_rows or model.frame.nobs < FEWEST_ROWS_FOR_SERIES:
        return False
    shape = model.parameters.shape
    return not (model.maxima or (shape and shape.is_on_boundary))


def exact_centre(model: Model, dispersion: float) -> Centre | None:
    """None if the model's profiles all take refits."""
    maximum = _exact_maximum(model, dispersion) if _may_have_centre(model) else None
    if maximum is None or largest_inflation(maximum) > _HIGHEST_INFLATION:
        return None
    if model.absorbed and has_negative_information(model, maximum.beta):
        return None  # absorbed factors then step by the expected information, which is not the likelihood's curvature
    return Centre(model, maximum)


def _may_have_centre(model: Model) -> bool:
    if not model.is_sum_over_rows or not len(model.solution.determined):  # none is, if all rows are separated
        return False
    shape = model.parameters.shape
    return model.solution.converged and not (model.solution.on_boundary or (shape and shape.vanishes))


def _exact_maximum(model: Model, dispersion: float) -> Step | None:
    """With the observed information there. A GLM stops a little short, and keeps that of the step before."""
    equations = normal_equations(model.problem, model.solution.determined, is_one_step=True)
    beta = model.solution.beta
    for _ in range(_STEPS_TO_MAXIMUM):
        step = equations.solve(beta, model.problem.likelihood.observed_terms)
        if step is None or not step.inverse.is_definite:
            return None
        if step.decrement < _AT_MAXIMUM * dispersion:
            return step
        beta = step.beta + step.change
    return None


def _may_skip_near_rows(model: Model) -> bool:
    problem = model.problem
    if model.absorbed or has_pole(problem.family) or not problem.design.layout.runs:
        return False
    return isinstance(model.frame.partitions, InMemory) and model.frame.nobs >= _FEWEST_ROWS_TO_SKIP


def has_negative_information(model: Model, beta: Floats) -> bool:
    """Whether some row's log-likelihood is not concave in its mean's or zero predictor, as under the cauchit link."""
    likelihood = model.problem.likelihood
    predictors = model.problem.predictors(beta)

    def count_in(block: Block) -> int:
        information = likelihood.observed_terms(block, predictors(block)).information
        diagonals = [information[name, name] for name in model.problem.design.predictors if name != "dispersion"]
        return sum(int(np.count_nonzero(values < -_NO_INFORMATION * values.max(initial=0))) for values in diagonals)

    return not likelihood.is_canonical and model.problem.blocks.reduce(count_in) > 0


def largest_inflation(step: Step) -> float:
    """The largest variance inflation of the coefficients themselves, even if the step used a better basis."""
    return float((step.inverse.variances() * step.information_diagonal).max())
