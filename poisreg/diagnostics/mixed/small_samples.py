"""The p-value of added columns, which allows for the variances being estimated from few groups."""

from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.diagnostics.mixed.predictions import Parabolas, laplace_parabolas
from poisreg.diagnostics.mixed.working_model import WorkingModel
from poisreg.inference.tails import f_tail
from poisreg.models.model import Model

_MOST_UNITS = 1e9  # where no variance is estimated


class EffectiveSample(NamedTuple):
    """The independent units that the variance of a coefficient is estimated from. In a balanced design they are the
    groups for a column that is constant within them, and for any other the rows of a linear model."""

    size: float
    df: float  # less the fixed effects that are estimated from the same units

    def p_value(self, likelihood_ratio: float, added: int, dispersion: float = 1.0) -> float:
        """By the F test that is exact for so many normal units, in which the ratio is size * log(1 + added F / df)."""
        df = self.df - added
        if added < 1 or not df > 0.5:
            return np.nan
        statistic = np.expm1(likelihood_ratio / self.size) * df / added
        return float(f_tail(statistic / dispersion, added, df))


def shares_of_groupings(working: WorkingModel, column: Floats, residuals: Floats) -> Floats:
    """In the variance of the column's coefficient. The rest is due to the rows' own variance."""
    weighted = working.weights * residuals
    sums = working.group_sums(weighted)
    squares = [np.square(factor @ of_groups).sum() for factor, of_groups in zip(working.lambdas, sums, strict=True)]
    return np.array(squares) / (column @ weighted)


def effective_sample(model: Model, parabolas: Parabolas, column: Floats) -> EffectiveSample:
    """By Satterthwaite's rule: 1 / size is the sum of share^2 / units, over the variances that have a share."""
    working = parabolas.working
    shares = shares_of_groupings(working, column, working.residuals(column))
    inverse_size = 1 / _MOST_UNITS
    share_lost = 0.0
    coefficients_of_groups = 0.0
    for place in range(len(working.design.groupings)):
        # A group whose effects are poorly revealed says less of their variance.
        units = np.square(working.reliabilities[place]).sum()
        coefficients = np.einsum("gaa->", working.confounded[place])
        inverse_size += shares[place] ** 2 * len(working.lambdas[place]) / units
        share_lost += shares[place] * coefficients / units
        coefficients_of_groups += coefficients
    if model.family.estimates_dispersion:
        rest = 1 - shares.sum()
        coefficients = model.parameters.rank - coefficients_of_groups
        units = parabolas.residual_df + coefficients
        inverse_size += rest**2 / units
        share_lost += rest * coefficients / units
    return EffectiveSample(float(1 / inverse_size), float((1 - share_lost) / inverse_size))


def likelihood_ratio(smaller: Model, larger: Model) -> float:
    return smaller.by_maximum_likelihood.solution.objective - larger.by_maximum_likelihood.solution.objective


def working_dispersion(model: Model) -> float:
    """Pearson's statistic over the degrees of freedom that the fixed and the random effects leave."""
    parabolas = laplace_parabolas(model)
    squares = np.where(parabolas.weights > 0, np.square(parabolas.scores) / parabolas.weights, 0)
    return float(parabolas.copies @ squares / parabolas.residual_df)
