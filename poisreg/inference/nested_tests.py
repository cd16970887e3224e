"""The Wald, likelihood-ratio and score tests of a small model against a large one."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from poisreg import limits
from poisreg.engine.normal_equations import Step
from poisreg.engine.problem import Problem
from poisreg.errors import ArgumentError
from poisreg.inference.covariance import Covariance, ErrorChoice, dispersion_of, resolve
from poisreg.inference.hypotheses import wald_result
from poisreg.inference.likelihood import scoring_step
from poisreg.inference.nesting import Nesting, nest
from poisreg.inference.steps import likelihood_gain
from poisreg.inference.tails import chi_square_tail
from poisreg.models.count_search import excess_variance
from poisreg.models.model import Model
from poisreg.report.printouts import TestResult

_BOUNDARY_REMARK = "The p-value allows for theta = inf being on the boundary."
_SEPARATE_FITS_ROUNDING = 1e-11  # as a share of the objective


def _strictly_nested(first: Model, second: Model) -> Nesting:
    nesting = nest(first, second)
    if not nesting.df:
        raise ArgumentError("The two fits are the same model, so there is nothing to test.")
    return nesting


def likelihood_dispersion(model: Model, errors: ErrorChoice) -> float:
    if errors.is_robust:
        raise ArgumentError("A test that compares likelihoods has no robust form. Use the Wald test.")
    return dispersion_of(model, errors.dispersion)


def boundary_tail(statistic: float, df: int) -> float:
    """One of `df` parameters is on its boundary (Self and Liang, 1987)."""
    inner = chi_square_tail(statistic, df - 1) if df > 1 else float(statistic <= 0)
    return float((inner + chi_square_tail(statistic, df)) / 2)


def _result(name: str, nesting: Nesting, statistic: float) -> TestResult:
    if nesting.is_on_boundary:
        return TestResult(
            name, "Chisq", statistic, nesting.df, boundary_tail(statistic, nesting.df), [_BOUNDARY_REMARK]
        )
    return TestResult(name, "Chisq", statistic, nesting.df, float(chi_square_tail(statistic, nesting.df)))


def _described(test: TestResult, nesting: Nesting) -> TestResult:
    formulas = [model.frame.spec.formula.text for model in (nesting.small, nesting.large)]
    if nesting.frees_theta:
        given = "Poisson counts" if nesting.is_on_boundary else "theta fixed"
        formulas = [f"{formulas[0]} ({given})", f"{formulas[1]} (negative binomial, theta estimated)"]
    test.remarks[:0] = [f"Small: {formulas[0]}", f"Large: {formulas[1]}"]
    return test


def likelihood_ratio(nesting: Nesting) -> float:
    """Twice the rise in the log-likelihood, at a dispersion of 1."""
    small = nesting.small
    large = nesting.large
    if nesting.frees_theta:
        gain = likelihood_gain(large, -2 * small.loglik, -2 * large.loglik)
    else:
        gain = likelihood_gain(large, small.solution.objective, large.solution.objective)
    return gain if gain > _SEPARATE_FITS_ROUNDING * abs(large.solution.objective) else 0.0


def lr_test(first: Model, second: Model, errors: ErrorChoice) -> TestResult:
    nesting = _strictly_nested(first, second)
    small, large = nesting.small, nesting.large
    statistic = float(np.divide(likelihood_ratio(nesting), likelihood_dispersion(large, errors)))
    if large.family.density and large.family.density.is_normal and errors.dispersion is None:
        statistic = 2 * (large.loglik - small.loglik)
    return _described(_result("Likelihood ratio test", nesting, float(statistic)), nesting)


def _extra_columns(nesting: Nesting, own: np.ndarray, free: np.ndarray, units: np.ndarray) -> np.ndarray | None:
    """The large model's further columns, if the small one's are simply those of the same names."""
    small, large = nesting.small, nesting.large
    by_name = dict(zip(large.parameters.names.tolist(), large.parameters.coefficients.tolist(), strict=True))
    places = np.array(
        [
            by_name.get(name, -1)
            for name in small.parameters.names[np.isin(small.parameters.coefficients, own)].tolist()
        ],
        np.intp,
    )
    # Equal names may hide other contrasts, so one random combination is checked.
    probe, same = np.zeros(len(small.parameters.estimates)), np.zeros(len(large.parameters.estimates))
    probe[own] = same[places] = np.random.default_rng(0).uniform(1, 2, len(own)) * units[places]
    found = nesting.coordinates(probe, with_offsets=False) if (places >= 0).all() else None
    if found is None or np.abs((found - same)[free] / units[free]).max(initial=0) > 1e-5:
        return None
    return np.setdiff1d(free, places)


def _restrictions(nesting: Nesting, own: np.ndarray, free: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Rows C over the large model's parameters, such that C beta is constant on the small model."""
    limits.require_dense(len(free), "A Wald test between models with different columns")
    columns = np.arange(len(nesting.small.parameters.estimates))
    spanning = [nesting.coordinates(1.0 * (columns == column), with_offsets=False) for column in own]
    basis = np.array(spanning, dtype=float).reshape(len(own), -1)[:, free] / units[free]
    rows = np.zeros((len(free) - len(own), len(units)))
    rows[:, free] = linalg.qr(basis.T)[0][:, len(own) :].T / units[free]
    return rows


