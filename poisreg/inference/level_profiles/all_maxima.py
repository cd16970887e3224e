"""The levels' intervals and tests, which span all maxima of the model, as those of profile.py do."""

import numpy as np

from poisreg.arrays import Integers, Mask
from poisreg.engine.levels import Levels
from poisreg.inference.level_profiles.one_maximum import LevelProfiles, Profiled, levels_for_small_refits
from poisreg.inference.profile_centre import Centre, exact_centre
from poisreg.models.model import Model
from poisreg.models.refitting import other_maxima

_FEW_EVENTS = 0.02  # the standard error of a level with 2,500 events; with more, profile_series.py is quicker


def level_profiles(centre: Centre, columns: Integers, dispersion: float, cutoff: float, with_tests: bool) -> Profiled:
    """NaN for all of `columns` that are not found here. An end is where the likelihood-ratio statistic is `cutoff`."""
    model = centre.model
    levels = levels_for_small_refits(centre) if np.isin(columns, model.problem.design.eliminated).any() else None
    if levels is None:
        return Profiled.unknown(len(columns))
    is_wanted = np.isin(columns, levels.own)
    if centre.has_series:
        is_wanted &= _has_few_events(centre, levels, columns, dispersion)
    is_rough = bool(model.maxima) or levels.have_own_inflation
    found = LevelProfiles(centre, levels, columns, dispersion, is_rough).profiled(
        cutoff, is_wanted, is_wanted & with_tests
    )

    for other in other_maxima(model):
        rise = (other.solution.objective - model.solution.objective) / dispersion
        wants_ends = is_wanted & (rise < cutoff)
        wants_test = found.statistics > max(rise, 0)
        # An interval that reaches a maximum on the other side of 0 includes 0.
        is_beyond_zero = model.parameters.estimates[columns] * other.parameters.estimates[columns] <= 0
        about_other = _profiled(other, columns, dispersion, cutoff - rise, wants_ends, wants_test & ~is_beyond_zero)
        statistics = np.maximum(rise + np.where(is_beyond_zero, 0, about_other.statistics), 0)
        np.minimum(found.ends[:, 0], about_other.ends[:, 0], out=found.ends[:, 0], where=wants_ends)
        np.maximum(found.ends[:, 1], about_other.ends[:, 1], out=found.ends[:, 1], where=wants_ends)
        np.minimum(found.statistics, statistics, out=found.statistics, where=wants_test)
    return found


def _profiled(
    model: Model, columns: Integers, dispersion: float, cutoff: float, wants_ends: Mask, wants_test: Mask
) -> Profiled:
    centre = exact_centre(model, dispersion) if (wants_ends | wants_test).any() else None
    levels = levels_for_small_refits(centre) if centre else None
    if centre is None or levels is None:
        return Profiled.unknown(len(columns))
    return LevelProfiles(centre, levels, columns, dispersion, is_rough=True).profiled(cutoff, wants_ends, wants_test)


def _has_few_events(centre: Centre, levels: Levels, columns: Integers, dispersion: float) -> Mask:
    """Whether each estimate is vague, or is infinite."""
    variances = dispersion * centre.inverse.variances() / levels.units**2
    return (variances[columns] > _FEW_EVENTS**2) | np.isinf(centre.model.parameters.estimates[columns])
