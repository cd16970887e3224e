"""Vuong's (1989) test of which of two fits that are not nested is nearer to the truth.

With m the difference between the fits in each observation's log-likelihood, z = sum(m) / (sd(m) sqrt(n)).
"""

import math

import numpy as np
import pandas as pd

from poisreg.design.block import Block
from poisreg.errors import ArgumentError
from poisreg.inference.criteria import mixes_densities_and_probabilities, observation_count
from poisreg.inference.nesting import nest, require_same_rows
from poisreg.inference.tails import two_sided
from poisreg.models.model import Model
from poisreg.report.printouts import TestResult

# Two forms of one model differ in a row's log-likelihood by what their stopping rules leave, which is less than this.
_SAME_LOGLIK = 1e-6


def vuong_test(first: Model, second: Model) -> TestResult:
    """The statistic is the uncorrected one. The table adds those with the penalties of AIC and of BIC."""
    _require_likelihoods(first, second)
    n = observation_count(first)
    total, spread = _total_and_spread(first, second, n)
    if not spread > _SAME_LOGLIK:
        raise ArgumentError(
            "The two fits give every row the same probability, so they are one model and there is nothing to test."
        )

    extra_parameters = first.parameter_count - second.parameter_count
    penalties = np.array([0, 1, math.log(n) / 2]) * extra_parameters
    statistics = (total - penalties) / (spread * math.sqrt(n))
    p_values = two_sided(statistics, np.inf)
    table = pd.DataFrame({"correction": ["none", "AIC", "BIC"], "statistic": statistics, "p_value": p_values})
    remarks = ["A positive z favours the first fit. The p-values are two-sided.", *_cautions(first, second)]
    return TestResult("Vuong's test", "z", float(statistics[0]), np.nan, float(p_values[0]), remarks, table)


def _require_likelihoods(first: Model, second: Model) -> None:
    require_same_rows(first, second)
    for model in (first, second):
        if model.random_effects:
            raise ArgumentError(
                "Vuong's test needs a likelihood for each row, and in a mixed model the rows of a group share one. "
                "Use compare() for the AIC, or lr_test() for nested fits."
            )
        if math.isnan(model.loglik):
            raise ArgumentError(
                f"The {model.family.name} family has no likelihood, and Vuong's test compares likelihoods. "
                "For overdispersed counts use glm_nb()."
            )
        if math.isinf(model.loglik):
            raise ArgumentError(
                f"The log-likelihood of {model.frame.spec.formula.text} is infinite, as for a perfect fit or for "
                "Poisson counts that are not whole, so Vuong's test has no meaning for it."
            )
    if mixes_densities_and_probabilities([first, second]):
        raise ArgumentError(
            "One of these likelihoods is a density and the other a probability, so they cannot be compared. "
            "Use two families for counts, or two for measurements."
        )


def _total_and_spread(first: Model, second: Model, n: float) -> tuple[float, float]:
    """The sum of m over the n observations, and its standard deviation."""
    mean = (first.loglik - second.loglik) / n
    has_repeats = first.df.is_frequency_table

    def squares(block: Block, other: Block) -> float:
        repeats = first.observations(block).repeats if has_repeats else np.ones(len(block))
        m = (first.row_logliks(block) - second.row_logliks(other)) / repeats
        return float(repeats @ np.square(m - mean))

    sum_of_squares = first.frame.blocks.reduce(squares, second.frame.blocks)
    return mean * n, float(np.sqrt(np.divide(sum_of_squares, n - 1)))


def _cautions(first: Model, second: Model) -> list[str]:
    """Where the statistic is not standard normal."""
    cautions = []
    if _are_nested(first, second):
        cautions.append("These fits are nested, so z is not normal and the p-values do not hold. Use lr_test().")
    elif _inflates(first, second) or _inflates(second, first):
        cautions.append("This is no test for excess zeros (Wilson, 2015). Use zero_test() on the plain fit.")
    if any(model.frame.spec.errors and model.frame.spec.errors.cluster is not None for model in (first, second)):
        cautions.append("The test takes the rows as independent, and does not allow for the clusters.")
    return cautions


def _are_nested(first: Model, second: Model) -> bool:
    try:
        nest(first, second)
    except ArgumentError:
        return False
    return True


def _inflates(inflated: Model, plain: Model) -> bool:
    """Whether the plain distribution is the other with no excess zeros, which is a limit of its zero part."""
    distribution = inflated.distribution
    return distribution is not None and distribution.is_inflated and distribution.count == plain.distribution