def _wald_form(nesting: Nesting, model: Model, covariance: Covariance, gaps: np.ndarray) -> float:
    own, free = (
        np.intersect1d(each.solution.estimated, each.parameters.coefficients) for each in (nesting.small, model)
    )
    errors = np.sqrt(model.solution.inverse.variances())
    units, gaps = np.where(errors > 0, errors, 1), gaps[: len(errors)].astype(float)
    extra = _extra_columns(nesting, own, free, units)
    rows = _restrictions(nesting, own, free, units) if extra is None else np.empty((0, len(units)))
    if rows[:, model.parameters.unbounded].any() or (
        extra is not None and np.isin(extra, model.parameters.unbounded).any()
    ):
        raise ArgumentError("A tested coefficient is infinite (separation), so it has no Wald test. Use lr_test().")
    return covariance.distance_of(rows, rows @ gaps) if extra is None else covariance.distance(extra, gaps[extra])


def wald_test(first: Model, second: Model, errors: ErrorChoice) -> TestResult:
    nesting = _strictly_nested(first, second)
    if nesting.frees_theta:
        raise ArgumentError("A Wald test of theta is unreliable, and at theta = inf undefined. Use lr_test().")
    large = nesting.large
    covariance = resolve(large, errors)
    origin = nesting.coordinates(nesting.small.solution.beta, with_offsets=True)
    assert origin is not None
    beta = large.solution.beta
    statistic = _wald_form(nesting, large, covariance, np.nan_to_num(beta - origin))
    return _described(wald_result("Wald test", large, statistic, nesting.df, covariance), nesting)


def score_test(first: Model, second: Model, errors: ErrorChoice) -> TestResult:
    nesting = _strictly_nested(first, second)
    small, large = nesting.small, nesting.large
    limit = small.solution.separation
    direction = nesting.coordinates(limit.direction, with_offsets=False) if limit else None
    beta = nesting.coordinates(small.solution.beta, with_offsets=True)
    assert beta is not None
    if large.parameters.shape:
        beta[large.parameters.shape.column] = nesting.log_shape_of_small
    problem, step = scoring_step(large, beta, large.problem.design.columns, direction)
    if errors.is_robust:
        statistic = _robust_score(nesting, problem, step, errors)
    else:
        statistic = step.decrement / np.float64(dispersion_of(large, errors.dispersion))
    if nesting.frees_theta and (nesting.is_on_boundary or large.glm):
        statistic += _theta_score(nesting)
    return _described(_result("Score test", nesting, float(statistic)), nesting)


def _robust_score(nesting: Nesting, problem: Problem, step: Step, errors: ErrorChoice) -> float:
    """The Wald form of one scoring step, with the sandwich at the small model's estimate (Boos, 1992)."""
    if nesting.frees_theta:
        raise ArgumentError("The score test of theta has no robust form.")
    inverse = step.inverse.embedded(step.columns, len(step.beta))
    solution = replace(
        nesting.large.solution,
        beta=step.beta,
        weighted_at=step.beta,
        inverse=inverse,
        estimated=step.columns,
    )
    at_small = replace(nesting.large, problem=problem, solution=replace(solution, separation=None))
    return _wald_form(nesting, at_small, resolve(at_small, errors), step.change)


def _theta_score(nesting: Nesting) -> float:
    """The one-sided score statistic for 1 / theta at the Poisson (Dean and Lawless, 1989)."""
    small = nesting.small
    if not (nesting.is_on_boundary and small.glm):
        raise ArgumentError("For these models the score test of theta is not available. Use lr_test().")
    excess, squares = excess_variance(small.problem, small.solution.beta)
    return float(max(excess, 0) ** 2 / (2 * squares))
