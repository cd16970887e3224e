"""Dunn and Smyth's (1996) residuals, which are standard normal if the model's distribution is right."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.design.blocks import over_blocks
from poisreg.diagnostics.frequencies import distribution_of_counts
from poisreg.diagnostics.mixed.left_out_rows import left_out_tails
from poisreg.diagnostics.null_distributions import tails_of_counts
from poisreg.diagnostics.simulation import Seed, generator
from poisreg.errors import ArgumentError
from poisreg.families.tails import LogTails
from poisreg.models.model import Model
from poisreg.models.observations import Observations

_PURPOSE = "The quantile residual"


def quantile_residuals(model: Model, seed: Seed) -> pd.Series:
    """One for each row, on the data's index."""
    rows = model.frame.in_memory("Drawing quantile residuals")
    residuals = rows.selection.labelled(quantile_residuals_of(model, slice(None), seed), "residual")
    assert isinstance(residuals, pd.Series)
    return residuals


def quantile_residuals_of(model: Model, rows: slice | Integers, seed: Seed) -> Floats:
    """Of some of the model's rows. In a mixed model, a row's distribution is that given the other rows."""
    tails_of = _tails_under(model)
    chosen = model.frame.blocks.in_memory()[rows]
    uniforms = generator(seed).random(len(chosen))
    if model.random_effects:
        return _normal_quantiles(LogTails(*(tail[rows] for tail in left_out_tails(model))), uniforms)

    def residuals_in(block: Block, uniform: Floats) -> Floats:
        return _normal_quantiles(tails_of(model.observations(block)), uniform)

    return np.concatenate(list(over_blocks(residuals_in, chosen, uniforms, threads=model.frame.threads)))


def _normal_quantiles(tails: LogTails, uniforms: Floats) -> Floats:
    """Of P(Y < y) + U P(Y = y), for a uniform U.

    Each tail is taken from its own end, on the log scale, so that the residual of an outlier stays finite.
    """
    lower_tail = np.logaddexp(tails.below, np.log(uniforms) + tails.at)
    upper_tail = np.logaddexp(tails.above, np.log1p(-uniforms) + tails.at)
    quantiles = special.ndtri_exp(np.minimum(lower_tail, upper_tail))
    return np.where(upper_tail < lower_tail, -quantiles, quantiles)


def _tails_under(model: Model) -> Callable[[Observations], LogTails]:
    """Gives the tails of the fitted distribution. A fit that has none is refused."""
    family = model.family
    if model.distribution is not None:
        distribution = distribution_of_counts(model, _PURPOSE)
        return lambda rows: tails_of_counts(distribution, rows.y, rows.eta)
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
