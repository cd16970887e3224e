"""Fisher scoring for a GLM, as iteratively reweighted least squares (IRLS).

At the linear predictor eta = X beta + offset, with mean mu, the next coefficients are those of the least-squares
fit to the working response z, with the working weights W:

    z = eta + (y - mu) / mu_eta        W = prior weight * mu_eta^2 / V(mu)

One pass over the rows sums X'WX and X'W(z - X beta - offset). Their normal equations give the change in beta,
which loses fewer digits than solving for beta itself.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.engine.absorb.equations import normal_equations
from poisreg.engine.convergence import StoppingRule
from poisreg.engine.problem import Problem, RowTerms, weighted_sum
from poisreg.engine.solution import Iterate, Solution
from poisreg.engine.step_halving import halve_until_better
from poisreg.families.family import Family
from poisreg.families.variances import Residuals
from poisreg.predictors import Etas
from poisreg.progress import progress


def irls(problem: Problem, columns: Integers, beta: Floats, rule: StoppingRule, has_start: bool) -> Solution | None:
    """Maximise the likelihood over `columns`, holding the rest of `beta`. None means that no valid point was reached.

    It starts from `beta` if `has_start`, and otherwise as R does, from means near the responses.
    """
    equations = normal_equations(problem, columns)
    terms = partial(fisher_terms, problem.family)
    history: list[Iterate] = []
    if has_start:
        current = equations.solve(beta, terms)
    else:
        first = equations.solve(beta, partial(_terms_at_starting_means, problem), is_early=True)
        if first is None:
            return None
        # The starting means have no coefficients, so a step from them cannot be halved.
        current = equations.solve(first.beta + first.change, terms, is_early=True)
        if current:
            history.append(current.iterate)
            if rule.is_met_at_once(first.objective, current.objective):
                return equations.solution(first, history, converged=True, at_starting_means=True)
    if current is None:
        return None

    # As in R, the covariance comes from the weights of the last solve, and not from the final means.
    for _ in progress(rule.remaining_iterations(len(history)), "Fitting"):
        if last := rule.last_iterate(current, len(history)):
            return equations.solution(current, [*history, last], converged=True)
        if rule.runs_wild(current):
            break
        following, is_whole_step = halve_until_better(equations, terms, current, current.change, rule)
        if following is None:
            return equations.solution(current, history, converged=rule.has_stalled_at_maximum(current))
        history.append(following.iterate)
        if is_whole_step and rule.is_met(current.objective, following.objective):
            return equations.solution(current, history, converged=True)
        current = following
    return equations.solution(current, history, converged=False)


class WorkingValues(NamedTuple):
    residuals: Residuals
    W: Floats
    weighted_residual: Floats  # W (z - eta), which is each row's score


def working_values(family: Family, block: Block, eta: Floats) -> WorkingValues:
    y, prior_weights = block.rates_and_weights()
    residuals = family.variance_function.residuals(y, eta, family.link)
    mu, y_minus_mu, variance, _ = residuals
    if family.is_canonical:  # mu_eta = V(mu), so it cancels
        W = variance
        weighted_residual = y_minus_mu
    else:
        mu_eta = family.link.mu_eta(eta, mu)
        W = mu_eta * (mu_eta / variance)
        weighted_residual = y_minus_mu * (mu_eta / variance)
    if prior_weights is not None:
        W = W * prior_weights
        weighted_residual = weighted_residual * prior_weights
    return WorkingValues(residuals, W, weighted_residual)


def deviance(family: Family, block: Block, eta: Floats, residuals: Residuals) -> float:
    """Infinite where the predictors give no valid mean."""
    if not family.is_valid(eta):
        return np.inf
    y, prior_weights = block.rates_and_weights()
    total = 2 * weighted_sum(family.variance_function.half_deviance(y, residuals), prior_weights)
    overshoot = family.link.overshoot(eta)
    if overshoot is not None:
        # Out there the mean no longer moves. A deviance that stood still with it would pass for converged, so it
        # goes on along its tangent.
        total -= 2 * float(working_values(family, block, eta).weighted_residual @ overshoot)
    return total


def fisher_terms(family: Family, block: Block, eta: Etas) -> RowTerms:
    """The working weights are each row's expected information."""
    residuals, W, weighted_residual = working_values(family, block, eta["mean"])
    return RowTerms(deviance(family, block, eta["mean"], residuals), {"mean": weighted_residual}, {("mean", "mean"): W})


def starting_eta(problem: Problem, block: Block) -> Floats:
    """The link of R's starting means."""
    y, prior_weights = block.rates_and_weights()
    trials = prior_weights if block.trials is None else block.trials
    mu = problem.family.starting_means(y, 1.0 if trials is None else trials)
    return problem.with_limits(block, {"mean": problem.family.link.linkfun(mu)})["mean"]


def _terms_at_starting_means(problem: Problem, block: Block, eta_of_beta: Etas) -> RowTerms:
    """The terms of the first step. Only here is eta not X beta + offset, so W(z - eta) lacks W times the gap."""
    eta = starting_eta(problem, block)
    terms = fisher_terms(problem.family, block, {"mean": eta})
    gap = eta - eta_of_beta["mean"]
    if problem.directions:
        gap[np.isinf(eta)] = 0  # a separated row stays at its limit
    terms.scores["mean"] = terms.scores["mean"] + terms.information["mean", "mean"] * gap
    return terms
