"""The likelihood-ratio, Wald and score tests of a small model against a large one."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from poisreg import limits
from poisreg.arrays import Floats, Integers
from poisreg.engine.normal_equations import Step
from poisreg.engine.problem import Problem
from poisreg.engine.solution import Separation
from poisreg.errors import ArgumentError
from poisreg.inference.coefficients import coefficient_df
from poisreg.inference.covariance import Covariance, dispersion_of
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.inference.hypotheses import satterthwaite_result, wald_result
from poisreg.inference.likelihood import scoring_step
from poisreg.inference.nesting import Nesting, nest
from poisreg.inference.submodels import estimates_variance_anew, fall_in_objective, likelihood_dispersion
from poisreg.inference.tails import chi_bar_square_tail, chi_square_tail
from poisreg.models.count_search import excess_variance
from poisreg.models.model import Model
from poisreg.report.printouts import TestResult

_ROUNDING_OF_TWO_FITS = 1e-11  # as a share of the objective: they have summed different columns
_SAME_COEFFICIENT = 1e-5  # in standard errors, and far above the rounding of a projection


def lr_test(first: Model, second: Model, errors: ErrorChoice) -> TestResult:
    nesting = _strictly_nested(first, second)
    dispersion = likelihood_dispersion(nesting.large, errors)
    if estimates_variance_anew(nesting.large, errors):
        statistic = 2 * (nesting.large.loglik - nesting.small.loglik)
    else:
        statistic = float(np.divide(likelihood_ratio(nesting), dispersion))
    return _chi_square_test("Likelihood ratio test", nesting, statistic)


def likelihood_ratio(nesting: Nesting) -> float:
    """Twice the rise in the log-likelihood, at a dispersion of 1."""
    small = nesting.small
    large = nesting.large
    are_on_one_scale = not (nesting.frees_shape or (large.random_effects and np.isfinite(small.loglik)))
    if not are_on_one_scale:  # one objective may be a deviance, and the other is not
        fall = fall_in_objective(large, -2 * small.loglik, -2 * large.loglik)
    else:
        fall = fall_in_objective(large, small.solution.objective, large.solution.objective)
    return fall if fall > _ROUNDING_OF_TWO_FITS * abs(large.solution.objective) else 0.0


def wald_test(first: Model, second: Model, errors: ErrorChoice) -> TestResult:
    """It compares no likelihoods, so a REML fit is tested as it is."""
    nesting = _strictly_nested(first, second)
    large = first if first.by_maximum_likelihood is nesting.large else second
    return wald_test_of(nesting if large is nesting.large else replace(nesting, large=large), errors)


def wald_test_of(nesting: Nesting, errors: ErrorChoice) -> TestResult:
    """The distance of the large model's estimate from the small model, measured by its covariance."""
    large = nesting.large
    shape = large.parameters.shape
    if shape and nesting.frees_shape:
        raise ArgumentError(f"A Wald test of {shape.name} is unreliable, and on its boundary undefined. Use lr_test().")
    if nesting.added_random_parameters:
        raise ArgumentError("A Wald test of a variance is unreliable, and at 0 undefined. Use lr_test().")
    covariance = chosen_covariance(large, errors)
    shift = large.solution.beta - nesting.small_estimate()
    if coefficient_df(large, covariance) is not None:
        restrictions = _tested(nesting, large).as_rows(len(shift))
        test = satterthwaite_result("Wald test", large, covariance, restrictions, restrictions @ shift)
        return _with_formulas(test, nesting)
    statistic = _wald_distance(nesting, large, covariance, shift)
    return _with_formulas(wald_result("Wald test", statistic, nesting.df, covariance), nesting)


def score_test(first: Model, second: Model, errors: ErrorChoice) -> TestResult:
    """Rao's test: U' I^-1 U, for the large model's score U and information I at the small model's estimate."""
    nesting = _strictly_nested(first, second)
    if nesting.large.random_effects:
        raise ArgumentError("A mixed model has no score test. Use lr_test().")
    if errors.is_robust:
        statistic = _robust_score(nesting, errors)
    else:
        statistic = float(np.divide(unscaled_score(nesting), dispersion_of(nesting.large, errors.dispersion)))
    return _chi_square_test("Score test", nesting, statistic)


