"""The two tests of a missed curve in a mixed model: by the score of a power, and by the fit that has it."""

import numpy as np

from poisreg.arrays import Floats
from poisreg.diagnostics.dispersion import dispersion_to_allow_for
from poisreg.diagnostics.mixed.predictions import laplace_parabolas
from poisreg.diagnostics.mixed.small_samples import effective_sample, likelihood_ratio, shares_of_groupings
from poisreg.diagnostics.power_tests import PowerTest, standardised_terms, statistics_by_degree
from poisreg.inference.tails import chi_square_tail
from poisreg.models.model import Model
from poisreg.models.parameters import Term


def _powers(model: Model, terms: list[Term]) -> tuple[list[Floats], Floats]:
    """For each term its square and its cube, as 2 x rows; and the origins for a formula."""
    standardised_in, origins = standardised_terms(model, terms)
    standardised = standardised_in(model.frame.blocks.in_memory())
    return [np.array([values * values, values * values * values]) for values in standardised], origins


def mixed_power_tests(model: Model, terms: list[Term]) -> list[PowerTest]:
    """In the working model, a column p has the score p'a and the information p'Kp."""
    all_powers, origins = _powers(model, terms)
    dispersion = 1.0 if model.family.estimates_dispersion or model.frame.has_counts else dispersion_to_allow_for(model)
    tests = []
    for term, origin, powers in zip(terms, origins, all_powers, strict=True):
        parabolas = laplace_parabolas(model, term.predictor)
        working = parabolas.working
        weighted = working.weights * powers
        remaining = weighted @ np.transpose([working.residuals(power) for power in powers])
        # Where the groups differ widely, even a power that is new leaves little beside them.
        least = np.minimum(np.vecdot(weighted, powers), np.square(powers).mean(axis=1) / working.row_variance)
        statistics = statistics_by_degree(powers @ (parabolas.copies * parabolas.scores), remaining, least)
        for degree, statistic in statistics.items():
            tests.append(PowerTest(term, degree, origin, float(chi_square_tail(statistic / dispersion, 1))))
    return tests


def mixed_curve_p_value(model: Model, larger: Model, suspect: PowerTest) -> float:
    """That of the likelihood ratio, scaled by the larger of the dispersion and the sandwich's excess of variance."""
    (powers,), _ = _powers(model, [suspect.term])
    column = powers[suspect.degree - 2]
    parabolas = laplace_parabolas(model, suspect.term.predictor)
    working = parabolas.working
    residuals = working.residuals(column)

    # HC2 for the rows' own share of the variance, from the scores about the curve.
    with_curve = laplace_parabolas(larger, suspect.term.predictor)
    of_rows = with_curve.copies @ (np.square(residuals * with_curve.scores) / (1 - with_curve.hats))
    of_rows *= (larger.dispersion / model.dispersion) / (column @ (working.weights * residuals))
    robust_ratio = of_rows + shares_of_groupings(working, column, residuals).sum()

    scale = np.fmax(dispersion_to_allow_for(larger), robust_ratio)
    added = larger.parameters.rank - model.parameters.rank
    return effective_sample(model, parabolas, column).p_value(likelihood_ratio(model, larger), added, scale)
