"""Ranking fits that need not be nested: AICc, Akaike weights, and whether likelihoods can be compared at all."""

from collections.abc import Mapping, Sequence

import numpy as np

from poisreg.arrays import Floats
from poisreg.errors import DataError
from poisreg.inference.nesting import require_same_rows
from poisreg.models.model import Model


def observation_count(model: Model) -> float:
    """The number of rows, with each row of a frequency table counted as often as it was observed."""
    if not model.df.is_frequency_table:
        return model.frame.nobs
    return float(model.frame.blocks.reduce(lambda block: model.observations(block).repeats.sum()))


def aicc(model: Model) -> float:
    """AIC + 2k (k + 1) / (n - k - 1), for k parameters and n observations (Hurvich and Tsai, 1989).

    The correction grows without bound as n falls to k + 1, so from there on it is infinite.
    """
    k = model.parameter_count
    spare = observation_count(model) - k - 1
    correction = 2 * k * (k + 1) / spare if spare > 0 else np.inf
    return model.information_criterion(2) + correction


def differences_from_best(criteria: Floats) -> Floats:
    """Each criterion less the smallest. One that is not finite ranks nothing, and gives NaN."""
    is_finite = np.isfinite(criteria)
    return np.where(is_finite, criteria - criteria[is_finite].min(initial=np.inf), np.nan)


def akaike_weights(differences: Floats) -> Floats:
    """exp(-difference / 2), scaled to add up to 1 (Burnham and Anderson, 2002)."""
    relative_likelihoods = np.exp(-differences / 2)
    return relative_likelihoods / np.nansum(relative_likelihoods)


def obstacle_to_ranking(models: Sequence[Model]) -> str:
    """Why the likelihoods of these fits cannot be compared, as a clause; empty if they can."""
    try:
        for other in models[1:]:
            require_same_rows(models[0], other)
    except DataError:
        return "the fits differ in their rows, responses or weights"
    if mixes_densities_and_probabilities(models):
        return "some likelihoods are densities and some are probabilities"
    return ""


def refits_for_ranking(models: Mapping[str, Model]) -> dict[str, Model]:
    """By name, the fits by maximum likelihood that must stand in for fits by REML.

    REML's likelihood is that of the residuals. It changes with the fixed effects, and even with their contrasts.
    """
    if len(models) < 2:
        return {}
    refits = {name: model.by_maximum_likelihood for name, model in models.items()}
    return {name: refit for name, refit in refits.items() if refit is not models[name]}


def mixes_densities_and_probabilities(models: Sequence[Model]) -> bool:
    """A density changes with the unit of the response, and a probability does not."""
    densities = [model.family.density for model in models if model.family.density]
    return len({density.is_continuous for density in densities}) > 1
