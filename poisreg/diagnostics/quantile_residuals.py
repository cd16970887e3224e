"""Dunn and Smyth's (1996) residuals, which are standard normal if the model's distribution is right."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.design.blocks import over_blocks
from poisreg.diagnostics.frequencies import distribution_of_counts
from poisreg.diagnostics.simulation import Seed, generator
from poisreg.errors import ArgumentError
from poisreg.families.distribution import Distribution
from poisreg.families.tails import LogTails
from poisreg.models.model import Model
from poisreg.models.observations import Observations

_UPPER_TAIL_FROM = 0.999  # above this, P(Y <= y) has lost digits that P(Y > y) still has
_PURPOSE = "The quantile residual"


def quantile_residuals(model: Model, seed: Seed) -> pd.Series:
    """One for each row, on the data's index."""
    rows = model.frame.in_memory("Drawing quantile residuals")
    residuals = rows.selection.labelled(quantile_residuals_of(model, rows.block, seed), "residual")
    assert isinstance(residuals, pd.Series)
    return residuals


def quantile_residuals_of(model: Model, rows: Block, seed: Seed) -> Floats:
    """The normal quantile of P(Y < y) + U P(Y = y), for a uniform U.

    Each tail is taken from its own end, on the log scale, so that the residual of an outlier stays finite.
    """
    tails_of = _tails_under(model)

    def residuals_in(block: Block, uniform: Floats) -> Floats:
        below, at, above = tails_of(model.observations(block))
        lower_tail = np.logaddexp(below, np.log(uniform) + at)
        upper_tail = np.logaddexp(above, np.log1p(-uniform) + at)
        quantiles = special.ndtri_exp(np.minimum(lower_tail, upper_tail))
        return np.where(upper_tail < lower_tail, -quantiles, quantiles)

    uniforms = generator(seed).random(len(rows))
    return np.concatenate(list(over_blocks(residuals_in, rows, uniforms, threads=model.frame.threads)))


def _tails_under(model: Model) -> Callable[[Observations], LogTails]:
    """Gives the tails of the fitted distribution. A fit that has none is refused."""
    family = model.family
    if model.distribution is not None:
        return partial(_tails_of_counts, distribution_of_counts(model, _PURPOSE))
    tails = family.tails
    if tails is None:
        alternative = " For overdispersed counts, glm_nb() has one." if family.is_for_counts else ""
        raise ArgumentError(
            f"{_PURPOSE} needs a distribution, and the {family.name} family gives only a mean and a variance. "
            f"Use plot() and the Pearson residuals.{alternative}"
        )
    if family.is_proportion and not model.frame.has_counts:
        raise ArgumentError(
            f"{_PURPOSE} needs whole numbers of successes, and the response {model.frame.spec.formula.response} "
            "gives none in some rows. Give the numbers of trials as weights."
        )
    dispersion = _dispersion(model)
    return lambda rows: tails(rows.y, model.moments(rows.eta).mean, rows.precisions, dispersion)


def _dispersion(model: Model) -> float:
    """As in R's statmod, that of an inverse Gaussian fit comes from its deviance."""
    density = model.family.density
    dispersion = model.dispersion
    if not dispersion > 0:
        raise ArgumentError("The fit leaves no residuals to estimate its dispersion from, so it has no distribution.")
    if model.glm and density and density.has_chi_square_deviance:
        return model.glm.deviance / model.df.error
    return dispersion


def _tails_of_counts(distribution: Distribution, rows: Observations) -> LogTails:
    y = rows.y
    log_probability = distribution.log_probability(y, rows.eta)
    below = np.where(y >= 1, distribution.at_most(np.maximum(y - 1, 0), rows.eta), 0)
    at_most = below + np.exp(log_probability)
    above = 1 - at_most
    is_high = at_most > _UPPER_TAIL_FROM
    above[is_high] = distribution.exceeds(y[is_high], {name: eta[is_high] for name, eta in rows.eta.items()})
    return LogTails(np.log(below), log_probability, np.log(above))