def unscaled_score(nesting: Nesting) -> float:
    """Rao's statistic at a dispersion of 1."""
    if not nesting.df:
        return np.nan
    _, step = _step_from_small(nesting)
    shape = nesting.large.parameters.shape
    if shape and nesting.frees_shape and shape.column not in step.columns:
        # With no further coefficients the decrement is only a stopping error, which would turn a p-value of 1 to 1/2.
        of_coefficients = step.decrement if nesting.df > 1 else 0.0
        return of_coefficients + _overdispersion_score(nesting, shape.name)
    return step.decrement


def _step_from_small(nesting: Nesting) -> tuple[Problem, Step]:
    separation = nesting.small.solution.separation
    direction = nesting.in_large(separation.direction) if separation else None
    large = nesting.large
    return scoring_step(large, nesting.small_estimate(), large.problem.design.columns, direction)


def _overdispersion_score(nesting: Nesting, shape_name: str) -> float:
    """The one-sided score statistic for a in the variance mu + a mu^2, at the Poisson (Dean and Lawless, 1989)."""
    small = nesting.small
    if not (nesting.is_on_boundary and small.glm):
        raise ArgumentError(f"For these models the score test of {shape_name} is not available. Use lr_test().")
    excess, squared_means = excess_variance(small.problem, small.solution.beta)
    return float(max(excess, 0) ** 2 / (2 * squared_means))


def _robust_score(nesting: Nesting, errors: ErrorChoice) -> float:
    """The Wald distance of one scoring step, with the sandwich at the small model's estimate (Boos, 1992)."""
    large = nesting.large
    if large.parameters.shape and nesting.frees_shape:
        raise ArgumentError(f"The score test of {large.parameters.shape.name} has no robust form.")
    problem, step = _step_from_small(nesting)
    separation = _shared_separation(nesting)
    solution = replace(
        large.solution,
        beta=step.beta,
        weighted_at=step.beta,
        inverse=step.inverse.embedded(step.columns, len(step.beta)),
        estimated=np.union1d(step.columns, separation.free.columns) if separation else step.columns,
        separation=separation,
    )
    at_small = replace(large, problem=problem, solution=solution)
    return _wald_distance(nesting, at_small, chosen_covariance(at_small, errors), step.change)


def _shared_separation(nesting: Nesting) -> Separation | None:
    """The large model's separation, if the small one already takes those rows to their limit."""
    small = nesting.small.solution.separation
    large = nesting.large.solution.separation
    return large if small and large and small.rows_at_limit == large.rows_at_limit else None


def _wald_distance(nesting: Nesting, large: Model, covariance: Covariance, shift: Floats) -> float:
    """The Wald statistic of a `shift` in the parameters, along the directions that the small model lacks."""
    tested = _tested(nesting, large)
    coefficients = large.parameters.coefficients
    shift_in_coefficients = np.zeros(len(shift))
    shift_in_coefficients[coefficients] = shift[coefficients]
    if tested.restrictions is None:
        return covariance.distance(tested.columns, shift_in_coefficients[tested.columns])
    return covariance.distance_of(tested.restrictions, tested.restrictions @ shift_in_coefficients)


class _Tested(NamedTuple):
    """The directions that the small model lacks."""

    columns: Integers
    restrictions: Floats | None = None  # a row for each direction; None if they are simply the columns

    def as_rows(self, parameter_count: int) -> Floats:
        return np.eye(parameter_count)[self.columns] if self.restrictions is None else self.restrictions


def _tested(nesting: Nesting, large: Model) -> _Tested:
    if _absorbed_rank(nesting.small) != _absorbed_rank(large):
        raise ArgumentError(
            "The fits differ in their absorbed factors, whose effects have no joint Wald or robust test. Use "
            "lr_test(), or absorb the same factors in both and put the tested ones in the formula."
        )
    # These are at the large model's own estimate: at a separated small one's, some are all but infinite.
    std_errors = np.sqrt(nesting.large.solution.inverse.variances())
    units = np.where(std_errors > 0, std_errors, 1)
    estimated = _estimated_coefficients(large)

    extra = _extra_columns(nesting, estimated, units)
    if extra is not None:
        _refuse_infinite(np.isin(extra, large.parameters.unbounded).any())
        return _Tested(extra)
    restrictions = _restrictions(nesting, estimated, units)
    _refuse_infinite(restrictions[:, large.parameters.unbounded].any())
    return _Tested(estimated, restrictions)


def _absorbed_rank(model: Model) -> int:
    return model.absorbed.rank.value if model.absorbed else 0


def _estimated_coefficients(model: Model) -> Integers:
    return np.intersect1d(model.solution.estimated, model.parameters.coefficients)


def _refuse_infinite(tests_infinite_coefficient: np.bool_) -> None:
    if tests_infinite_coefficient:
        raise ArgumentError("A tested coefficient is infinite (separation), so it has no Wald test. Use lr_test().")


def _extra_columns(nesting: Nesting, estimated: Integers, units: Floats) -> Integers | None:
    """The large model's further columns, if the small one's are simply those of the same names."""
    small = nesting.small.parameters
    large = nesting.large.parameters
    in_small = _estimated_coefficients(nesting.small)
    column_named = dict(zip(large.names.tolist(), large.coefficients.tolist(), strict=True))
    names = small.names_of(in_small)
    if not all(name in column_named for name in names):
        return None
    namesakes = np.array([column_named[name] for name in names], np.intp)

    # Equal names may hide other contrasts, so one random combination is checked.
    combination = np.zeros(small.size)
    combination[in_small] = np.random.default_rng(0).uniform(1, 2, len(in_small)) * units[namesakes]
    misses = nesting.in_large(combination)
    if misses is None:
        return None
    misses[namesakes] -= combination[in_small]
    if np.abs(misses[estimated] / units[estimated]).max(initial=0) > _SAME_COEFFICIENT:
        return None
    return np.setdiff1d(estimated, namesakes)


def _restrictions(nesting: Nesting, estimated: Integers, units: Floats) -> Floats:
    """Rows C over the large model's parameters, such that C beta is constant on the small model."""
    limits.require_dense(len(estimated), "A Wald test between models with different columns")
    in_small = _estimated_coefficients(nesting.small)
    small_columns = nesting.small.problem.design.columns
    images = [nesting.in_large((small_columns == column).astype(float)) for column in in_small]
    spanning = np.array(images, dtype=float).reshape(len(in_small), len(units))[:, estimated] / units[estimated]
    orthogonal, _ = linalg.qr(spanning.T)
    complement = orthogonal[:, len(in_small) :]
    restrictions = np.zeros((complement.shape[1], len(units)))
    restrictions[:, estimated] = complement.T / units[estimated]
    return restrictions


def _strictly_nested(first: Model, second: Model) -> Nesting:
    nesting = nest(first, second)
    if not nesting.df:
        raise ArgumentError("The two fits are the same model, so there is nothing to test.")
    return nesting


def _chi_square_test(name: str, nesting: Nesting, statistic: float) -> TestResult:
    test = TestResult(name, "Chisq", statistic, nesting.df, float(chi_square_tail(statistic, nesting.df)))
    if nesting.boundary_count:
        test.p_value = chi_bar_square_tail(statistic, nesting.df)
        test.remarks.append(boundary_remark(nesting))
    return _with_formulas(test, nesting)


def boundary_remark(nesting: Nesting) -> str:
    """With several parameters on a boundary, the mixture for one bounds the p-value (Kodde and Palm, 1986)."""
    subjects = []
    shape = nesting.large.parameters.shape
    if shape and nesting.is_on_boundary:
        subjects.append(f"{shape.name} = {np.exp(nesting.log_shape_of_small):g}")
    if nesting.added_variances:
        subjects.append("a variance of 0" if nesting.added_variances == 1 else "variances of 0")
    ending = "." if nesting.boundary_count == 1 else ", and errs on the large side."
    return f"The p-value allows for {' and '.join(subjects)} being on the boundary{ending}"


def _with_formulas(test: TestResult, nesting: Nesting) -> TestResult:
    small = f"Small: {nesting.small.frame.spec.text}"
    large = f"Large: {nesting.large.frame.spec.text}"
    shape = nesting.large.parameters.shape
    if shape and nesting.frees_shape:
        assert nesting.small.distribution and nesting.large.distribution
        simpler = nesting.small.distribution.count
        small += f" ({simpler.full_name} counts)" if nesting.is_on_boundary else f" ({shape.name} fixed)"
        large += f" ({nesting.large.distribution.count.full_name}, {shape.name} estimated)"
    return replace(test, remarks=[small, large, *test.remarks])
